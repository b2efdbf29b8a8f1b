"""The head that gives every token a tag."""

from collections.abc import Mapping
from typing import Any

import keras
from keras import ops

from xlnet_tf.model.backbone import XLNetBackbone
from xlnet_tf.model.base import Tensor
from xlnet_tf.model.headed import HeadedModel, head_inputs
from xlnet_tf.model.layers import Dense


@keras.saving.register_keras_serializable("xlnet_tf")
class XLNetTagger(HeadedModel):
    """Maps `token_ids`, `segment_ids` and `padding_mask`, each [B, T], to float32 logits [B, T, C].

    Args:
        backbone: The model below the head.
        num_tags: C.
        head_scope: In a checkpoint, the last layer is `model/<head_scope>/logit`.
    """

    def __init__(
        self, backbone: XLNetBackbone, num_tags: int, head_scope: str = "tagging", **kwargs: Any
    ) -> None:
        super().__init__(backbone, {"num_tags": num_tags, "head_scope": head_scope}, **kwargs)
        scope = backbone.scope / f"model/{head_scope}/logit"
        self.logit = Dense(scope, backbone.config.d_model, num_tags)

    def call(
        self, inputs: Mapping[str, Tensor], training: bool | None = None, seed: Tensor | None = None
    ) -> Tensor:
        hidden = self.backbone(head_inputs(inputs), training=training, seed=seed)["hidden"]
        return ops.cast(self.logit(hidden), "float32")
