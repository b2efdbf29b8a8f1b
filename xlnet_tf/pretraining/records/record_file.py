"""One file of records: batches of `width` rows, each row going on from the batch before."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from xlnet_tf.errors import XLNetError
from xlnet_tf.pretraining.options import RecordSettings
from xlnet_tf.pretraining.records import tfrecord
from xlnet_tf.text.packing import CLS_SEGMENT

Record = dict[str, np.ndarray]

BATCHES_PER_OFFSET = 256
"""Our `record_info` has the byte offset of every so many batches, so that resuming is quick."""


def backward_rows(width: int, cores: int) -> np.ndarray:
    """Returns which rows [width] run backwards with `bi_data`: each core's second half."""
    return np.tile(np.repeat([False, True], width // cores // 2), cores)


@dataclass(frozen=True)
class RecordFile:
    path: str
    settings: RecordSettings
    width: int
    num_batch: int
    cores: int | None = None
    """For how many cores the rows were laid out, if that is known."""
    has_ranks: bool = False
    """Whether each record has `ranks` and `backward`, which the original's lack."""
    offsets: tuple[int, ...] = (0,)

    def batches(self, start: int = 0) -> Iterator[list[bytes]]:
        """Yields each batch from number `start` on, with its records not yet decoded."""
        mark = min(start // BATCHES_PER_OFFSET, len(self.offsets) - 1)
        records = tfrecord.read(self.path, self.offsets[mark])
        for index in range(mark * BATCHES_PER_OFFSET, self.num_batch):
            batch = list(itertools.islice(records, self.width))
            if len(batch) < self.width:
                raise XLNetError(
                    f"{self.path} is cut off: it has {index:,} of its {self.num_batch:,} batches."
                )
            if index >= start:
                yield batch

    def decode(self, content: bytes, n_token: int | None, extra: Sequence[str] = ()) -> Record:
        """Returns the features that training reads, and those named in `extra`."""
        names = ["input", "seg_id", "is_masked", *extra]
        if self.has_ranks:
            names += ["ranks", "backward"]
        length = self.settings.seq_len
        try:
            lengths = {name: 1 if name in ("label", "backward") else length for name in names}
            record = tfrecord.decode(content, lengths)
            _check_range(record["seg_id"], CLS_SEGMENT + 1, "segment")
            _check_range(record["input"], n_token, "id")
        except XLNetError as error:
            raise XLNetError(f"{self.path} has a record that cannot be used: {error}.") from None
        return record

    @functools.cached_property
    def backward(self) -> np.ndarray:
        """Which rows [width] run backwards."""
        if not self.settings.bi_data:
            return np.zeros(self.width, bool)
        return backward_rows(self.width, self.cores or self._find_cores())

    def _find_cores(self) -> int:
        """Finds the layout from the text: row 0's backward twin ends as row 0 begins."""
        reuse_len = self.settings.reuse_len
        opening: list[int] = []
        for batch in self.batches():
            if len(opening) < self.settings.seq_len + 3 * reuse_len:
                opening += self._reused(batch[0])
        runs = np.lib.stride_tricks.sliding_window_view(opening, reuse_len)
        layouts = [cores for cores in range(1, self.width) if self.width % (2 * cores) == 0]
        for cores in layouts:
            ending = self._reused(batch[self.width // cores // 2])
            if (runs == ending[::-1]).all(axis=1).any():
                return cores
        raise XLNetError(
            f"Cannot tell which rows of {self.path} run backwards. Put the corpus_info.json that "
            "was written with it in its folder."
        )

    def _reused(self, content: bytes) -> list[int]:
        return self.decode(content, None)["input"][: self.settings.reuse_len].tolist()


def _check_range(values: np.ndarray, limit: int | None, kind: str) -> None:
    if values.min() < 0:
        raise XLNetError(f"it has the {kind} {values.min()}")
    if limit is not None and values.max() >= limit:
        raise XLNetError(f"it has the {kind} {values.max()}, and there are only {limit}")
