"""Relative attention: the one implementation behind both streams, and behind decoding.

    score(i, j) = ( (q_i + r_w_bias) . k_j                          content: (a) + (c)
                  + (q_i + r_r_bias) . R(i - j) W_r                 position: (b) + (d)
                  + (q_i + r_s_bias) . seg_embed[s_i != s_j] )      segment
                  / sqrt(H)

Terms (a) to (d) are Transformer-XL's (section 3.3). The segment term is the paper's (section 2.5).

Heads come first, [N, B, ...], so that one product scores the distances for the whole batch and no
[Q, K] tensor is ever transposed.
"""

from collections.abc import MutableMapping
from typing import NamedTuple

from keras import ops

from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.model.base import (
    Fuse,
    LayerNorm,
    Scope,
    ScopedLayer,
    Size,
    Tensor,
    layer_norm,
    with_bias,
)
from xlnet_tf.model.dropout import dropout
from xlnet_tf.model.grid import Grid
from xlnet_tf.model.masks import AttentionMask, Queries
from xlnet_tf.model.matrix import Matrix


class Keys(NamedTuple):
    """What one layer offers to the queries of both streams."""

    content: Tensor  # [N, B, K, H]
    values: Tensor  # [N, B, K, H]
    position: Tensor  # [N, R, H]; or [N, B, R, H] where rows differ in direction.


class Biases(NamedTuple):
    """One layer's share of the `AttentionBiases`."""

    content: Tensor  # [N, H]: Transformer-XL's u.
    position: Tensor  # [N, H]: its v.
    segment: Tensor | None = None  # [N, H]: the paper's b.
    segment_keys: Tensor | None = None  # [2, N, H]: its s+ and s-.


def _attend(
    q: Tensor, keys: Keys, biases: Biases, mask: AttentionMask, rate: float, seed: Tensor | None
) -> Tensor:
    """Returns softmax(score) v for the queries `q`. Both are [N, B, Q, H]."""
    weights = ops.cast(_attention_weights(q, keys, biases, mask), q.dtype)
    return ops.matmul(dropout(weights, rate, seed, "attention weights"), keys.values)


def _attention_weights(q: Tensor, keys: Keys, biases: Biases, mask: AttentionMask) -> Tensor:
    """Returns softmax(score): [N, B, Q, K], in float32."""
    weights = ops.softmax(_scores(q, keys, biases, mask))
    # A softmax of hidden keys alone would attend to them all.
    return weights if mask.has_keys is None else weights * mask.has_keys


def _scores(q: Tensor, keys: Keys, biases: Biases, mask: AttentionMask) -> Tensor:
    """Returns score(i, j), masked: [N, B, Q, K], in float32."""
    n_head, d_head = biases.content.shape

    def q_plus(bias: Tensor) -> Tensor:
        bias = ops.reshape(ops.cast(bias, q.dtype), (n_head, 1, 1, d_head))
        return (q + bias) * d_head**-0.5

    ac = ops.einsum("nbqh,nbkh->nbqk", q_plus(biases.content), keys.content)
    position_axes = "nrh" if len(keys.position.shape) == 3 else "nbrh"
    bd = ops.einsum(f"nbqh,{position_axes}->nbqr", q_plus(biases.position), keys.position)
    scores = ops.cast(ac + _relative_shift(bd, mask, ac.shape[-1]), "float32")
    if mask.segments is not None:
        # A softmax ignores what all keys share, so only the two segments' difference counts.
        same, other = ops.unstack(ops.cast(biases.segment_keys, q.dtype))
        segment = ops.einsum("nbqh,nh->nbq", q_plus(biases.segment), other - same)
        scores += ops.expand_dims(ops.cast(segment, "float32"), -1) * mask.other_segment
    return scores if mask.penalty is None else scores + mask.penalty


