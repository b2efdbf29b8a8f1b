"""Who may attend to whom. Masks are boolean, and true means that the key is visible."""

import dataclasses
import functools
from typing import NamedTuple

from keras import ops

from xlnet_tf.model.base import Size, Tensor
from xlnet_tf.model.grid import Grid, pick

_HIDDEN_SCORE = -1e30


class AttentionMask(NamedTuple):
    """All that a score needs to know of each pair of a query and a key, ready for arithmetic."""

    penalty: Tensor | None = None
    """[B, Q, K] float32, or broadcast to that: 0 for a visible key, and -1e30 for a hidden one."""
    segments: tuple[Tensor, Tensor] | None = None
    """Those of the queries, [B, Q, 1], and of the keys, [B, 1, K]."""
    shift_index: Tensor | None = None
    """[B, Q, K], for the relative shift. None when the queries are the T tokens in order."""
    has_keys: Tensor | None = None
    """[B, Q, 1] float32: 0 for a query whose keys are all hidden. None if there can be no such."""
    shift_start: Tensor | None = None
    """[B, Q], in place of `shift_index`: at which distance each query's first key is."""

    @property
    def other_segment(self) -> Tensor | None:
        """[B, Q, K] float32: 1 where query and key are in different segments."""
        if self.segments is None:
            return None
        return ops.cast(ops.not_equal(*self.segments), "float32")

    @property
    def is_for_tokens_in_order(self) -> bool:
        return self.shift_index is None and self.shift_start is None


@dataclasses.dataclass(frozen=True)
class Queries:
    """The positions of a stream that attend. It is made once, and serves every layer."""

    grid: Grid  # [B, Q]
    mask: AttentionMask


@dataclasses.dataclass(frozen=True)
class MaskBuilder:
    """Makes the two masks of the paper's figure 1(c). Keys are the memory and then the tokens."""

    tokens: Grid  # [B, T]
    memory_length: Size
    key_mask: Tensor | None = None  # [B, K]: false for padding.
    attention_mask: Tensor | None = None  # [B, T, T], by query and key.
    segment_ids: Tensor | None = None  # [B, T]
    causal: bool = False
    same_length: bool = False
    may_gather: bool = False
    """Whether the query stream may gather its position scores, which is quickest on a CPU."""

    @property
    def num_keys(self) -> Size:
        return self.memory_length + self.tokens.length

    def content_stream(self, positions: Tensor | None = None) -> Queries:
        """The queries of h, at `positions` [B, Q] or at every token: each attends to itself."""
        visible = self._visible(positions)
        if self.attention_mask is not None:
            visible = ops.logical_or(visible, self._ahead(positions) == 0)
        return self._queries(positions, visible)

    def query_stream(self, positions: Tensor) -> Queries:
        """The queries of g, at `positions` [B, P]: none attends to its own token."""
        visible = _all_of(self._visible(positions), self._ahead(positions) != 0)
        has_keys = ops.cast(ops.any(visible, -1, keepdims=True), "float32")
        queries = self._queries(positions, visible)
        mask = queries.mask._replace(has_keys=has_keys)
        if isinstance(self.num_keys, int) and not self.may_gather:  # Static slices need K and T.
            mask = mask._replace(shift_index=None, shift_start=self.tokens.length - 1 - positions)
        return Queries(queries.grid, mask)

    def _visible(self, positions: Tensor | None) -> Tensor | None:
        """Returns what broadcasts to [B, Q, K]; None if nothing is hidden."""
        masks = [] if self.key_mask is None else [self.key_mask[:, None]]
        if self.attention_mask is not None:
            allowed = _at(self.attention_mask, positions)
            before = [(0, 0), (0, 0), (self.memory_length, 0)]
            masks.append(ops.pad(allowed, before, constant_values=True))  # Memory is visible.
        if self.causal:
            masks.append(self._ahead(positions) <= 0)
            if self.same_length:
                masks.append(self._ahead(positions) >= -self.memory_length)
        return _all_of(*masks)

    def _ahead(self, positions: Tensor | None) -> Tensor:
        """Returns [B or 1, Q, K]: how far each key lies ahead of each query."""
        if positions is None:
            positions = ops.arange(self.tokens.length, dtype="int32")[None]
        keys = ops.arange(self.num_keys, dtype="int32") - self.memory_length
        return keys - positions[:, :, None]

    def _queries(self, positions: Tensor | None, visible: Tensor | None) -> Queries:
        grid, shift_index, segments = self.tokens, None, None
        if positions is not None:
            grid = Grid(*ops.shape(positions))
            shift_index = _shift_index(positions, self.num_keys, self.tokens.length)
        if self.segment_ids is not None:
            of_keys = ops.pad(self.segment_ids, [(0, 0), (self.memory_length, 0)])  # Memory is 0.
            segments = _at(self.segment_ids, positions)[:, :, None], of_keys[:, None]
        penalties = None if visible is None else penalty(visible)
        return Queries(grid, AttentionMask(penalties, segments, shift_index))


def penalty(visible: Tensor) -> Tensor:
    """Returns what to add to float32 scores so that a softmax ignores all that is not visible."""
    return ops.cast(ops.logical_not(visible), "float32") * _HIDDEN_SCORE


def _shift_index(positions: Tensor, num_keys: Size, num_tokens: Size) -> Tensor:
    """Returns [B, Q, K]: where among B x Q x R scores each of `positions` [B, Q] finds each key."""
    batch, count = ops.shape(positions)
    queries = ops.reshape(ops.arange(batch * count, dtype="int32"), (batch, count))
    first = queries * (num_keys + num_tokens) + (num_tokens - 1 - positions)
    return first[:, :, None] + ops.arange(num_keys, dtype="int32")


def _at(grid: Tensor, positions: Tensor | None) -> Tensor:
    return grid if positions is None else pick(grid, positions)


def _all_of(*masks: Tensor | None) -> Tensor | None:
    present = [mask for mask in masks if mask is not None]
    return functools.reduce(ops.logical_and, present) if present else None
