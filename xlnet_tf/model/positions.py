"""Relative positions (Transformer-XL, section 3.3): the sinusoids R(d), and the keys R(d) W_r."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from keras import ops

from xlnet_tf.model.attention import RelativeAttention
from xlnet_tf.model.base import Size, Tensor
from xlnet_tf.model.dropout import dropout
from xlnet_tf.model.options import BackboneOptions


def encode_distances(num_keys: Size, num_tokens: Size, width: int, clamp_len: int) -> Tensor:
    """Returns R(d) for d from K - 1 down to -T: [R, D], sines and then cosines.

    It is float32, as 16-bit floats cannot tell long distances apart.
    """
    distances = ops.cast(num_keys - 1 - ops.arange(num_keys + num_tokens, dtype="int32"), "float32")
    if clamp_len > 0:
        distances = ops.clip(distances, -clamp_len, clamp_len)
    frequencies = (10000.0 ** (-np.arange(0, width, 2) / width)).astype("float32")
    angles = distances[:, None] * frequencies
    return ops.concatenate([ops.sin(angles), ops.cos(angles)], -1)


class PositionTable(NamedTuple):
    """Every layer's R(d) W_r, which is the same for all texts while the weights do not change."""

    layers: list[Tensor]  # [N, R, H] for each layer.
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
        """Returns a function of a layer's index, so that a recomputed layer projects its own."""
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

    def keep(self, num_keys: int) -> None:
        """Spares predictions with at most so many keys a product in each layer.

        What is kept is a copy, so the weights must not change afterwards.
        """
        self._kept = self.table(num_keys, num_keys)

    def _encoding(self, num_keys: Size, num_tokens: Size) -> Tensor:
        width = self._layers[0].config.d_model
        return encode_distances(num_keys, num_tokens, width, self._options.clamp_len)
