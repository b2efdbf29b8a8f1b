"""The head that picks one of a question's options."""

from collections.abc import Mapping
from typing import Any

import keras
from keras import ops

from xlnet_tf.model.backbone import XLNetBackbone
from xlnet_tf.model.base import Tensor
from xlnet_tf.model.headed import HeadedModel, head_inputs
from xlnet_tf.model.inputs import tokens_shape
from xlnet_tf.model.layers import Dense
from xlnet_tf.model.masks import penalty
from xlnet_tf.model.summary import Summary, real_tokens


@keras.saving.register_keras_serializable("xlnet_tf")
class XLNetMultipleChoice(HeadedModel):
    """Maps `token_ids`, `segment_ids` and `padding_mask`, each [B, O, T], to float32 logits [B, O].

    Each of the O options is read by itself. One that is all padding gets no probability.

    Args:
        backbone: The model below the head.
        summary_type: How an option's row becomes one vector: last, first, mean or attn.
        use_summ_proj: Whether that vector passes through a tanh layer.
    """

    def __init__(
        self,
        backbone: XLNetBackbone,
        summary_type: str = "last",
        use_summ_proj: bool = True,
        **kwargs: Any,
    ) -> None:
        head_config = {"summary_type": summary_type, "use_summ_proj": use_summ_proj}
        super().__init__(backbone, head_config, **kwargs)
        self.pooling = Summary(backbone, summary_type, use_summ_proj)
        self.logit = Dense(backbone.scope / "logits/dense", backbone.config.d_model, 1)

    def call(
        self, inputs: Mapping[str, Tensor], training: bool | None = None, seed: Tensor | None = None
    ) -> Tensor:
        text = head_inputs(inputs)
        batch, options, length = tokens_shape(text)
        rows = {
            name: ops.reshape(x, (batch * options, length, *x.shape[3:]))
            for name, x in text.items()
        }
        vectors = self.pooling.of(self.backbone, rows, self.backbone.dropout_seed(seed, training))
        logits = ops.reshape(ops.cast(self.logit(vectors), "float32"), (batch, options))
        return logits + penalty(ops.any(real_tokens(text), 2))
