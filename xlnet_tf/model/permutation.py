"""A factorization order z as an attention mask. The tokens stay in place (section 2.2).

The objective is equation (3), cut down to the targets at the end of the order by equation (5).
"""

from collections.abc import Sequence
from typing import NamedTuple

from keras import ops

from xlnet_tf.model.base import Tensor


class Targets(NamedTuple):
    """What to predict, each [B, P]. A row with fewer than P targets ends in zeros."""

    positions: Tensor
    ids: Tensor
    weights: Tensor


class Permutation:
    """Three kinds of token, and an order among the last two.

    Ordinary tokens are context, known from the start: z_{<=c} in equation (5). Targets, z_{>c}, are
    predicted in the order of their ranks. Special tokens take their place in that order, but are
    never predicted.

    Args:
        token_ids: [B, T].
        is_masked: [B, T], the tokens chosen for prediction.
        ranks: [B, T], each position's place in the order of its own part.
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
