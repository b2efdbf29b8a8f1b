"""Relative positions at little cost: three ways to shift their scores, and keys that are kept."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from keras import ops

from xlnet_tf.model.base import Size, Tensor
from xlnet_tf.model.layers import dropout
from xlnet_tf.model.options import BackboneOptions
from xlnet_tf.model.transformer import RelativeAttention, Shift, encode_distances


def shift_in_order(scores: Tensor, num_keys: Size) -> Tensor:
    """The `Shift` for queries that are the T tokens in order.

    Each needs the K scores that start one place before those of the query above it, which a reshape
    gives without a gather.
    """
    n_head, batch, tokens, distances = ops.shape(scores)
    flat = ops.reshape(scores, (n_head, batch, tokens * distances))[:, :, tokens - 1 : -1]
    shifted = ops.reshape(flat, (n_head, batch, tokens, distances - 1))
    return shifted[:, :, :, : distances - tokens]


def shift_at(positions: Tensor, num_keys: Size, num_tokens: Size, gather: bool = True) -> Shift:
    """Returns the `Shift` for queries at `positions` [B, Q].

    A gather is quickest on a CPU. Its gradient is a scatter, which XLA makes a slow loop on TPUs
    and on deterministic GPUs. Without `gather`, slices take its place wherever K is static.
    """
    start = num_tokens - 1 - positions
    if not gather and isinstance(num_keys, int):
        return _Slices(start)
    batch, count = ops.shape(positions)
    queries = ops.reshape(ops.arange(batch * count, dtype="int32"), (batch, count))
    first = queries * (num_keys + num_tokens) + start
    return _Gather(first[:, :, None] + ops.arange(num_keys, dtype="int32"))


class _Gather(NamedTuple):  # A compiled function takes the tensors of a tuple as arguments.
    places: Tensor  # [B, Q, K]: where among a head's B x Q x R scores each query finds each key.

    def __call__(self, scores: Tensor, num_keys: Size) -> Tensor:
        return ops.take(ops.reshape(scores, (scores.shape[0], -1)), self.places, axis=1)


class _Slices(NamedTuple):
    start: Tensor  # [B, Q]: where among its R scores each query finds the first key.

    def __call__(self, scores: Tensor, num_keys: Size) -> Tensor:
        """A start is a sum of powers of two, so it takes one static slice for each of them."""
        spare = scores.shape[-1] - num_keys
        bits = (spare - 1).bit_length()
        scores = ops.pad(scores, [(0, 0), (0, 0), (0, 0), (0, 2**bits - spare)])
        for stride in (2**bit for bit in reversed(range(bits))):
            moves = ops.expand_dims(self.start % (2 * stride) >= stride, -1)
            scores = ops.where(moves, scores[..., stride:], scores[..., :-stride])
        return scores[..., :num_keys]


class PositionTable(NamedTuple):
    """Every block's R(d) W_r, which is the same for all texts while the weights do not change."""

    layers: list[Tensor]  # [N, R, H] for each block.
    num_keys: Size  # The most that it serves.

    def keys(self, layer: int, num_keys: Size, num_tokens: Size) -> Tensor:
        """Returns [N, K + T, H]: the distances from K - 1 down to -T."""
        n_head, _, d_head = ops.shape(self.layers[layer])
        start, shape = (0, self.num_keys - num_keys, 0), (n_head, num_keys + num_tokens, d_head)
        return ops.slice(self.layers[layer], start, shape)


class PositionKeys:
    """A backbone's source of `Keys.position`: projected for one call, or kept for many."""

    def __init__(self, layers: Sequence[RelativeAttention], options: BackboneOptions) -> None:
        self._layers, self._options = layers, options
        self._kept: PositionTable | None = None

    def __call__(
        self, num_keys: Size, num_tokens: Size, direction: Tensor | None, seed: Tensor | None
    ) -> Callable[[int], Tensor]:
        """Returns a function of a block's index, so that a recomputed block projects its own."""
        kept = self._kept
        if kept is None or seed is not None or direction is not None:
            encoding = self._encoding(num_keys, num_tokens)
            encoding = dropout(encoding, self._options.dropout, seed, "distances")
            return lambda index: self._layers[index].position_keys(encoding, direction)
        keys_of_layers = ops.cond(
            num_keys <= kept.num_keys,
            lambda: [kept.keys(index, num_keys, num_tokens) for index in range(len(self._layers))],
            lambda: self.table(num_keys, num_tokens).layers,
        )
        return lambda index: keys_of_layers[index]

    def table(self, num_keys: Size, num_tokens: Size) -> PositionTable:
        """Projects the distances of all inputs with at most so many keys and tokens."""
        encoding = self._encoding(num_keys, num_tokens)
        return PositionTable([layer.position_keys(encoding) for layer in self._layers], num_keys)

    def keep(self, num_keys: int, as_arrays: bool = False) -> None:
        """Spares predictions with at most so many keys a product in each block.

        What is kept is a copy, so the weights must not change afterwards. A graph captures
        tensors, and holds arrays as its own constants.
        """
        layers = self.table(num_keys, num_keys).layers
        self._kept = PositionTable(
            [*map(ops.convert_to_numpy, layers)] if as_arrays else layers, num_keys
        )

    def _encoding(self, num_keys: Size, num_tokens: Size) -> Tensor:
        width = self._layers[0].config.d_model
        return encode_distances(num_keys, num_tokens, width, self._options.clamp_len)
