"""One record, as text with its targets marked and as a picture of its two masks."""

import itertools
import os
from dataclasses import dataclass

import numpy as np

from xlnet_tf import files
from xlnet_tf.data.replacing import check_replaceable
from xlnet_tf.errors import XLNetError
from xlnet_tf.model.masks import Permutation
from xlnet_tf.pretraining.records.ranks import draw_ranks
from xlnet_tf.pretraining.records.record_set import RecordSet
from xlnet_tf.text.symbols import CLS_ID, SEP_ID, SPECIAL_SYMBOLS, WORD_MARKER
from xlnet_tf.text.tokenizer import XLNetTokenizer

_TITLE = "The masks of a record, by xlnet-tf"
_MOST_LABELS = 64
_COLOURS = {"hidden": "white", "context": "#a9bfd4", "target": "#d9480f", "<sep>, <cls>": "#495057"}


@dataclass(frozen=True)
class ShownRecord:
    """The arrays are [T], but for `mask`, which is the query stream's [T, T]."""

    heading: str
    pieces: list[str]
    reuse_len: int
    backward: bool
    ranks: np.ndarray
    is_target: np.ndarray
    is_special: np.ndarray
    mask: np.ndarray

    def text(self) -> str:
        """Returns the pieces in their stored order, targets in brackets, a line for each part."""
        parts = (range(self.reuse_len), range(self.reuse_len, len(self.pieces)))
        return "\n".join([self.heading, *(f"  {self._marked(part)}" for part in parts)])

    def draw(self, path: str) -> None:
        """Saves the masks as a picture, in the format that `path` ends in."""
        from matplotlib.colors import ListedColormap
        from matplotlib.figure import Figure
        from matplotlib.patches import Patch

        length = len(self.pieces)
        key_kind = 1 + self.is_target + 2 * self.is_special
        masks = {
            "Content stream: every token, itself included": self.mask | np.eye(length, dtype=bool),
            "Query stream: the targets, never their own token": self.mask & self.is_target[:, None],
        }
        colours = ListedColormap(list(_COLOURS.values()))
        figure = Figure(figsize=(13, 7.2), dpi=100, layout="constrained")
        for axes, (title, mask) in zip(figure.subplots(1, 2), masks.items(), strict=True):
            axes.imshow(mask * key_kind, cmap=colours, vmin=0, vmax=3, interpolation="nearest")
            axes.set(title=title, xlabel="Key: what is seen", ylabel="Query: who sees")
            axes.axhline(self.reuse_len - 0.5, color="black", linewidth=0.8)
            axes.axvline(self.reuse_len - 0.5, color="black", linewidth=0.8)
            if length <= _MOST_LABELS:
                style = {"fontsize": min(10, 400 / length), "parse_math": False}
                axes.set_xticks(range(length), self._labels(), rotation=90, **style)
                axes.set_yticks(range(length), self._labels(), **style)
        legend = [Patch(color=colour, label=kind) for kind, colour in list(_COLOURS.items())[1:]]
        figure.legend(handles=legend, loc="outside lower center", ncols=3, frameon=False)
        with files.writing(path) as stream:
            kind = os.path.splitext(path)[1][1:].lower()
            figure.savefig(stream, format=kind, metadata={"Title": _TITLE})

    def _marked(self, positions: range) -> str:
        runs = []
        for is_target, run in itertools.groupby(positions, self.is_target.__getitem__):
            words = "".join(self._spaced(position) for position in run)
            space = " " * words.startswith(" ")
            runs.append(f"{space}[{words.strip()}]" if is_target else words)
        return " ".join("".join(runs).split())

    def _spaced(self, position: int) -> str:
        piece = self.pieces[position]
        if self.backward or piece in SPECIAL_SYMBOLS:  # Reversed pieces do not join into words.
            piece = WORD_MARKER + piece.lstrip(WORD_MARKER)
        return piece.replace(WORD_MARKER, " ")

    def _labels(self) -> list[str]:
        """Returns the pieces; for those in the permutation, with their places in it."""
        labels = [piece.replace(WORD_MARKER, "") or "_" for piece in self.pieces]
        ordered = np.flatnonzero(self.is_target | self.is_special)
        by_rank = sorted(ordered, key=lambda at: (at >= self.reuse_len, self.ranks[at]))
        for place, position in enumerate(by_rank, start=1):
            labels[position] += f" ({place})"
        return labels


def check_replaceable_picture(path: str, overwrite: bool) -> None:
    """Each of the formats holds a picture's title as plain text."""
    check_replaceable(path, overwrite, lambda: _TITLE.encode() in files.read_bytes(path))


def show_record(records: RecordSet, number: int, tokenizer: XLNetTokenizer | None) -> ShownRecord:
    """Fetches a record, counted from 0 over all files. Without a tokenizer, pieces are ids."""
    place = number
    for file in records.files:
        if place < file.width * file.num_batch:
            break
        place -= file.width * file.num_batch
    else:
        raise XLNetError(f"There is no record {number}: the last is {records.num_records - 1}.")
    index, column = divmod(place, file.width)
    n_token = tokenizer.vocabulary_size if tokenizer else None
    record = file.decode(next(file.batches(index))[column], n_token, extra=["label"])
    settings, backward = file.settings, bool(file.backward[column])
    if not file.has_ranks:
        random = np.random.default_rng(number)
        record["ranks"] = draw_ranks(random, settings.parts, min(settings.parts))
    ids, ranks = (record[name].astype(np.int32) for name in ("input", "ranks"))
    is_masked = record["is_masked"].astype(bool)
    order = Permutation(
        ids[None], is_masked[None], ranks[None], settings.reuse_len, (SEP_ID, CLS_ID)
    )
    direction = "backward" if backward else "forward"
    second = "B follows A" if record["label"] else "B is from elsewhere"
    return ShownRecord(
        f"Record {number} (batch {index}, row {column}, {direction}, {second}):",
        tokenizer.pieces(ids) if tokenizer else [f"{WORD_MARKER}{piece_id}" for piece_id in ids],
        settings.reuse_len,
        backward,
        ranks,
        *(np.asarray(array[0]) for array in (order.is_target, order.is_special, order.mask())),
    )