def _relative_shift(scores: Tensor, mask: AttentionMask, num_keys: int) -> Tensor:
    """Turns scores by distance, [N, B, Q, R], into scores by key, [N, B, Q, K].

    Unless the mask says otherwise, the queries are the T tokens in order. Each then needs the K
    scores that start one place before those of the query above it, which a reshape gives without a
    gather (Transformer-XL, appendix B).
    """
    if mask.shift_start is not None:
        return _slices_from(scores, mask.shift_start, num_keys)
    if mask.shift_index is not None:
        return ops.take(ops.reshape(scores, (scores.shape[0], -1)), mask.shift_index, axis=1)
    n_head, batch, tokens, distances = ops.shape(scores)
    flat = ops.reshape(scores, (n_head, batch, tokens * distances))[:, :, tokens - 1 : -1]
    shifted = ops.reshape(flat, (n_head, batch, tokens, distances - 1))
    return shifted[:, :, :, : distances - tokens]


def _slices_from(scores: Tensor, start: Tensor, length: int) -> Tensor:
    """Returns [N, B, Q, length]: each query's scores from its `start` [B, Q] on.

    A start is a sum of powers of two, so static slices can do it, one for each. The gradient of a
    gather would be a scatter, which XLA makes a slow loop on TPUs and on deterministic GPUs.
    """
    spare = scores.shape[-1] - length
    bits = (spare - 1).bit_length()
    scores = ops.pad(scores, [(0, 0), (0, 0), (0, 0), (0, 2**bits - spare)])
    for stride in (2**bit for bit in reversed(range(bits))):
        moves = ops.expand_dims(start % (2 * stride) >= stride, -1)
        scores = ops.where(moves, scores[..., stride:], scores[..., :-stride])
    return scores[..., :length]


def attend(fuse: Fuse, q: Tensor, keys: Keys, biases: Biases, mask: AttentionMask) -> Tensor:
    """Runs attention without dropout: [N, B, Q, H]."""
    return fuse(_attend, q, keys, biases, mask=mask, rate=0.0, seed=None)


def attend_from(
    start: Size, size: Size, fuse: Fuse, q: Tensor, keys: Keys, biases: Biases, mask: AttentionMask
) -> Tensor:
    """Runs `attend` for `size` of the T tokens, from `start` on. They span K + `size` distances."""
    length, num_keys = ops.shape(q)[2], ops.shape(keys.content)[2]
    position = _rows(keys.position, length - size - start, num_keys + size)
    if mask.penalty is not None and mask.penalty.shape[1] != 1:
        mask = mask._replace(penalty=_rows(mask.penalty, start, size))
    if mask.segments is not None:
        mask = mask._replace(segments=(_rows(mask.segments[0], start, size), mask.segments[1]))
    return attend(fuse, _rows(q, start, size), keys._replace(position=position), biases, mask)


def _rows(x: Tensor, start: Size, size: Size) -> Tensor:
    """[..., rows, columns] to [..., size, columns]."""
    *leading, _, columns = ops.shape(x)
    return ops.slice(x, [*[0] * len(leading), start, 0], [*leading, size, columns])


