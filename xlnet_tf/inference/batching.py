"""Runs a model over any number of rows, in batches of like length, whatever the runtime."""

import abc
from collections.abc import Iterator, Sequence

import numpy as np

from xlnet_tf.data.rows import Batch, Padding, Row
from xlnet_tf.errors import XLNetError

Outputs = dict[str, np.ndarray]


class Runner(abc.ABC):
    """Puts rows of like length together, and gives their results back in the rows' order."""

    batch_size: int
    is_chief = True
    """Whether this worker is the one that writes files."""

    def __call__(self, rows: Sequence[Row]) -> list[Outputs]:
        """Returns each row's outputs, as long along every axis as its batch was."""
        results = dict(self.as_completed(rows))
        return [results[index] for index in range(len(rows))]

    def as_completed(self, rows: Sequence[Row]) -> Iterator[tuple[int, Outputs]]:
        """Yields each row's index and outputs as soon as its batch has run."""
        padding, start = self.padding(rows), 0
        # Longest first, so that a lack of memory shows at once.
        order = sorted(range(len(rows)), key=lambda i: -max(v.size for v in rows[i].values()))
        while start < len(rows):
            chosen = order[start : start + self.rows_a_batch(rows[order[start]])]
            outputs = self.run_batch(padding.collate([rows[i] for i in chosen]))
            refuse_nan(outputs)
            for place, index in enumerate(chosen):
                yield index, {name: values[place] for name, values in outputs.items()}
            start += len(chosen)

    def expect_few(self) -> None:  # noqa: B027
        """Is told that all the work to come is too little to repay any compiling."""

    def rows_a_batch(self, first: Row) -> int:
        """Returns how many rows a batch has, of which this is the first and the longest."""
        return self.batch_size

    @abc.abstractmethod
    def padding(self, rows: Sequence[Row]) -> Padding:
        """Returns how batches drawn from `rows` are padded."""

    @abc.abstractmethod
    def run_batch(self, batch: Batch) -> Outputs:
        """Returns the outputs for one batch of at most `batch_size` rows."""


def refuse_nan(outputs: Outputs) -> None:
    """Minus infinity may stand for "impossible". A label made of anything else would be wrong."""
    for name, values in outputs.items():
        if values.dtype.kind == "f" and not (values < np.inf).all():
            raise XLNetError(
                f"The model gives NaN or infinity as its {name}. Its weights are damaged, or too "
                "large for its precision. Use an earlier checkpoint, or float32."
            )
