"""The classifier, trained and run on raw strings."""

from collections.abc import Mapping
from typing import Any

import keras
import keras_nlp

from xlnet_tf import files
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.checkpoints.weights import named_weights, restore
from xlnet_tf.config.task import TaskSettings
from xlnet_tf.errors import XLNetError
from xlnet_tf.hub.backbone import XLNetBackbone
from xlnet_tf.hub.preprocessor import XLNetTextClassifierPreprocessor
from xlnet_tf.hub.tokenizer import XLNetTokenizer
from xlnet_tf.layers.base import Tensor
from xlnet_tf.models.classifier import XLNetClassifier

_HEAD_SETTINGS = ("head_scope", "summary_type", "use_summ_proj")


@keras.saving.register_keras_serializable("xlnet_tf.hub")
class XLNetTextClassifier(XLNetClassifier, keras_nlp.models.TextClassifier):
    """`xlnet_tf.XLNetClassifier` as a keras-nlp `TextClassifier`, compiled as those are.

    >>> classifier = XLNetTextClassifier.from_checkpoint("xlnet-base-cased", num_classes=2)
    >>> classifier.fit(["A fine film.", "A waste."], [1, 0])
    >>> classifier.save_to_preset("reviews")

    Args:
        backbone: An `xlnet_tf.hub.XLNetBackbone`.
        num_classes: The number of outputs.
        preprocessor: What `fit`, `evaluate` and `predict` apply first. Without it they take ids.
        activation: Applied to the logits, such as "softmax".
        **kwargs: The other arguments of `xlnet_tf.XLNetClassifier`.
    """

    backbone_cls = XLNetBackbone
    preprocessor_cls = XLNetTextClassifierPreprocessor

    def __init__(
        self,
        backbone: XLNetBackbone,
        num_classes: int,
        preprocessor: XLNetTextClassifierPreprocessor | None = None,
        activation: Any = None,
        compile: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(backbone, num_classes, compile=False, **kwargs)
        self.num_classes = num_classes
        self.preprocessor = preprocessor
        self.activation = keras.activations.get(activation)
        if compile:  # Only now, since the default loss depends on the activation.
            self.compile()

    @classmethod
    def from_checkpoint(
        cls, path: files.Path, num_classes: int | None = None, dtype: Any = None, **kwargs: Any
    ) -> "XLNetTextClassifier":
        """Loads a trained classifier; or, given `num_classes`, any model under a new head."""
        source = ModelSource.open(path)
        settings, is_trained = source.settings, num_classes is None
        if num_classes is None:
            if not source.task or source.task.kind != "classification":
                raise XLNetError(
                    f"{path} has no classifier's task.json. Give num_classes for a new head."
                )
            if settings.get("mem_len"):
                raise XLNetError(f"{path} reads long texts in segments. Use xlnet_tf.load for it.")
            num_classes = len(settings.get("labels", ())) or 1
            kwargs = {name: settings[name] for name in _HEAD_SETTINGS if name in settings} | kwargs
        if "preprocessor" not in kwargs:
            tokenizer = XLNetTokenizer.from_checkpoint(source.checkpoint.prefix)
            tokenizer.plain.check_fits(source.config.n_token)
            length = TaskSettings.from_dict(settings).max_seq_length
            kwargs["preprocessor"] = XLNetTextClassifierPreprocessor(tokenizer, length)
        options = source.backbone_options() | {"query_stream": False, "dtype": dtype}
        classifier = cls(XLNetBackbone(source.config, **options), num_classes, **kwargs)
        restore(named_weights(classifier if is_trained else classifier.backbone), source.checkpoint)
        return classifier

    def call(
        self, inputs: Mapping[str, Tensor], training: bool | None = None, seed: Tensor | None = None
    ) -> Tensor:
        return self.activation(super().call(inputs, training, seed))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "preprocessor": keras.saving.serialize_keras_object(self.preprocessor),
            "activation": keras.activations.serialize(self.activation),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        # keras-nlp's form, unlike ours, also takes the layers that `from_preset` was given.
        return keras_nlp.models.TextClassifier.from_config.__func__(cls, dict(config))
