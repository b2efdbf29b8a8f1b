"""The backbone, with keras-nlp's presets."""

from collections.abc import Sequence

import keras
import keras_nlp

from xlnet_tf.model import backbone
from xlnet_tf.model.adapting import LORA_ATTENTION
from xlnet_tf.model.layers import Matrix


@keras.saving.register_keras_serializable("xlnet_tf.hub")
class XLNetBackbone(backbone.XLNetBackbone, keras_nlp.models.Backbone):
    """`xlnet_tf.XLNetBackbone`, with its inputs, outputs and options, as a keras-nlp `Backbone`.

    >>> XLNetBackbone.from_checkpoint("xlnet-base-cased").save_to_preset("base")
    >>> backbone = keras_nlp.models.Backbone.from_preset("base", mem_len=128)
    >>> backbone({"token_ids": ids})["hidden"]  # [B, T, D]

    Args:
        config: The model's shape.
        **options: As for `xlnet_tf.XLNetBackbone`, whose help lists the inputs and outputs.
    """

    def get_config(self) -> dict[str, object]:
        # The preset loader reads a whole policy here, not its name.
        return super().get_config() | {"dtype": keras.dtype_policies.serialize(self.dtype_policy)}

    def default_lora_layer_names(self) -> list[str]:
        return list(LORA_ATTENTION)

    def _add_adapters(self, rank: int, matrices: Sequence[Matrix]) -> None:
        # By way of keras-nlp, so that its `save_lora_weights` and `load_lora_weights` find them.
        keras_nlp.models.Backbone.enable_lora(self, rank, [matrix.name for matrix in matrices])
