"""The base of every model that puts a head on the backbone."""

from collections.abc import Mapping
from typing import Any

import keras

from xlnet_tf.errors import XLNetError
from xlnet_tf.models.backbone import XLNetBackbone


class HeadedModel(keras.Model):
    """Takes the backbone's precision, and saves as a `.keras` file.

    Args:
        backbone: The model below the head. Heads name their weights from its `scope`.
        head_config: The subclass's other arguments, by name.
    """

    def __init__(self, backbone: XLNetBackbone, head_config: Mapping[str, Any], **kwargs: Any):
        if not isinstance(backbone, XLNetBackbone):
            raise XLNetError(f"A head needs an XLNetBackbone, not {backbone!r:.80}.")
        super().__init__(dtype=backbone.dtype_policy, autocast=False, **kwargs)
        self.backbone = backbone
        self._head_config = dict(head_config)
        self.built = True

    def get_config(self) -> dict[str, Any]:
        backbone = keras.saving.serialize_keras_object(self.backbone)
        return {"backbone": backbone, **self._head_config, "name": self.name}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "HeadedModel":
        backbone = keras.saving.deserialize_keras_object(config["backbone"])
        return cls(**config | {"backbone": backbone})
