"""How much of some text the vocabulary lacks."""

import collections
from collections.abc import Callable, Iterable

import numpy as np

from xlnet_tf.data.rows import Row
from xlnet_tf.errors import XLNetError
from xlnet_tf.text.symbols import CLS_ID, SEP_ID, SPECIAL_SYMBOLS, UNK_ID

_MANY = 0.02


class UnknownTokens:
    """Counts `<unk>` among the tokens of text."""

    def __init__(self) -> None:
        self._counts: collections.Counter[int] = collections.Counter()

    def add(self, rows: Iterable[Row]) -> None:
        for row in rows:
            for name in (name for name in row if name.endswith("token_ids")):
                self.add_ids(row[name][row[name.replace("token_ids", "padding_mask")]])

    def add_ids(self, ids: np.ndarray) -> None:
        self._counts.update(ids.tolist())

    def notes(self) -> dict[str, int]:
        counts = self._counts
        unknown, total = counts[UNK_ID], counts.total() - counts[SEP_ID] - counts[CLS_ID]
        if unknown <= _MANY * total:
            return {}
        share = f"{unknown / total:.0%} of {total:,}"
        return {f"Tokens that the vocabulary lacks, read as <unk> ({share})": unknown}

    def check_learnable(self, to_pieces: Callable[[Iterable[int]], list[str]]) -> None:
        """Refuses text whose words are mostly unknown.

        A run of unknown letters is one `<unk>`, between pieces for spaces and punctuation, so
        those do not count as known.
        """
        pieces = zip(to_pieces(self._counts), self._counts.values(), strict=True)
        known = sum(n for p, n in pieces if p not in SPECIAL_SYMBOLS and any(map(str.isalnum, p)))
        if (unknown := self._counts[UNK_ID]) > known:
            raise XLNetError(
                f"The vocabulary lacks {unknown / (unknown + known):.0%} of the words in the text, "
                "so the model would see little but <unk>. Use a model, or a vocabulary, that was "
                "made for this script and casing."
            )
