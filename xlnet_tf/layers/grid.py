"""Two layouts of the same vectors: a grid [B, T, ...] for attention, a list [S, ...] for the rest.

S is B x T, or the number of real tokens when padding is skipped.
"""

from keras import ops

from xlnet_tf.layers.base import Tensor


class Grid:
    """The shape [B, T], and which of its places have a vector in the list.

    Args:
        kept: [B, T] booleans. Without them the list has every place, and its length is static.
    """

    def __init__(self, batch: Tensor, length: Tensor, kept: Tensor | None = None) -> None:
        self.batch, self.length = batch, length
        self._places = self._entries = None
        if kept is not None:
            is_first = ops.arange(batch * length, dtype="int32") == 0  # So the list is never empty.
            kept = ops.logical_or(ops.reshape(kept, (-1,)), is_first)
            self._places = ops.nonzero(kept)[0]  # [S]
            self._entries = ops.cumsum(ops.cast(kept, "int32")) - 1  # [B x T]

    def to_list(self, grid: Tensor) -> Tensor:
        """[B, T, ...] to [S, ...]."""
        flat = ops.reshape(grid, (self.batch * self.length, *ops.shape(grid)[2:]))
        return flat if self._places is None else ops.take(flat, self._places, axis=0)

    def to_grid(self, listed: Tensor) -> Tensor:
        """[S, ...] to [B, T, ...]. A place that was not kept gets a copy of another's vector."""
        flat = listed if self._entries is None else ops.take(listed, self._entries, axis=0)
        return ops.reshape(flat, (self.batch, self.length, *ops.shape(listed)[1:]))


def pick(grid: Tensor, positions: Tensor) -> Tensor:
    """Returns [B, Q, ...]: what `grid` [B, T, ...] has at `positions` [B, Q]."""
    batch, length, *rest = ops.shape(grid)
    places = ops.arange(batch, dtype="int32")[:, None] * length + positions
    return ops.take(ops.reshape(grid, (batch * length, *rest)), places, axis=0)
