"""Texts in memory as batches for `fit`, which keras-nlp would neither shuffle nor split."""

import math
from collections.abc import Mapping

import keras
import numpy as np
import tensorflow as tf

from xlnet_tf.errors import XLNetError
from xlnet_tf.model.base import Tensor

_KERAS_BATCH_SIZE = 32


class Table:
    """The arguments of `fit` as tensors, each with a row for each text.

    Args:
        x: Texts, a tuple of first and second texts, or a dict of a preprocessor's outputs.
        y: Their targets.
        sample_weight: Their weights, if any.
    """

    def __init__(self, x: Tensor, y: Tensor, sample_weight: Tensor = None) -> None:
        if isinstance(x, Mapping):
            x = {name: _column(values) for name, values in x.items()}
        else:
            x = tuple(map(_column, x)) if isinstance(x, tuple) else _column(x)
        weights = None if sample_weight is None else _column(sample_weight)
        self._targets = _column(y)
        self._columns = keras.utils.pack_x_y_sample_weight(x, self._targets, weights)
        sizes = [len(column) for column in tf.nest.flatten(self._columns)]
        if len(set(sizes)) > 1 or not sizes[0]:
            raise XLNetError(f"x, y and any weights need the same number of rows, not {sizes}.")
        self.rows = np.arange(sizes[0])

    def split(self, fraction: float) -> tuple[np.ndarray, np.ndarray]:
        """Returns the numbers of the rows to train on, and of the `fraction` to validate on.

        Keras holds out the last rows, which in a sorted table are whole classes. These are the last
        rows of each class.
        """
        kept = math.floor(len(self.rows) * (1 - fraction))
        if not 0 < kept < len(self.rows):
            raise XLNetError(
                f"validation_split={fraction} of {len(self.rows)} rows leaves none to train or "
                "none to validate on."
            )
        by_class: dict[tuple, list[int]] = {}
        for row, target in enumerate(self._targets.numpy().reshape(len(self.rows), -1).tolist()):
            by_class.setdefault(tuple(target), []).append(row)
        progress = np.empty(len(self.rows))  # How far through its class each row is.
        for rows in by_class.values():
            progress[rows] = np.arange(len(rows)) / len(rows)
        order = np.argsort(progress, kind="stable")
        return np.sort(order[:kept]), np.sort(order[kept:])

    def batches(self, rows: np.ndarray, size: int | None, shuffle: bool = False) -> tf.data.Dataset:
        """Returns these rows in batches; with `shuffle`, in a new order in each epoch."""
        numbers = tf.data.Dataset.from_tensor_slices(rows)
        if shuffle:
            numbers = numbers.shuffle(len(rows))
        return numbers.batch(size or _KERAS_BATCH_SIZE).map(self._gather)

    @tf.autograph.experimental.do_not_convert
    def _gather(self, rows: tf.Tensor) -> tuple:
        return tf.nest.map_structure(lambda column: tf.gather(column, rows), self._columns)


def _column(values: Tensor) -> tf.Tensor:
    with tf.device("CPU:0"):
        column = tf.convert_to_tensor(np.asarray(values) if hasattr(values, "dtype") else values)
    if not column.shape.rank:
        raise XLNetError(f"Give texts and targets as lists, not as {values!r:.60}.")
    return column
