"""Relative positions: sinusoids of distances, and which distance each query has to each key."""

import dataclasses
from typing import NamedTuple

import numpy as np
from keras import ops

from xlnet_tf.layers.base import Tensor


@dataclasses.dataclass(frozen=True)
class Distances:
    """The R = K + T distances from K - 1 down to -T, encoded once for all layers and rows."""

    encoding: Tensor
    """[R, D]: sines, then cosines."""
    sign: Tensor | None = None
    """[B]: -1 for the rows that run backwards, and 1 for the others."""


class PositionTable(NamedTuple):
    """Every layer's R(d) W_r, which is the same for all texts while the weights do not change."""

    layers: list[Tensor]
    """[N, R, H] for each layer."""
    num_keys: Tensor
    """The distances start at this less one."""

    def keys(self, layer: int, num_keys: Tensor, num_tokens: Tensor) -> Tensor:
        """Returns [N, K + T, H]: the distances from K - 1 down to -T."""
        heads, _, width = ops.shape(self.layers[layer])
        start, shape = (0, self.num_keys - num_keys, 0), (heads, num_keys + num_tokens, width)
        return ops.slice(self.layers[layer], start, shape)


def encode_distances(num_keys: Tensor, num_tokens: Tensor, width: int, clamp_len: int) -> Tensor:
    """Returns R(d), as [R, D]. It is float32, as 16-bit floats cannot tell long distances apart."""
    distances = ops.cast(num_keys - 1 - ops.arange(num_keys + num_tokens, dtype="int32"), "float32")
    if clamp_len > 0:
        distances = ops.clip(distances, -clamp_len, clamp_len)
    frequencies = (10000.0 ** (-np.arange(0, width, 2) / width)).astype("float32")
    angles = distances[:, None] * frequencies
    return ops.concatenate([ops.sin(angles), ops.cos(angles)], -1)


def distance_index(positions: Tensor, num_keys: Tensor, num_tokens: Tensor) -> Tensor:
    """Returns [B, Q, K]: where among B x Q x R scores each of `positions` [B, Q] finds each key."""
    batch, count = ops.shape(positions)
    queries = ops.reshape(ops.arange(batch * count, dtype="int32"), (batch, count))
    first = queries * (num_keys + num_tokens) + (num_tokens - 1 - positions)
    return first[:, :, None] + ops.arange(num_keys, dtype="int32")


def by_key(scores: Tensor, index: Tensor | None) -> Tensor:
    """Turns scores by distance, [N, B, Q, R], into scores by key, [N, B, Q, K].

    Without an `index` the queries are the T tokens in order. Each then needs the K scores that
    start one place before those of the query above it, which a reshape gives without a gather.
    """
    if index is not None:
        return ops.take(ops.reshape(scores, (scores.shape[0], -1)), index, axis=1)
    heads, batch, tokens, distances = ops.shape(scores)
    flat = ops.reshape(scores, (heads, batch, tokens * distances))[:, :, tokens - 1 : -1]
    shifted = ops.reshape(flat, (heads, batch, tokens, distances - 1))
    return shifted[:, :, :, : distances - tokens]