class RelativeAttention(ScopedLayer):
    """LayerNorm(x + RelAttn(x, [memory, h])), where x is h or g (appendix A.2)."""

    def __init__(self, scope: Scope, config: ModelConfig) -> None:
        super().__init__(scope)
        self.config = config
        shape = (config.d_model, config.n_head, config.d_head)
        self.q, self.k, self.v, self.r, self.o = (Matrix(scope / name, shape) for name in "qkvro")
        self.residual = Residual(scope / "LayerNorm", config.d_model)

    def call(
        self, x: Tensor, keys: Keys, queries: Queries, biases: Biases, seed: Tensor | None = None
    ) -> Tensor:
        """[S, D] to [S, D]."""
        q = self._project(x, self.q, queries.grid)
        scope, mask = self.scope, queries.mask
        if scope.query_blocks and seed is None and mask.is_for_tokens_in_order:
            heads = scope.query_blocks(scope.fuse, q, keys, biases, mask)
        else:
            rate = scope.options.dropatt
            heads = scope.fuse(_attend, q, keys, biases, mask=mask, rate=rate, seed=seed)
        width = self.config.n_head * self.config.d_head
        joined = ops.reshape(queries.grid.from_heads(heads), (-1, width))
        return self.residual(x, self.o.transposed_product(joined), seed=seed)

    def attention_weights(self, x: Tensor, keys: Keys, queries: Queries, biases: Biases) -> Tensor:
        """Returns how much each of `x` [S, D] attends to each key: [B, N, Q, K], before dropout."""
        q = self._project(x, self.q, queries.grid)
        return ops.transpose(_attention_weights(q, keys, biases, queries.mask), (1, 0, 2, 3))

    def keys_and_values(
        self, h: Tensor, tokens: Grid, memory: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Projects `memory` [B, M, D] followed by `h` [S, D], to two [N, B, K, H]."""
        parts = [(h, tokens)]
        if memory is not None:  # Projected apart, as no gradient need flow back into it.
            grid = Grid(*ops.shape(memory)[:2])
            parts.insert(0, (grid.to_list(self.cast(memory)), grid))
        keys = ops.concatenate([self._project(x, self.k, grid) for x, grid in parts], 2)
        values = ops.concatenate([self._project(x, self.v, grid) for x, grid in parts], 2)
        return keys, values

    def position_keys(self, encoding: Tensor, direction: Tensor | None = None) -> Tensor:
        """Returns R(d) W_r for the `encoding` [R, D], with d times each row's `direction` [B]."""
        encoding = self.cast(encoding)

        def by_head(projected: Tensor) -> Tensor:
            return ops.transpose(self._split_heads(projected), (1, 0, 2))

        if direction is None:
            return by_head(self.r.product(encoding))
        # Negating a distance negates its sines and leaves its cosines, so all rows share both.
        halves = map(ops.matmul, ops.split(encoding, 2, 1), ops.split(self.r.whole(), 2, 0))
        sines, cosines = map(by_head, halves)
        return sines[:, None] * self.cast(direction)[:, None, None] + cosines[:, None]

    def save_own_variables(self, store: MutableMapping[str, Tensor]) -> None:
        """Keras's files have the five kernels under this layer, by number."""
        for number, matrix in enumerate((self.q, self.k, self.v, self.r, self.o)):
            store[str(number)] = matrix.merged_kernel()

    def load_own_variables(self, store: MutableMapping[str, Tensor]) -> None:
        for number, matrix in enumerate((self.q, self.k, self.v, self.r, self.o)):
            matrix.assign_merged(store[str(number)])

    def _project(self, x: Tensor, matrix: Matrix, grid: Grid) -> Tensor:
        """[S, D] to [N, B, T, H]."""
        return grid.to_heads(self._split_heads(matrix.product(x)))

    def _split_heads(self, x: Tensor) -> Tensor:
        """[S, N x H] to [S, N, H]."""
        return ops.reshape(x, (-1, self.config.n_head, self.config.d_head))


class Residual(LayerNorm):
    """LayerNorm(x + dropout(update + bias)), each [S, D]: the end of both halves of a layer."""

    def call(  # type: ignore[override]
        self, x: Tensor, update: Tensor, bias: Tensor | None = None, seed: Tensor | None = None
    ) -> Tensor:
        rate = self.scope.options.dropout
        return self.scope.fuse(
            add_and_norm, x, update, bias, self.gamma, self.beta, rate=rate, seed=seed
        )


def add_and_norm(
    x: Tensor,
    update: Tensor,
    bias: Tensor | None,
    gamma: Tensor,
    beta: Tensor,
    rate: float,
    seed: Tensor | None,
) -> Tensor:
    update = update if bias is None else with_bias(update, bias)
    return layer_norm(x + dropout(update, rate, seed, "residual"), gamma, beta)


class AttentionBiases(ScopedLayer):
    """Every layer's `Biases`, stacked as a checkpoint has them."""

    def __init__(self, scope: Scope, config: ModelConfig, segments: bool) -> None:
        super().__init__(scope)
        self.name = f"{scope.keras_name}.biases"  # The embeddings have the same scope.
        self.untied = config.untie_r
        heads = (config.n_head, config.d_head)
        shape = (config.n_layer, *heads) if self.untied else heads
        self.content = self.weight("r_w_bias", shape)
        self.position = self.weight("r_r_bias", shape)
        self.segment = self.weight("r_s_bias", shape) if segments else None
        self.segment_keys = (
            self.weight("seg_embed", (config.n_layer, 2, *heads)) if segments else None
        )

    def of_layer(self, index: int) -> Biases:
        share = index if self.untied else slice(None)
        content, position = self.content[share], self.position[share]
        if self.segment is None or self.segment_keys is None:
            return Biases(content, position)
        return Biases(content, position, self.segment[share], self.segment_keys[index])
