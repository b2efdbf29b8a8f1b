"""Who may attend to whom. Masks are boolean, and true means that the key is visible."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from keras import ops

from xlnet_tf.model.base import Size, Tensor
from xlnet_tf.model.fast.grid import Grid, pick
from xlnet_tf.model.fast.positions import shift_at, shift_in_order
from xlnet_tf.model.inputs import tokens_shape
from xlnet_tf.model.options import BackboneOptions
from xlnet_tf.model.transformer import AttentionMask, Queries, Shift

_HIDDEN_SCORE = -1e30


class Masks:
    """Makes the two masks of the paper's figure 1(c) from a backbone's checked inputs.

    The keys are the memory and then the tokens.
    """

    def __init__(self, inputs: Mapping[str, Tensor], options: BackboneOptions) -> None:
        self._options, self._segment_ids = options, inputs.get("segment_ids")
        batch, length = tokens_shape(inputs)
        real = inputs.get("padding_mask")
        self.tokens = Grid(batch, length, real if options.skip_padding else None)
        self.memory_length = ops.shape(inputs["memory"])[2] if "memory" in inputs else 0
        self.num_keys = self.memory_length + length

        self.key_mask = None  # [B, K]: false for padding.
        if "padding_mask" in inputs or "memory_mask" in inputs:
            in_memory = _or_all_true(inputs.get("memory_mask"), batch, self.memory_length)
            self.key_mask = ops.concatenate([in_memory, _or_all_true(real, batch, length)], 1)

        self._attention_mask = inputs.get("attention_mask")  # [B, T, T], by query and key.
        if self._attention_mask is None and "target_positions" in inputs:
            # Or a target's token would reach its query by way of the other tokens.
            is_target = inputs["target_positions"][:, :, None] == ops.arange(length, dtype="int32")
            is_context = ops.logical_not(ops.any(is_target, 1, keepdims=True))
            self._attention_mask = ops.broadcast_to(is_context, (batch, length, length))

    def content_stream(self, positions: Tensor | None = None) -> Queries:
        """The queries of h, at `positions` [B, Q] or at every token: each attends to itself."""
        visible = self._visible(positions)
        if self._attention_mask is not None:
            visible = ops.logical_or(visible, self._ahead(positions) == 0)
        if positions is None:
            return Queries(self.tokens, self._mask(None, visible, shift_in_order))
        shift = shift_at(positions, self.num_keys, self.tokens.length)
        return Queries(Grid(*ops.shape(positions)), self._mask(positions, visible, shift))

    def query_stream(self, positions: Tensor) -> Queries:
        """The queries of g, at `positions` [B, P]: none attends to its own token."""
        visible = _all_of(self._visible(positions), self._ahead(positions) != 0)
        has_keys = ops.cast(ops.any(visible, -1, keepdims=True), "float32")
        on_cpu = self._options.skip_padding
        shift = shift_at(positions, self.num_keys, self.tokens.length, gather=on_cpu)
        mask = self._mask(positions, visible, shift)._replace(has_keys=has_keys)
        return Queries(Grid(*ops.shape(positions)), mask)

    def _visible(self, positions: Tensor | None) -> Tensor | None:
        """Returns what broadcasts to [B, Q, K]; None if nothing is hidden."""
        masks = [] if self.key_mask is None else [self.key_mask[:, None]]
        if self._attention_mask is not None:
            allowed = _at(self._attention_mask, positions)
            before = [(0, 0), (0, 0), (self.memory_length, 0)]
            masks.append(ops.pad(allowed, before, constant_values=True))  # Memory is visible.
        if self._options.attn_type == "uni":
            masks.append(self._ahead(positions) <= 0)
            if self._options.same_length:
                masks.append(self._ahead(positions) >= -self.memory_length)
        return _all_of(*masks)

    def _ahead(self, positions: Tensor | None) -> Tensor:
        """Returns [B or 1, Q, K]: how far each key lies ahead of each query."""
        if positions is None:
            positions = ops.arange(self.tokens.length, dtype="int32")[None]
        keys = ops.arange(self.num_keys, dtype="int32") - self.memory_length
        return keys - positions[:, :, None]

    def _mask(
        self, positions: Tensor | None, visible: Tensor | None, shift: Shift
    ) -> AttentionMask:
        segments = None
        if self._segment_ids is not None:
            of_keys = ops.pad(self._segment_ids, [(0, 0), (self.memory_length, 0)])  # Memory is 0.
            segments = _at(self._segment_ids, positions)[:, :, None], of_keys[:, None]
        return AttentionMask(shift, None if visible is None else penalty(visible), segments)


def penalty(visible: Tensor) -> Tensor:
    """Returns what to add to float32 scores so that a softmax ignores all that is not visible."""
    return ops.cast(ops.logical_not(visible), "float32") * _HIDDEN_SCORE


def _at(grid: Tensor, positions: Tensor | None) -> Tensor:
    return grid if positions is None else pick(grid, positions)


def _all_of(*masks: Tensor | None) -> Tensor | None:
    present = [mask for mask in masks if mask is not None]
    return functools.reduce(ops.logical_and, present) if present else None


def _or_all_true(mask: Tensor | None, batch: Size, length: Size) -> Tensor:
    return ops.ones((batch, length), "bool") if mask is None else mask


class Targets(NamedTuple):
    """What to predict, each [B, P]. A row with fewer than P targets ends in zeros."""

    positions: Tensor
    ids: Tensor
    weights: Tensor


class Permutation:
    """A factorization order z as an attention mask. The tokens stay in place (section 2.2).

    The objective is equation (3), cut down to the targets at the end of the order by equation (5).
    Ordinary tokens are context, known from the start: z_{<=c} in equation (5). Targets, z_{>c}, are
    predicted in the order of their ranks. Special tokens take their place in that order, but are
    never predicted.

    Args:
        token_ids: [B, T].
        is_masked: [B, T], the tokens chosen for prediction.
        ranks: [B, T], each position's place in the order of its own part of the record.
        reuse_len: The length of the first part, which becomes memory.
        special_ids: The ids of the special tokens.
    """

    def __init__(
        self,
        token_ids: Tensor,
        is_masked: Tensor,
        ranks: Tensor,
        reuse_len: int,
        special_ids: Sequence[int],
    ) -> None:
        self._token_ids, self._ranks = token_ids, ranks
        self._positions = ops.arange(token_ids.shape[1], dtype="int32")
        self._part = ops.cast(self._positions >= reuse_len, "int32")
        specials = ops.convert_to_tensor(special_ids, "int32")
        self.is_special = ops.any(ops.equal(token_ids[:, :, None], specials), -1)
        self.is_target = ops.logical_and(is_masked, ops.logical_not(self.is_special))

    def mask(self) -> Tensor:
        """Returns [B, T, T], true where a query may see a key.

        This is the query stream's z_{<t}. The content stream's z_{<=t} adds the position itself.
        """
        # Ordinary tokens all share the place before the first. A token sees up to its own place,
        # and a target up to the one before.
        place = ops.where(ops.logical_or(self.is_target, self.is_special), self._ranks, -1)
        horizon = place - ops.cast(self.is_target, "int32")
        in_order = place[:, None, :] <= horizon[:, :, None]
        # The reused part is the next step's memory, so it must not know the text after it.
        query_part, key_part = self._part[:, None], self._part[None, :]
        return ops.where(ops.equal(key_part, query_part), in_order, key_part < query_part)

    def targets(self, count: int) -> Targets:
        """Returns the first `count` targets of each row, from left to right."""
        number = ops.cumsum(ops.cast(self.is_target, "int32"), 1) - 1
        slots = ops.arange(count, dtype="int32")[:, None]
        chosen = ops.logical_and(self.is_target[:, None], ops.equal(number[:, None], slots))
        chosen = ops.cast(chosen, "int32")  # [B, P, T], with a 1 at most in each slot.
        return Targets(
            positions=ops.sum(chosen * self._positions, -1),
            ids=ops.sum(chosen * self._token_ids[:, None], -1),
            weights=ops.cast(ops.sum(chosen, -1), "float32"),
        )
