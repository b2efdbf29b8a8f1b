"""The head for classes and for regression."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
from keras import ops

from xlnet_tf.errors import XLNetError
from xlnet_tf.layers.base import Dense, Tensor
from xlnet_tf.models.backbone import XLNetBackbone
from xlnet_tf.models.headed import HeadedModel
from xlnet_tf.models.inputs import text_inputs
from xlnet_tf.models.summary import Summary


@keras.saving.register_keras_serializable("xlnet_tf")
class XLNetClassifier(HeadedModel):
    """Maps `token_ids`, `segment_ids` and `padding_mask`, each [B, T], to float32 logits [B, C].

    >>> model = XLNetClassifier(XLNetBackbone.from_checkpoint(path, query_stream=False), 2)
    >>> model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    >>> model.fit(inputs, labels)

    Args:
        backbone: The model below the head.
        num_classes: C; 1 for regression.
        head_scope: In a checkpoint, the last layer is `model/<head_scope>/logit`.
        summary_type: How a row becomes one vector: last, first, mean or attn.
        use_summ_proj: Whether that vector passes through a tanh layer.
    """

    def __init__(
        self,
        backbone: XLNetBackbone,
        num_classes: int,
        head_scope: str = "classification",
        summary_type: str = "last",
        use_summ_proj: bool = True,
        **kwargs: Any,
    ) -> None:
        if not isinstance(num_classes, int | np.integer) or num_classes < 1:
            raise XLNetError(f"num_classes must be at least 1, not {num_classes!r}.")
        head_config = {
            "num_classes": num_classes,
            "head_scope": head_scope,
            "summary_type": summary_type,
            "use_summ_proj": use_summ_proj,
        }
        super().__init__(backbone, head_config, **kwargs)
        self.pooling = Summary(backbone, summary_type, use_summ_proj)
        scope = backbone.scope / f"model/{head_scope}/logit"
        self.logit = Dense(scope, backbone.config.d_model, num_classes)

    def call(
        self, inputs: Mapping[str, Tensor], training: bool | None = None, seed: Tensor | None = None
    ) -> Tensor:
        seed = self.backbone.dropout_seed(seed, training)
        vectors = self.pooling.of(self.backbone, text_inputs(inputs), seed)
        return ops.cast(self.logit(vectors), "float32")
