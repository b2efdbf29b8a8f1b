"""Two-stream self-attention (the paper's section 2.3), as its appendix A.2 spells it out.

    h = e(x)                                        g = w
    and in each layer, with the same weights for both:
    h' = LayerNorm(h + RelAttn(h, [memory, h]))     g' = LayerNorm(g + RelAttn(g, [memory, h]))
    h = LayerNorm(h' + PosFF(h'))                   g = LayerNorm(g' + PosFF(g'))

The content stream h may attend to its own token. The query stream g may not, so it can predict it.
"""

import functools
import math
from collections.abc import Callable

from keras import ops

from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.model.attention import Biases, Keys, RelativeAttention, Residual
from xlnet_tf.model.base import Scope, ScopedLayer, Size, Tensor, with_bias
from xlnet_tf.model.dropout import dropout, fork
from xlnet_tf.model.masks import Queries
from xlnet_tf.model.matrix import Dense


class Embeddings(ScopedLayer):
    """Where the two streams start."""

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


class Block(ScopedLayer):
    """Moves h or g, [S, D], up one layer. Both streams call it with the same `keys`."""

    def __init__(self, scope: Scope, config: ModelConfig) -> None:
        super().__init__(scope)
        self.attention = RelativeAttention(scope / "rel_attn", config)
        self.feed_forward = FeedForward(scope / "ff", config)

    def call(
        self, x: Tensor, keys: Keys, queries: Queries, biases: Biases, seed: Tensor | None = None
    ) -> Tensor:
        x = self.attention(x, keys=keys, queries=queries, biases=biases, seed=seed)
        return self.feed_forward(x, seed=fork(seed, "feed-forward"))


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
    """The tanh form, in few passes over `x`."""
    slope = math.sqrt(2 / math.pi)
    return x * (ops.tanh(x * (ops.square(x) * (0.044715 * slope) + slope)) * 0.5 + 0.5)


_ACTIVATIONS = {
    "relu": ops.relu,
    "gelu": _gelu,
    "gelu_exact": functools.partial(ops.gelu, approximate=False),
}
