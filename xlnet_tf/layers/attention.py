"""Relative attention: the one implementation behind both streams, and behind decoding.

    score(i, j) = ( (q_i + r_w_bias) . k_j                            content
                  + (q_i + r_r_bias) . R(i - j) W_r                   position
                  + (q_i + r_s_bias) . seg_embed[s_i != s_j] ) / sqrt(H)

Heads come first, [N, B, ...], so that one product scores the distances for the whole batch and no
[Q, K] tensor is ever transposed.
"""

from typing import NamedTuple

import keras
from keras import ops

from xlnet_tf.config.model import ModelConfig
from xlnet_tf.layers.base import Scope, ScopedLayer, Tensor
from xlnet_tf.layers.dropout import dropout
from xlnet_tf.layers.grid import Grid
from xlnet_tf.layers.masks import Sight, View
from xlnet_tf.layers.positions import Distances, by_key
from xlnet_tf.layers.residual import Residual


class Biases(NamedTuple):
    """One layer's share of the backbone's attention biases."""

    content: Tensor
    """[N, H]."""
    position: Tensor
    """[N, H]."""
    segment: Tensor | None = None
    """[N, H]."""
    segment_keys: Tensor | None = None
    """[2, N, H]: for the same segment, and for another."""


class Keys(NamedTuple):
    """What one layer offers to every query."""

    content: Tensor
    """[N, B, K, H]."""
    values: Tensor
    """[N, B, K, H]."""
    position: Tensor
    """[N, R, H]; or [N, B, R, H] where rows differ in direction."""


class RelativeAttention(ScopedLayer):
    """Attention with its output projection, residual connection and LayerNorm."""

    def __init__(self, scope: Scope, config: ModelConfig) -> None:
        super().__init__(scope)
        self.config = config
        shape = (config.d_model, config.n_head, config.d_head)
        self.q, self.k, self.v, self.r, self.o = (
            self.weight(f"{n}/kernel", shape) for n in "qkvro"
        )
        self.residual = Residual(scope / "LayerNorm", config.d_model)

    def keys_and_values(
        self, x: Tensor, grid: Grid, memory: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Projects `memory` [B, M, D] and then the tokens `x` [S, D], to two [N, B, K, H]."""
        sources = [(x, grid)]
        if memory is not None:  # Projected apart, as no gradient need flow back into it.
            memory_grid = Grid(*ops.shape(memory)[:2])
            sources.insert(0, (memory_grid.to_list(self.cast(memory)), memory_grid))
        keys, values = (
            ops.concatenate([self._heads(kernel, *source) for source in sources], 2)
            for kernel in (self.k, self.v)
        )
        return keys, values

    def position_keys(self, distances: Distances) -> Tensor:
        """Returns R(d) W_r, projected once for all rows."""
        encoding, matrix = self.cast(distances.encoding), self._matrix(self.r)

        def project(encoding: Tensor, matrix: Tensor) -> Tensor:
            heads = ops.reshape(ops.matmul(encoding, matrix), (-1, *self.r.shape[1:]))
            return ops.transpose(heads, (1, 0, 2))

        if distances.sign is None:
            return project(encoding, matrix)
        # Negating a distance negates its sines and leaves its cosines.
        sines, cosines = map(project, ops.split(encoding, 2, 1), ops.split(matrix, 2, 0))
        return sines[:, None] * self.cast(distances.sign)[:, None, None] + cosines[:, None]

    def call(
        self, x: Tensor, keys: Keys, view: View, biases: Biases, seed: Tensor | None = None
    ) -> Tensor:
        """Returns the new states, [S, D], of the queries `x` [S, D]."""
        queries, rate = self._heads(self.q, x, view.grid), self.scope.options.dropatt
        read = self.scope.fuse(
            _attend, queries, keys, biases, sight=view.sight, rate=rate, seed=seed
        )
        read = ops.reshape(
            view.grid.from_heads(read), (-1, self.config.n_head * self.config.d_head)
        )
        return self.residual(x, ops.matmul(read, ops.transpose(self._matrix(self.o))), seed=seed)

    def _heads(self, kernel: keras.Variable, x: Tensor, grid: Grid) -> Tensor:
        """[S, D] to [N, B, T, H]."""
        projected = ops.matmul(x, self._matrix(kernel))
        return grid.to_heads(ops.reshape(projected, (-1, *kernel.shape[1:])))

    def _matrix(self, kernel: keras.Variable) -> Tensor:
        """[D, N, H] to [D, N x H]."""
        return ops.reshape(self.cast(kernel), (self.config.d_model, -1))


def _attend(
    queries: Tensor, keys: Keys, biases: Biases, sight: Sight, rate: float, seed: Tensor | None
) -> Tensor:
    """Returns what the `queries` read. Both are [N, B, Q, H]."""
    weights = ops.softmax(_scores(queries, keys, biases, sight))
    if sight.sees_any is not None:
        weights *= sight.sees_any
    weights = dropout(ops.cast(weights, queries.dtype), rate, seed, "attention weights")
    return ops.matmul(weights, keys.values)


def _scores(queries: Tensor, keys: Keys, biases: Biases, sight: Sight) -> Tensor:
    """Returns [N, B, Q, K], in float32."""
    heads, width = biases.content.shape

    def asking(bias: Tensor) -> Tensor:
        bias = ops.reshape(ops.cast(bias, queries.dtype), (heads, 1, 1, width))
        return (queries + bias) * width**-0.5

    content = ops.einsum("nbqh,nbkh->nbqk", asking(biases.content), keys.content)
    position_axes = "nrh" if len(keys.position.shape) == 3 else "nbrh"
    position = ops.einsum(f"nbqh,{position_axes}->nbqr", asking(biases.position), keys.position)
    scores = ops.cast(content + by_key(position, sight.distance_index), "float32")
    if sight.other_segment is not None:
        # A softmax ignores what all keys share, so only the two segments' difference counts.
        same, other = ops.unstack(ops.cast(biases.segment_keys, queries.dtype))
        segment = ops.einsum("nbqh,nh->nbq", asking(biases.segment), other - same)
        scores += ops.expand_dims(ops.cast(segment, "float32"), -1) * sight.other_segment
    return scores if sight.penalty is None else scores + sight.penalty
