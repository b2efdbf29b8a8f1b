"""Who may attend to whom. Masks are boolean, and true means that the key may be seen."""

import dataclasses
import functools
from typing import NamedTuple

from keras import ops

from xlnet_tf.layers.base import Tensor
from xlnet_tf.layers.grid import Grid, pick
from xlnet_tf.layers.positions import distance_index

_HIDDEN_SCORE = -1e30


class Sight(NamedTuple):
    """How Q queries stand to the K keys."""

    penalty: Tensor | None = None
    """[B, Q, K] float32, or broadcast to that: 0 for a visible key, and -1e30 for a hidden one."""
    other_segment: Tensor | None = None
    """[B, Q, K] float32: 1 where query and key are in different segments."""
    distance_index: Tensor | None = None
    """[B, Q, K]. None when the queries are the T tokens in order."""
    sees_any: Tensor | None = None
    """[B, Q, 1] float32: 0 for a query that may see nothing. None when there can be no such."""


@dataclasses.dataclass(frozen=True)
class View:
    """Who asks, and what they see. It is made once, and serves every layer."""

    grid: Grid
    """[B, Q]."""
    sight: Sight


@dataclasses.dataclass(frozen=True)
class Visibility:
    """Everything that decides what a position sees. Keys are the memory and then the tokens."""

    tokens: Grid
    memory_length: Tensor
    real_keys: Tensor | None = None
    """[B, K]."""
    attention_mask: Tensor | None = None
    """[B, T, T], by query and key."""
    segment_ids: Tensor | None = None
    """[B, T]."""
    causal: bool = False
    same_length: bool = False

    def content(self, positions: Tensor | None = None) -> View:
        """The content stream's view from `positions` [B, Q], or from all: each sees itself."""
        visible = self._visible(positions)
        if self.attention_mask is not None:
            visible = ops.logical_or(visible, self._ahead(positions) == 0)
        return self._view(positions, visible)

    def query(self, positions: Tensor) -> View:
        """The query stream's view from `positions` [B, P]: none sees itself."""
        visible = _all_of(self._visible(positions), self._ahead(positions) != 0)
        sees_any = ops.cast(ops.any(visible, -1, keepdims=True), "float32")
        return self._view(positions, visible, sees_any)

    @property
    def num_keys(self) -> Tensor:
        return self.memory_length + self.tokens.length

    def _ahead(self, positions: Tensor | None) -> Tensor:
        """Returns [B or 1, Q, K]: how far each key lies ahead of each query."""
        if positions is None:
            positions = ops.arange(self.tokens.length, dtype="int32")[None]
        keys = ops.arange(self.num_keys, dtype="int32") - self.memory_length
        return keys - positions[:, :, None]

    def _visible(self, positions: Tensor | None) -> Tensor | None:
        masks = [] if self.real_keys is None else [self.real_keys[:, None]]
        if self.attention_mask is not None:
            allowed = _at(self.attention_mask, positions)
            masks.append(
                ops.pad(allowed, [(0, 0), (0, 0), (self.memory_length, 0)], "constant", True)
            )
        if self.causal:
            masks.append(self._ahead(positions) <= 0)
            if self.same_length:
                masks.append(self._ahead(positions) >= -self.memory_length)
        return _all_of(*masks)

    def _view(
        self, positions: Tensor | None, visible: Tensor | None, sees_any: Tensor | None = None
    ) -> View:
        grid, index, other_segment = self.tokens, None, None
        if positions is not None:
            grid = Grid(*ops.shape(positions))
            index = distance_index(positions, self.num_keys, self.tokens.length)
        if self.segment_ids is not None:
            of_keys = ops.pad(self.segment_ids, [(0, 0), (self.memory_length, 0)])  # Memory is 0.
            differs = ops.not_equal(_at(self.segment_ids, positions)[:, :, None], of_keys[:, None])
            other_segment = ops.cast(differs, "float32")
        hidden = None if visible is None else penalty(visible)
        return View(grid, Sight(hidden, other_segment, index, sees_any))


def penalty(visible: Tensor) -> Tensor:
    """Returns what to add to float32 scores so that a softmax ignores all that is not visible."""
    return ops.cast(ops.logical_not(visible), "float32") * _HIDDEN_SCORE


def _at(grid: Tensor, positions: Tensor | None) -> Tensor:
    return grid if positions is None else pick(grid, positions)


def _all_of(*masks: Tensor | None) -> Tensor | None:
    present = [mask for mask in masks if mask is not None]
    return functools.reduce(ops.logical_and, present) if present else None
