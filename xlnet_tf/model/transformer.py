"""XLNet's equations, in the order of a token's way through them. Appendix A.2 has the whole:

    h = e(x)                                        g = w
    and in each block, with the same weights for both:
    h' = LayerNorm(h + RelAttn(h, [memory, h]))     g' = LayerNorm(g + RelAttn(g, [memory, h]))
    h = LayerNorm(h' + PosFF(h'))                   g = LayerNorm(g' + PosFF(g'))

The content stream h may attend to its own token. The query stream g may not, so it can predict it.
`masks.py` says who may attend to whom, and `backbone.py` stacks the blocks.

A stream is a list of vectors, [S, D]. Attention sees them by head and row, [N, B, Q, H].
Read `fuse(function, ...)` as `function(...)`: it only lets a device run that in one pass.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from keras import ops

from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.model.base import Scope, ScopedLayer, Size, Tensor
from xlnet_tf.model.layers import (
    Dense,
    LayerNorm,
    Matrix,
    MatrixGroup,
    dropout,
    fork,
    layer_norm,
    with_bias,
)

# Where the streams start (section 2.3).


class Embeddings(ScopedLayer):
    """A vector for each id, and one for all targets."""

    def __init__(self, scope: Scope, config: ModelConfig, query_stream: bool) -> None:
        super().__init__(scope)
        self.table = self.weight("word_embedding/lookup_table", (config.n_token, config.d_model))
        self.mask = (
            self.weight("mask_emb/mask_emb", (1, 1, config.d_model)) if query_stream else None
        )
        self.stand_in: Callable[[Tensor], Tensor] | None = None
        """Looks the ids up in the table's place, as an export's ops do."""

    def call(self, token_ids: Tensor) -> Tensor:
        """Returns h = e(x): [...] to [..., D]."""
        if self.stand_in:
            return self.stand_in(token_ids)
        return self.cast(ops.take(self.table, token_ids, axis=0))

    def targets(self, count: Size) -> Tensor:
        """Returns g = w, the same for every target: [count, D]."""
        return ops.broadcast_to(self.cast(self.mask)[0], (count, self.table.shape[1]))


# Positions. A stream holds none: attention scores the distance d = i - j from a query to a key.


def encode_distances(num_keys: Size, num_tokens: Size, width: int, clamp_len: int) -> Tensor:
    """Returns the sinusoids R(d) for d from K - 1 down to -T: [R, D], sines and then cosines.

    It is float32, as 16-bit floats cannot tell long distances apart.
    """
    distances = ops.cast(num_keys - 1 - ops.arange(num_keys + num_tokens, dtype="int32"), "float32")
    if clamp_len > 0:
        distances = ops.clip(distances, -clamp_len, clamp_len)
    frequencies = (10000.0 ** (-np.arange(0, width, 2) / width)).astype("float32")
    angles = distances[:, None] * frequencies
    return ops.concatenate([ops.sin(angles), ops.cos(angles)], 1)  # tf2onnx cannot always find -1.


class Shift(Protocol):
    """The relative shift (Transformer-XL, appendix B)."""

    def __call__(self, scores: Tensor, num_keys: Size) -> Tensor:
        """Turns scores by distance, [N, B, Q, R], into scores by key, [N, B, Q, K].

        The query at position i gets the K scores from index T - 1 - i on.
        """


# Relative attention.
#
#     score(i, j) = ( (q_i + r_w_bias) . k_j                          content: (a) + (c)
#                   + (q_i + r_r_bias) . R(i - j) W_r                 position: (b) + (d)
#                   + (q_i + r_s_bias) . seg_embed[s_i != s_j] )      segment
#                   / sqrt(H)
#
# Terms (a) to (d) are Transformer-XL's (section 3.3). The segment term is XLNet's (section 2.5).


class Biases(NamedTuple):
    """One block's share of the `AttentionBiases`."""

    content: Tensor  # [N, H]: Transformer-XL's u.
    position: Tensor  # [N, H]: its v.
    segment: Tensor | None = None  # [N, H]: the paper's b.
    segment_keys: Tensor | None = None  # [2, N, H]: its s+ and s-.


class Keys(NamedTuple):
    """What one block offers to the queries of both streams."""

    content: Tensor  # [N, B, K, H]
    values: Tensor  # [N, B, K, H]
    position: Tensor  # [N, R, H]; or [N, B, R, H] where rows differ in direction.
    biases: Biases


class AttentionMask(NamedTuple):
    """All that a score needs to know of each pair of a query and a key."""

    shift: Shift
    penalty: Tensor | None = None
    """[B, Q, K] float32, or broadcast to that: 0 for a visible key, and -1e30 for a hidden one."""
    segments: tuple[Tensor, Tensor] | None = None
    """Those of the queries, [B, Q, 1], and of the keys, [B, 1, K]."""
    has_keys: Tensor | None = None
    """[B, Q, 1] float32: 0 for a query whose keys are all hidden. None if there can be no such."""


