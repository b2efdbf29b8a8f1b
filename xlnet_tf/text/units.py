"""The stretches of a text that each get a vector: its tokens, its words, or all of it."""

import dataclasses
import re
from collections.abc import Iterable, Iterator

import numpy as np

from xlnet_tf.text.offsets import encode_with_offsets
from xlnet_tf.text.tokenizer import XLNetTokenizer
from xlnet_tf.text.words import word_spans

_BETWEEN_SPACES = re.compile(r"\S+")


@dataclasses.dataclass(frozen=True)
class Units:
    """A text's ids, and where each of its units lies."""

    text: str
    ids: list[int]
    truncated: bool
    spans: np.ndarray
    """[units, 2]: start and end in `text`."""
    runs: np.ndarray
    """[units, 2]: start and end in `ids`."""

    def __len__(self) -> int:
        return len(self.spans)

    def means(self, segments: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Turns the ids' vectors, as they come segment by segment, into the units' mean vectors.

        A unit that cleaning left without a piece gets zeros.
        """
        done = offset = 0  # Units given out, and ids let go.
        held: list[np.ndarray] = []  # The start of a word that goes on in the next segment.
        for segment in segments:
            vectors = np.concatenate([*held, segment])
            end = offset + len(vectors)
            complete = int(np.searchsorted(self.runs[:, 1], end, "right"))
            starts, stops = (self.runs[done:complete] - offset).T
            sums = np.cumsum(np.pad(vectors, [(1, 0), (0, 0)]), 0, np.float64)
            means = (sums[stops] - sums[starts]) / np.maximum(stops - starts, 1)[:, None]
            yield means.astype(np.float32)
            needed = min(end, self.runs[complete, 0]) if complete < len(self) else end
            held, done, offset = [vectors[needed - offset :]], complete, needed


def split_units(
    tokenizer: XLNetTokenizer, text: str, level: str, most_ids: int | None, pretokenized: bool
) -> Units:
    """Returns a text's units at a `level`, less those that do not fit wholly in `most_ids`."""
    if level == "pooled":
        ids = tokenizer.encode(text)
        kept = ids[:most_ids]
        return Units(
            text, kept, kept != ids, np.array([[0, len(text)]]), np.array([[0, len(kept)]])
        )
    pieces = encode_with_offsets(tokenizer, text)
    if level == "token":
        spans = np.stack([pieces.starts, pieces.ends], 1)
        runs = np.arange(len(spans))[:, None] + [0, 1]
    else:
        if pretokenized:
            words = [match.span() for match in _BETWEEN_SPACES.finditer(text)]
        else:
            words = word_spans(text, tokenizer.added_ids)
        spans = np.array(words, int).reshape(-1, 2)
        starts = np.searchsorted(np.maximum.accumulate(pieces.ends), spans[:, 0], "right")
        stops = np.searchsorted(pieces.starts, spans[:, 1])
        runs = np.stack([starts, np.maximum(starts, stops)], 1)
    kept = pieces.ids[:most_ids]
    fits = runs[:, 1] <= len(kept)
    return Units(text, kept, kept != pieces.ids, spans[fits], runs[fits])
