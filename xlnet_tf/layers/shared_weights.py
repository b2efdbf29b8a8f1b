"""The backbone's weights that belong to no single layer."""

from keras import ops

from xlnet_tf.config.model import ModelConfig
from xlnet_tf.layers.attention import Biases
from xlnet_tf.layers.base import Scope, ScopedLayer, Tensor


class Embeddings(ScopedLayer):
    """Where the two streams start: a token's vector, and one vector for every target."""

    def __init__(self, scope: Scope, config: ModelConfig, query_stream: bool) -> None:
        super().__init__(scope)
        self.table = self.weight("word_embedding/lookup_table", (config.n_token, config.d_model))
        self.mask = (
            self.weight("mask_emb/mask_emb", (1, 1, config.d_model)) if query_stream else None
        )

    def call(self, token_ids: Tensor) -> Tensor:
        """[...] to [..., D]."""
        return self.cast(ops.take(self.table, token_ids, axis=0))

    def targets(self, count: Tensor) -> Tensor:
        """Returns [count, D]."""
        return ops.broadcast_to(self.cast(self.mask)[0], (count, self.table.shape[1]))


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
        if self.segment is None or self.segment_keys is None:
            return Biases(self.content[share], self.position[share])
        return Biases(
            self.content[share], self.position[share], self.segment[share], self.segment_keys[index]
        )
