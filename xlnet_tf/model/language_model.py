"""The head that turns the query stream into a distribution over the vocabulary."""

from collections.abc import Mapping
from typing import Any

import keras
from keras import ops

from xlnet_tf import files
from xlnet_tf.checkpoints.locate import locate
from xlnet_tf.checkpoints.weights import OUTPUT_SCOPE
from xlnet_tf.model.backbone import XLNetBackbone
from xlnet_tf.model.base import Scope, ScopedLayer, Tensor
from xlnet_tf.model.headed import HeadedModel
from xlnet_tf.model.layers import with_bias


class _TiedOutput(ScopedLayer):
    """A dense layer that has only its bias: the matrix is the embedding table."""

    def __init__(self, scope: Scope, n_token: int) -> None:
        super().__init__(scope)
        self.bias = self.weight("bias", (n_token,), "zeros")

    def call(self, states: Tensor, table: Tensor) -> Tensor:
        n_token, width = table.shape
        flat = ops.reshape(self.cast(states), (-1, width))  # One matrix product is the quickest.
        scores = ops.cast(ops.matmul(flat, ops.transpose(self.cast(table))), "float32")
        return ops.reshape(with_bias(scores, self.bias), (*ops.shape(states)[:-1], n_token))


@keras.saving.register_keras_serializable("xlnet_tf")
class XLNetLanguageModel(HeadedModel):
    """Takes the backbone's inputs, and adds float32 `logits` [B, P, V] to its outputs.

    >>> model = XLNetLanguageModel.from_checkpoint("xlnet-base-cased")
    >>> model({"token_ids": ids, "target_positions": positions})["logits"]

    Args:
        backbone: The model below the head. It must have a query stream. The output bias starts
            at zero; `from_checkpoint` loads the trained one.
    """

    def __init__(self, backbone: XLNetBackbone, **kwargs: Any) -> None:
        super().__init__(backbone, {}, **kwargs)
        self.output_layer = _TiedOutput(backbone.scope / OUTPUT_SCOPE, backbone.config.n_token)

    @classmethod
    def from_checkpoint(
        cls, path: files.Path, model_config_path: files.Path | None = None, **options: Any
    ) -> "XLNetLanguageModel":
        """Loads a pretrained model with its output bias, by `XLNetBackbone`'s arguments."""
        checkpoint = locate(path)
        model = cls(XLNetBackbone.from_checkpoint(checkpoint.prefix, model_config_path, **options))
        model._restore_head(checkpoint)
        return model

    def call(
        self, inputs: Mapping[str, Tensor], training: bool | None = None, seed: Tensor | None = None
    ) -> dict[str, Tensor]:
        outputs = self.backbone(inputs, seed=self.backbone.dropout_seed(seed, training))
        return {**outputs, "logits": self.logits(outputs["query"])}

    def logits(self, query: Tensor) -> Tensor:
        """Equation (4), before its softmax: g [B, P, D] to [B, P, V]."""
        return self.output_layer(query, ops.convert_to_tensor(self.backbone.embeddings.table))
