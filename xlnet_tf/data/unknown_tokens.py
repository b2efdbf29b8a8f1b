"""How much of some text the vocabulary lacks."""

from collections.abc import Iterable

import numpy as np

from xlnet_tf.data.rows import Row
from xlnet_tf.text.symbols import CLS_ID, SEP_ID, UNK_ID

_MANY = 0.02


class UnknownTokens:
    """Counts `<unk>` among the tokens of text in rows."""

    def __init__(self) -> None:
        self._unknown = self._all = 0

    def add(self, rows: Iterable[Row]) -> None:
        for row in rows:
            for name in (name for name in row if name.endswith("token_ids")):
                ids = row[name][row[name.replace("token_ids", "padding_mask")]]
                self._unknown += int(np.count_nonzero(ids == UNK_ID))
                self._all += int(np.count_nonzero((ids != SEP_ID) & (ids != CLS_ID)))

    def notes(self) -> dict[str, int]:
        if self._unknown <= _MANY * self._all:
            return {}
        share = f"{self._unknown / self._all:.0%} of {self._all:,}"
        return {f"Tokens that the vocabulary lacks, read as <unk> ({share})": self._unknown}