class Terms(NamedTuple):
    """The three terms of a score, as their products give them."""

    content: Tensor  # [N, B, Q, K]
    by_distance: Tensor  # [N, B, Q, R]
    segment: Tensor | None = None  # [N, B, Q]: what a key of another segment gets on top.


def score_terms(q: Tensor, keys: Keys, mask: AttentionMask) -> Terms:
    """Multiplies the queries `q` [N, B, Q, H] with each kind of key."""
    biases = keys.biases
    n_head, d_head = biases.content.shape

    def q_plus(bias: Tensor) -> Tensor:
        bias = ops.reshape(ops.cast(bias, q.dtype), (n_head, 1, 1, d_head))
        return (q + bias) * d_head**-0.5

    content = ops.einsum("nbqh,nbkh->nbqk", q_plus(biases.content), keys.content)
    axes = "nrh" if len(keys.position.shape) == 3 else "nbrh"
    by_distance = ops.einsum(f"nbqh,{axes}->nbqr", q_plus(biases.position), keys.position)
    if mask.segments is None:
        return Terms(content, by_distance)
    # A softmax ignores what all keys share, so only the two segments' difference counts.
    same, other = ops.unstack(ops.cast(biases.segment_keys, q.dtype))
    return Terms(
        content, by_distance, ops.einsum("nbqh,nh->nbq", q_plus(biases.segment), other - same)
    )


def attention_scores(terms: Terms, mask: AttentionMask) -> Tensor:
    """Returns score(i, j): [N, B, Q, K], in float32."""
    position = mask.shift(terms.by_distance, terms.content.shape[-1])
    scores = ops.cast(terms.content + position, "float32")
    if mask.segments is None:
        return scores
    in_other = ops.cast(ops.not_equal(*mask.segments), "float32")
    return scores + ops.expand_dims(ops.cast(terms.segment, "float32"), -1) * in_other


def attention_weights(terms: Terms, mask: AttentionMask) -> Tensor:
    """Returns the softmax of the scores over the visible keys: [N, B, Q, K], in float32."""
    scores = attention_scores(terms, mask)
    weights = ops.softmax(scores if mask.penalty is None else scores + mask.penalty)
    # A softmax of hidden keys alone would attend to them all.
    return weights if mask.has_keys is None else weights * mask.has_keys


def drop_weights(weights: Tensor, rate: float, seed: Tensor | None) -> Tensor:
    return dropout(weights, rate, seed, "attention weights")


def weighted_values(weights: Tensor, keys: Keys, rate: float, seed: Tensor | None) -> Tensor:
    return ops.matmul(drop_weights(ops.cast(weights, keys.values.dtype), rate, seed), keys.values)


def attend(q: Tensor, keys: Keys, mask: AttentionMask, rate: float, seed: Tensor | None) -> Tensor:
    """Returns softmax(score) v: [N, B, Q, H]."""
    return weighted_values(attention_weights(score_terms(q, keys, mask), mask), keys, rate, seed)


class Layout(Protocol):
    """Knows the row and the position of each vector in a list."""

    def to_heads(self, listed: Tensor) -> Tensor:
        """[S, N, H] to [N, B, Q, H]."""

    def from_heads(self, by_head: Tensor) -> Tensor:
        """[N, B, Q, H] to [S, N, H]."""

    def to_grid(self, listed: Tensor) -> Tensor:
        """[S, ...] to [B, Q, ...]."""


@dataclasses.dataclass(frozen=True)
class Queries:
    """The positions of a stream that attend. It is made once, and serves every block."""

    layout: Layout
    mask: AttentionMask


