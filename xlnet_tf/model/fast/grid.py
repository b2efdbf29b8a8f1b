"""Two layouts of the same vectors: a grid [B, T, ...] for attention, a list [S, ...] for the rest.

S is B x T, or the number of real tokens when padding is skipped, as it is on a CPU.
"""

import numpy as np
from keras import ops

from xlnet_tf.model.base import Size, Tensor


class Grid:
    """A `Layout`: the shape [B, T], and which of its places have a vector in the list.

    Args:
        kept: [B, T] booleans. Without them the list has every place, and its length is static.
    """

    def __init__(self, batch: Size, length: Size, kept: Tensor | None = None) -> None:
        self.batch, self.length = batch, length
        self.size = batch * length  # Of the grid, not of the list.
        self._places = self._entries = None
        if kept is not None:
            is_first = ops.arange(self.size, dtype="int32") == 0  # So the list is never empty.
            kept = ops.logical_or(ops.reshape(kept, (-1,)), is_first)
            self._places = ops.nonzero(kept)[0]  # [S]
            self._entries = ops.cumsum(ops.cast(kept, "int32")) - 1  # [B x T]

    def to_list(self, grid: Tensor) -> Tensor:
        """[B, T, ...] to [S, ...]."""
        flat = ops.reshape(grid, (self.size, *_sizes(grid, 2)))
        return flat if self._places is None else ops.take(flat, self._places, axis=0)

    def to_grid(self, listed: Tensor) -> Tensor:
        """[S, ...] to [B, T, ...]. A place that was not kept gets a copy of another's vector."""
        rest = _sizes(listed, 1)
        if self._entries is not None:
            # The reshape makes the gather's gradient dense, which a recomputed block needs.
            listed = ops.take(ops.reshape(listed, (-1, *rest)), self._entries, axis=0)
        return ops.reshape(listed, (self.batch, self.length, *rest))

    def to_heads(self, listed: Tensor) -> Tensor:
        """[S, N, H] to [N, B, T, H]. One gather also does the work of the transpose."""
        n_head, d_head = listed.shape[1:]
        if self._entries is None:
            # Reshaping last keeps ONNX from merging this transpose and the keys' into a slow one.
            by_head = ops.transpose(listed, (1, 0, 2))
            return ops.reshape(by_head, (n_head, self.batch, self.length, d_head))
        entries = ops.reshape(self._entries, (self.batch, self.length))
        rows = entries * n_head + np.arange(n_head, dtype=np.int32)[:, None, None]
        return ops.take(ops.reshape(listed, (-1, d_head)), rows, axis=0)

    def from_heads(self, by_head: Tensor) -> Tensor:
        """[N, B, T, H] to [S, N, H]."""
        if self._places is None:
            return self.to_list(ops.transpose(by_head, (1, 2, 0, 3)))
        n_head, d_head = by_head.shape[0], by_head.shape[-1]
        rows = self._places[:, None] + ops.arange(n_head, dtype="int32") * self.size
        return ops.take(ops.reshape(by_head, (-1, d_head)), rows, axis=0)


def pick(grid: Tensor, positions: Tensor) -> Tensor:
    """Returns [B, Q, ...]: what `grid` [B, T, ...] has at `positions` [B, Q]."""
    batch, length, *rest = ops.shape(grid)
    places = ops.arange(batch, dtype="int32")[:, None] * length + positions
    return ops.take(ops.reshape(grid, (batch * length, *rest)), places, axis=0)


def _sizes(x: Tensor, first_axis: int) -> tuple[Size, ...]:
    """`ops.shape` adds ops to a graph for every unknown axis, also for those that are not read."""
    static = tuple(x.shape[first_axis:])
    return ops.shape(x)[first_axis:] if None in static else static
