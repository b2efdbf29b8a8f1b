"""One layer of the model: relative attention, then a feed-forward network."""

import functools
import math

from keras import ops

from xlnet_tf.config.model import ModelConfig
from xlnet_tf.layers.attention import Biases, Keys, RelativeAttention
from xlnet_tf.layers.base import Dense, Scope, ScopedLayer, Tensor, with_bias
from xlnet_tf.layers.dropout import dropout, fork
from xlnet_tf.layers.masks import View
from xlnet_tf.layers.residual import Residual


def _gelu(x: Tensor) -> Tensor:
    """The tanh form, in few passes over `x`."""
    slope = math.sqrt(2 / math.pi)
    return x * (ops.tanh(x * (ops.square(x) * (0.044715 * slope) + slope)) * 0.5 + 0.5)


_ACTIVATIONS = {
    "relu": ops.relu,
    "gelu": _gelu,
    "gelu_exact": functools.partial(ops.gelu, approximate=False),
}


class FeedForward(ScopedLayer):
    """Two dense layers with a residual connection and LayerNorm: [S, D] to [S, D]."""

    def __init__(self, scope: Scope, config: ModelConfig) -> None:
        super().__init__(scope)
        self.activation = config.ff_activation
        self.widen = Dense(scope / "layer_1", config.d_model, config.d_inner)
        self.narrow = Dense(scope / "layer_2", config.d_inner, config.d_model)
        self.residual = Residual(scope / "LayerNorm", config.d_model)

    def call(self, x: Tensor, seed: Tensor | None = None) -> Tensor:
        rate = self.scope.options.dropout
        inner = self.scope.fuse(
            _activated,
            self.widen.product(x),
            self.widen.bias,
            name=self.activation,
            rate=rate,
            seed=seed,
        )
        return self.residual(x, self.narrow.product(inner), bias=self.narrow.bias, seed=seed)


def _activated(x: Tensor, bias: Tensor, name: str, rate: float, seed: Tensor | None) -> Tensor:
    return dropout(_ACTIVATIONS[name](with_bias(x, bias)), rate, seed, "inner")


class Block(ScopedLayer):
    """Moves one stream, [S, D], up a layer. Both streams call it with the same `keys`."""

    def __init__(self, scope: Scope, config: ModelConfig) -> None:
        super().__init__(scope)
        self.attention = RelativeAttention(scope / "rel_attn", config)
        self.feed_forward = FeedForward(scope / "ff", config)

    def call(
        self, x: Tensor, keys: Keys, view: View, biases: Biases, seed: Tensor | None = None
    ) -> Tensor:
        x = self.attention(x, keys=keys, view=view, biases=biases, seed=seed)
        return self.feed_forward(x, seed=fork(seed, "feed-forward"))