class RelativeAttention(MatrixGroup):
    """LayerNorm(x + RelAttn(x, [memory, h])), where x is h or g."""

    def __init__(self, scope: Scope, config: ModelConfig) -> None:
        super().__init__(scope)
        self.config = config
        shape = (config.d_model, config.n_head, config.d_head)
        self.q, self.k, self.v, self.r, self.o = (Matrix(scope / name, shape) for name in "qkvro")
        self.residual = Residual(scope / "LayerNorm", config.d_model)

    def keys_and_values(self, states: Sequence[tuple[Tensor, Layout]]) -> tuple[Tensor, Tensor]:
        """Projects [memory, h], each a list [S, D] with its layout, to two [N, B, K, H].

        They are joined only afterwards, so that no gradient is computed for the memory.
        """
        keys = ops.concatenate([self._project(x, self.k, layout) for x, layout in states], 2)
        values = ops.concatenate([self._project(x, self.v, layout) for x, layout in states], 2)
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

    def call(self, x: Tensor, keys: Keys, queries: Queries, seed: Tensor | None = None) -> Tensor:
        """[S, D] to [S, D]."""
        q, rate = self._project(x, self.q, queries.layout), self.scope.options.dropatt
        heads = self.scope.fuse(attend, q, keys, mask=queries.mask, rate=rate, seed=seed)
        width = self.config.n_head * self.config.d_head
        joined = ops.reshape(queries.layout.from_heads(heads), (-1, width))
        return self.residual(x, self.o.transposed_product(joined), seed=seed)

    def weights_of(self, x: Tensor, keys: Keys, queries: Queries) -> Tensor:
        """Returns how much each of `x` [S, D] attends to each key: [B, N, Q, K], before dropout."""
        q = self._project(x, self.q, queries.layout)
        weights = attention_weights(score_terms(q, keys, queries.mask), queries.mask)
        return ops.transpose(weights, (1, 0, 2, 3))

    def _project(self, x: Tensor, matrix: Matrix, layout: Layout) -> Tensor:
        """[S, D] to [N, B, Q, H]."""
        return layout.to_heads(self._split_heads(matrix.product(x)))

    def _split_heads(self, x: Tensor) -> Tensor:
        """[S, N x H] to [S, N, H]."""
        return ops.reshape(x, (-1, self.config.n_head, self.config.d_head))


class AttentionBiases(ScopedLayer):
    """Every block's `Biases`, stacked as a checkpoint has them."""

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


# The residual connection, which ends both attention and feed-forward.


class Residual(LayerNorm):
    """LayerNorm(x + dropout(update + bias)), each [S, D]."""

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


# The position-wise feed-forward network.


class FeedForward(ScopedLayer):
    """LayerNorm(x + PosFF(x)): [S, D] to [S, F], and back."""

    def __init__(self, scope: Scope, config: ModelConfig) -> None:
        super().__init__(scope)
        self.activation = config.ff_activation
        self.widen = Dense(scope / "layer_1", config.d_model, config.d_inner)
        self.narrow = Dense(scope / "layer_2", config.d_inner, config.d_model)
        self.residual = Residual(scope / "LayerNorm", config.d_model)

    def call(self, x: Tensor, seed: Tensor | None = None) -> Tensor:
        inner, rate = self.widen.product(x), self.scope.options.dropout
        inner = self.scope.fuse(
            activate, inner, self.widen.bias, name=self.activation, rate=rate, seed=seed
        )
        return self.residual(x, self.narrow.product(inner), bias=self.narrow.bias, seed=seed)


def activate(x: Tensor, bias: Tensor, name: str, rate: float, seed: Tensor | None) -> Tensor:
    return dropout(_ACTIVATIONS[name](with_bias(x, bias)), rate, seed, "inner")


def _gelu(x: Tensor) -> Tensor:
    """The tanh form, as in the releases."""
    slope = math.sqrt(2 / math.pi)
    return x * (ops.tanh(x * (ops.square(x) * (0.044715 * slope) + slope)) * 0.5 + 0.5)


_ACTIVATIONS = {
    "relu": ops.relu,
    "gelu": _gelu,
    "gelu_exact": functools.partial(ops.gelu, approximate=False),
}


# Two-stream self-attention (section 2.3).


class Block(ScopedLayer):
    """Moves h and g up one layer. They share the weights and the keys, but not the mask."""

    def __init__(self, scope: Scope, config: ModelConfig, index: int) -> None:
        super().__init__(scope / f"layer_{index}")
        self.index = index
        self.attention = RelativeAttention(self.scope / "rel_attn", config)
        self.feed_forward = FeedForward(self.scope / "ff", config)

    def call(
        self,
        h: Tensor,
        g: Tensor | None,
        keys: Keys,
        h_queries: Queries,
        g_queries: Queries | None,
        seed: Tensor | None = None,
    ) -> tuple[Tensor, Tensor | None]:
        """Without targets, as in fine-tuning, there is no g."""
        h = self.update(h, keys, h_queries, fork(seed, f"layer {self.index}, 0"))
        if g_queries is not None:
            g = self.update(g, keys, g_queries, fork(seed, f"layer {self.index}, 1"))
        return h, g

    def update(self, x: Tensor, keys: Keys, queries: Queries, seed: Tensor | None = None) -> Tensor:
        """Moves any vectors [S, D] up: those of one stream, or of both in one list."""
        x = self.attention(x, keys=keys, queries=queries, seed=seed)
        return self.feed_forward(x, seed=fork(seed, "feed-forward"))
