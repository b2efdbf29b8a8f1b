"""The order of training data. It follows from the seed and the step, so there is none to save."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from xlnet_tf.data.rows import Axes, Batch, Padding, Row, bucket, longest, small_bucket

if TYPE_CHECKING:
    from xlnet_tf.devices.replicas import Replicas


def padding_for(
    replicas: Replicas, axes: Axes, max_length: int, rows: Sequence[Row] = ()
) -> Padding:
    """Returns the cheapest padding that the devices allow, for batches drawn from `rows`."""
    if replicas.static_shapes:
        return Padding(axes, max_length, at_least=longest(rows, axes, {"T": max_length}))
    if replicas.options.pad_to_max_length:
        return Padding(axes, max_length, at_least={"T": max_length})
    return Padding(axes, max_length, small_bucket if replicas.skips_padding else bucket)


class ShuffledBatches:
    """Goes through `rows` again and again, each time in a new order. Batches span passes."""

    def __init__(self, rows: Sequence[Row], padding: Padding, batch_size: int, seed: int) -> None:
        self._rows = rows
        self._padding = padding
        self._batch_size = batch_size
        self._order = functools.lru_cache(2)(
            lambda epoch: np.random.default_rng([seed, epoch]).permutation(len(rows))
        )

    def __call__(self, step: int, share: range) -> Batch:
        """Returns the rows `share` of the global batch of `step`."""
        places = (divmod(step * self._batch_size + row, len(self._rows)) for row in share)
        return self._padding.collate([self._rows[self._order(epoch)[i]] for epoch, i in places])
