"""Batches of any size from records, with each row going on from the step before.

A column of a file, read batch after batch, is one continuous text. A *strand* is a few such columns
read together, and a *lane* is as many rows of the training batch. In each epoch the strands are
shuffled, laid end to end, and cut into one equal stretch for each lane.

A batch has `token_ids`, `segment_ids`, `is_masked` and `ranks`, each [B, T], and `backward` and
`continues`, each [B]. `continues` is false where a row starts another text, and its memory is void.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from xlnet_tf.data.rows import Batch
from xlnet_tf.errors import XLNetError
from xlnet_tf.pretraining.records.ranks import draw_ranks
from xlnet_tf.pretraining.records.record_file import Record, RecordFile
from xlnet_tf.pretraining.records.record_set import RecordSet

_STRAND_ORDER, _TRAINING_RANKS, _EVALUATION_RANKS = range(3)  # Independent random streams.


class _Strand(NamedTuple):
    file: RecordFile
    part: int
    """Which of the file's groups of columns."""


class _Cursor:
    """Reads batches, and keeps its file open for as long as they are asked for in order."""

    def __init__(self) -> None:
        self._place: tuple[str, int] | None = None
        self._batches: Iterator[list[bytes]] = iter(())

    def read(self, file: RecordFile, index: int) -> list[bytes]:
        place, self._place = self._place, None
        if place != (file.path, index):
            self._batches = file.batches(index)
        batch = next(self._batches)
        self._place = (file.path, index + 1)
        return batch


class TrainingSource:
    """Called with a step and a range of the batch's rows, returns those rows.

    The result depends on the seed, the step and the row alone.

    Args:
        records: What to read.
        batch_size: Rows in the whole batch.
        n_token: An id of this or more is an error.
        perm_size: The block size of fresh permutations. None takes the stored ones.
        seed: Seed of the order of the strands, and of fresh permutations.
    """

    def __init__(
        self, records: RecordSet, batch_size: int, n_token: int, perm_size: int | None, seed: int
    ) -> None:
        if batch_size > records.num_records:
            raise XLNetError(
                f"A batch of {batch_size} needs more than the {records.num_records} records here."
            )
        if perm_size is None and not all(file.has_ranks for file in records.files):
            raise XLNetError("The original's records hold no permutations: they need fresh ones.")
        self._n_token, self._perm_size, self._seed = n_token, perm_size, seed
        self._lane_width = math.gcd(batch_size, *(file.width for file in records.files))
        self._strands = [
            _Strand(file, part)
            for file in records.files
            for part in range(file.width // self._lane_width)
        ]
        self._cursors = [_Cursor() for _ in range(batch_size // self._lane_width)]
        self.steps_per_epoch = -(-records.num_records // batch_size)
        self._epoch = -1

    def __call__(self, step: int, rows: range) -> Batch:
        batch = []
        for lane, lane_rows in itertools.groupby(rows, lambda row: row // self._lane_width):
            (file, part), index = self._locate(step, lane)
            contents = self._cursors[lane].read(file, index)
            columns = _alternating(file)[part * self._lane_width :]
            continues = index > 0 and step % self.steps_per_epoch > 0
            for row in lane_rows:
                column = columns[row % self._lane_width]
                record = file.decode(contents[column], self._n_token)
                if self._perm_size is not None:
                    random = np.random.default_rng([_TRAINING_RANKS, self._seed, step, row])
                    record["ranks"] = draw_ranks(random, file.settings.parts, self._perm_size)
                batch.append(_row(record, file.backward[column], continues))
        return _stack(batch)

    def _locate(self, step: int, lane: int) -> tuple[_Strand, int]:
        """Returns the strand that a lane reads at this step, and the number of the batch in it."""
        epoch, progress = divmod(step, self.steps_per_epoch)
        if epoch != self._epoch:
            random = np.random.default_rng([_STRAND_ORDER, self._seed, epoch])
            self._order = [self._strands[i] for i in random.permutation(len(self._strands))]
            self._starts = np.cumsum([0, *(strand.file.num_batch for strand in self._order)])
            self._epoch = epoch
        position = (lane * self.steps_per_epoch + progress) % self._starts[-1]
        which = np.searchsorted(self._starts, position, "right") - 1
        return self._order[which], int(position - self._starts[which])


def evaluation_batches(
    records: RecordSet, batch_size: int, n_token: int, perm_size: int
) -> Iterator[Batch]:
    """Yields every record once, with its stored permutation or else one that its place decides.

    Each column is read from start to end in one row, so scores do not depend on `batch_size`.
    Rows that only fill a batch have no targets.
    """
    for number, file in enumerate(records.files):
        for first in range(0, file.width, batch_size):
            columns = range(first, min(first + batch_size, file.width))
            for index, contents in enumerate(file.batches()):
                batch = []
                for column in columns:
                    record = file.decode(contents[column], n_token)
                    if not file.has_ranks:
                        random = np.random.default_rng([_EVALUATION_RANKS, number, index, column])
                        record["ranks"] = draw_ranks(random, file.settings.parts, perm_size)
                    batch.append(_row(record, file.backward[column], continues=index > 0))
                filler = {name: np.zeros_like(value) for name, value in batch[0].items()}
                yield _stack(batch + [filler] * (batch_size - len(batch)))


def _alternating(file: RecordFile) -> np.ndarray:
    """Returns the columns, forward and backward ones in turn, so that a strand has both."""
    if not file.settings.bi_data:
        return np.arange(file.width)
    return np.argsort(file.backward, kind="stable").reshape(2, -1).T.ravel()


def _row(record: Record, backward: bool, continues: bool) -> Batch:
    return {
        "token_ids": record["input"].astype(np.int32),
        "segment_ids": record["seg_id"].astype(np.int32),
        "is_masked": record["is_masked"].astype(bool),
        "ranks": record["ranks"].astype(np.int32),
        "backward": np.array(backward),
        "continues": np.array(continues),
    }


def _stack(rows: Sequence[Batch]) -> Batch:
    return {name: np.stack([row[name] for row in rows]) for name in rows[0]}
