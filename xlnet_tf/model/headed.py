"""What all models that put a head on the backbone share: their base, and their inputs."""

import warnings
from collections.abc import Collection, Mapping
from typing import Any

import keras
import numpy as np
from keras import ops

from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.weights import BACKBONE_SCOPE, checkpoint_name, named_weights, restore
from xlnet_tf.errors import XLNetError
from xlnet_tf.model.adapting import FloatWeights
from xlnet_tf.model.backbone import XLNetBackbone
from xlnet_tf.model.base import ScopedLayer, Tensor
from xlnet_tf.model.inputs import BACKBONE_INPUTS, TEXT_INPUTS, check_has_tokens, tokens_shape

_IN_TRANSFORMERS = {
    "token_ids": "input_ids",
    "embeddings": "inputs_embeds",
    "segment_ids": "token_type_ids",
}
_READ = (*TEXT_INPUTS, "embeddings")
_TARGETS = ("label", "labels")


class HeadedModel(FloatWeights, keras.Model):
    """Takes the backbone's precision, and saves as a `.keras` file.

    Args:
        backbone: The model below the head. Heads name their weights from its `scope`.
        head_config: The subclass's other arguments, by name.
    """

    backbone_cls = XLNetBackbone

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

    def _restore_head(self, checkpoint: Checkpoint) -> None:
        weights = named_weights(self).items()
        restore({name: w for name, w in weights if not name.startswith(BACKBONE_SCOPE)}, checkpoint)


def head_inputs(inputs: Mapping[str, Tensor], own: Collection[str] = ()) -> dict[str, Tensor]:
    """Returns the text's inputs, given by our names or by transformers'.

    Another input is refused if leaving it out could change the result, as that of a mask would. A
    target, or one value for each row such as an id, is left out with a warning.

    Args:
        inputs: What the head was called with.
        own: Other names that this head knows.
    """
    named = inputs.items() if isinstance(inputs, Mapping) else ()
    given = {name: value for name, value in named if value is not None}
    for ours, theirs in _IN_TRANSFORMERS.items():
        if theirs in given and ours not in given:
            given[ours] = given.pop(theirs)
    check_has_tokens(given, "as `tokenizer(texts)` gives")
    text = {name: ops.convert_to_tensor(given[name]) for name in _READ if name in given}
    rank = len(tokens_shape(text))

    # With one more axis it would be the backbone's mask of queries by keys, which no head takes.
    if "attention_mask" in given and _rank(given["attention_mask"]) == rank:
        real = ops.cast(ops.convert_to_tensor(given.pop("attention_mask")), "bool")
        text["padding_mask"] = ops.logical_and(real, text.get("padding_mask", True))

    reads = f"It reads {', '.join(TEXT_INPUTS)}"
    for name in [name for name in given if name not in text and name not in own]:
        if name in BACKBONE_INPUTS or (name not in _TARGETS and _rank(given[name]) >= rank):
            raise XLNetError(
                f"The model cannot use the input {name}, of shape {list(np.shape(given[name]))}. "
                f"{reads}, with a value for each token. Rename it, or leave it out."
            )
        warnings.warn(f"The model ignores the input {name}. {reads}.", stacklevel=2)
    return text


def _rank(value: Tensor) -> int:
    return len(np.shape(value))


class ManyHeads:
    """Holds `models`, by name, and makes one layer of any that bear the same checkpoint name.

    So all that read a row's summary share it, and two sets of SQuAD questions share their head.
    """

    def __init__(self, models: Mapping[str, keras.Model]) -> None:
        self.models = models
        layers: dict[str, ScopedLayer] = {}
        for model in models.values():
            for attribute, layer in list(vars(model).items()):
                if isinstance(layer, ScopedLayer):
                    setattr(model, attribute, layers.setdefault(layer.name, layer))

    @property
    def weights(self) -> list[keras.Variable]:
        """Has the first of each name, since Keras still lists those of a replaced layer."""
        weights: dict[str, keras.Variable] = {}
        for model in self.models.values():
            for weight in model.weights:
                weights.setdefault(checkpoint_name(weight), weight)
        return list(weights.values())
