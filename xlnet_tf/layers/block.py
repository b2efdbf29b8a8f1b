"""One layer of the model: relative attention, then a feed-forward network."""

import functools

from keras import ops

from xlnet_tf.config.model import ModelConfig
from xlnet_tf.layers.attention import Biases, Keys, RelativeAttention
from xlnet_tf.layers.base import Dense, LayerNorm, Scope, ScopedLayer, Tensor
from xlnet_tf.layers.dropout import dropout
from xlnet_tf.layers.masks import View

_ACTIVATIONS = {
    "relu": ops.relu,
    "gelu": functools.partial(ops.gelu, approximate=True),
    "gelu_exact": functools.partial(ops.gelu, approximate=False),
}


class FeedForward(ScopedLayer):
    """Two dense layers with a residual connection and LayerNorm: [S, D] to [S, D]."""

    def __init__(self, scope: Scope, config: ModelConfig) -> None:
        super().__init__(scope)
        self.activation = _ACTIVATIONS[config.ff_activation]
        self.widen = Dense(scope / "layer_1", config.d_model, config.d_inner)
        self.narrow = Dense(scope / "layer_2", config.d_inner, config.d_model)
        self.norm = LayerNorm(scope / "LayerNorm", config.d_model)

    def call(self, x: Tensor, seed: Tensor | None = None) -> Tensor:
        rate = self.scope.options.dropout
        inner = dropout(self.activation(self.widen(x)), rate, seed, "inner")
        return self.norm(x + dropout(self.narrow(inner), rate, seed, "feed-forward output"))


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
        return self.feed_forward(x, seed=seed)
