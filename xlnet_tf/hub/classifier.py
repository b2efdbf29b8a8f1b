"""The classifier, trained and run on raw strings."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import keras_nlp
import numpy as np
import tensorflow as tf

from xlnet_tf import files
from xlnet_tf.errors import XLNetError, unknown
from xlnet_tf.hub.backbone import XLNetBackbone
from xlnet_tf.hub.batches import Table
from xlnet_tf.hub.preprocessor import XLNetTextClassifierPreprocessor
from xlnet_tf.hub.tokenizer import XLNetTokenizer
from xlnet_tf.model.base import Tensor
from xlnet_tf.tasks.classification.model import OF_OUTPUTS, XLNetClassifier, label_names


@keras.saving.register_keras_serializable("xlnet_tf.hub")
class XLNetTextClassifier(XLNetClassifier, keras_nlp.models.TextClassifier):
    """`xlnet_tf.XLNetClassifier` as a keras-nlp `TextClassifier`, compiled as those are.

    >>> classifier = XLNetTextClassifier.from_checkpoint("xlnet-base-cased", num_classes=2)
    >>> classifier.fit(["A fine film.", "A waste."], ["good", "bad"])
    >>> classifier.labels[classifier.predict(["Well worth seeing."]).argmax()]
    >>> xlnet_tf.save(classifier, "reviews")

    A target is one of `labels` as a string, or an integer, which is a position among the logits.

    Args:
        backbone: An `xlnet_tf.hub.XLNetBackbone`.
        num_classes: The number of outputs.
        preprocessor: What `fit`, `evaluate` and `predict` apply first. Without it they take ids.
        activation: Applied to the logits, such as "softmax".
        compile: Whether to compile with Adam at 5e-5, and a loss and a metric that suit the head.
        **kwargs: The other arguments of `xlnet_tf.XLNetClassifier`, such as `labels`.
    """

    backbone_cls = XLNetBackbone
    preprocessor_cls = XLNetTextClassifierPreprocessor
    _options = (*XLNetClassifier._options, "preprocessor", "activation", "compile")

    def __init__(
        self,
        backbone: XLNetBackbone,
        num_classes: int,
        preprocessor: XLNetTextClassifierPreprocessor | None = None,
        activation: str | Callable[[Tensor], Tensor] | None = None,
        compile: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(backbone, num_classes, compile=False, **kwargs)
        self.preprocessor = preprocessor
        self.activation = keras.activations.get(activation)
        if compile:  # Only now, since the default loss depends on the activation.
            self.compile()

    @classmethod
    def from_checkpoint(
        cls,
        path: files.Path,
        num_classes: int | None = None,
        dtype: str | keras.DTypePolicy | None = None,
        **options: object,
    ) -> "XLNetTextClassifier":
        """Loads a trained classifier with its head, or any model under a new head.

        >>> XLNetTextClassifier.from_checkpoint("xlnet-base-cased", labels=["bad", "good"])

        The arguments are those of `xlnet_tf.XLNetClassifier.from_checkpoint`. Unless a
        `preprocessor` is given, it has the model's vocabulary, casing and `max_seq_length`.
        It gives logits unless an `activation` is given.
        """
        classifier = super().from_checkpoint(path, num_classes, dtype, **options)
        if "preprocessor" not in options:
            tokenizer = XLNetTokenizer.from_checkpoint(path)
            tokenizer.plain.check_fits(classifier.backbone.config.n_token)
            classifier.preprocessor = cls.preprocessor_cls(tokenizer, classifier.max_seq_length)
        return classifier

    @property
    def max_seq_length(self) -> int:
        """The preprocessor's `sequence_length`, if there is one."""
        return getattr(self.preprocessor, "sequence_length", self._max_seq_length)

    @max_seq_length.setter
    def max_seq_length(self, length: int) -> None:
        self._max_seq_length = length
        if self.preprocessor is not None:
            self.preprocessor.sequence_length = length

    def call(
        self, inputs: Mapping[str, Tensor], training: bool | None = None, seed: Tensor | None = None
    ) -> Tensor:
        return self.activation(super().call(inputs, training, seed))

    def compile(
        self,
        optimizer: str | keras.Optimizer = "auto",
        loss: str | keras.Loss = "auto",
        *,
        metrics: str | Sequence[str | keras.Metric] = "auto",
        **kwargs: object,
    ) -> None:
        """keras-nlp's `compile`, whose "auto" here also suits several labels, or a number."""
        own_loss, own_metrics = loss, metrics
        is_sigmoid = self.activation is keras.activations.sigmoid
        config = self.get_config()
        if is_sigmoid or config["multi_label"]:
            own_loss = keras.losses.BinaryCrossentropy(from_logits=not is_sigmoid)
            own_metrics = [keras.metrics.BinaryAccuracy(threshold=0.5 if is_sigmoid else 0)]
        elif self.num_classes == 1 or self.target_std or config.get("is_regression"):
            own_loss, own_metrics = "mean_squared_error", ["mean_absolute_error"]
        loss = own_loss if loss == "auto" else loss
        metrics = own_metrics if metrics == "auto" else metrics
        super().compile(optimizer, loss, metrics=metrics, **kwargs)

    def fit(
        self,
        x: Tensor = None,
        y: Tensor = None,
        batch_size: int | None = None,
        sample_weight: Tensor = None,
        validation_data: Tensor = None,
        validation_split: float | None = None,
        **kwargs: Any,
    ) -> keras.callbacks.History:
        """Keras's `fit`, on texts. Without `labels`, the sorted strings of `y` become them.

        Texts in memory are shuffled in each epoch unless `shuffle=False`, and a dataset is not.
        `validation_split` holds out the last rows of each class.
        """
        self._name_classes(y)
        self._check_labels(y)
        if in_memory := isinstance(validation_data, tuple | list):
            self._check_labels(keras.utils.unpack_x_y_sample_weight(validation_data)[1])
        if y is None or isinstance(x, tf.data.Dataset):
            arguments = x, y, batch_size, sample_weight, validation_data, validation_split
            return super().fit(*arguments, **kwargs)

        table = Table(x, y, sample_weight)
        rows, validation_size = table.rows, kwargs.pop("validation_batch_size", None) or batch_size
        if in_memory:
            held_out = Table(*validation_data)
            validation_data = held_out.batches(held_out.rows, validation_size)
        elif validation_data is None and validation_split:
            rows, held_out_rows = table.split(validation_split)
            validation_data = table.batches(held_out_rows, validation_size)
        batches = table.batches(rows, batch_size, kwargs.pop("shuffle", True))
        return super().fit(batches, validation_data=validation_data, shuffle=False, **kwargs)

    def evaluate(
        self, x: Tensor = None, y: Tensor = None, *args: object, **kwargs: object
    ) -> float | list[float] | dict[str, float]:
        """Keras's `evaluate`, on texts, with `labels` or their positions as `y`."""
        self._check_labels(y)
        return super().evaluate(x, y, *args, **kwargs)

    @tf.autograph.experimental.do_not_convert  # Which would turn our errors into its own.
    def preprocess_samples(
        self, x: Tensor, y: Tensor = None, sample_weight: Tensor = None
    ) -> Tensor:
        """Applies the preprocessor to a batch, and turns labels into their positions."""
        if (tf.is_tensor(y) and y.dtype == tf.string) or _names_in(y):
            y = self._positions(tf.convert_to_tensor(y))
        elif y is not None and tuple(np.shape(y)[1:]) in ((), (1,)) and self.num_classes > 1:
            self._check_positions_are_no_labels()
        return super().preprocess_samples(x, y, sample_weight)

    def export(self, filepath: files.Path, *args: Any, **kwargs: Any) -> None:
        """As `xlnet_tf.XLNetClassifier.export`. The export takes the preprocessor's outputs."""
        # Keras would add the idle tokenizer, and loading would then need TensorFlow Text's ops.
        layers = {"backbone": self.backbone, "preprocessor": None}
        bare = self.from_config(self.get_config() | layers | {"activation": self.activation})
        bare.pooling.set_weights(self.pooling.get_weights())
        bare.logit.set_weights(self.logit.get_weights())
        XLNetClassifier.export(bare, filepath, *args, **kwargs)

    def get_config(self) -> dict[str, object]:
        return super().get_config() | {
            "preprocessor": keras.saving.serialize_keras_object(self.preprocessor),
            "activation": keras.activations.serialize(self.activation),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "XLNetTextClassifier":
        outputs = len(label_names(config.get("labels"))) or len(config.get("target_std", ()))
        if outputs not in (0, config["num_classes"]):  # `from_preset` was asked for a new head.
            config = {name: value for name, value in config.items() if name not in OF_OUTPUTS}
        # keras-nlp's form, unlike ours, also takes the layers that `from_preset` was given.
        return keras_nlp.models.TextClassifier.from_config.__func__(cls, config)

    def _name_classes(self, y: Tensor) -> None:
        if not self.labels and (names := _names_in(y)):
            if len(names) != self.num_classes:
                raise XLNetError(
                    f"y has {len(names)} different labels, and the head has {self.num_classes} "
                    "classes. Make the classifier with labels=[...], naming them all."
                )
            self.labels = tuple(names)

    def _check_labels(self, y: Tensor) -> None:
        """Refuses a target now, where `tf.data` would stop only on reaching it, or never."""
        names = _names_in(y)
        for name in names:
            if self.labels and name not in self.labels:
                raise unknown("label", name, self.labels)
        loss = getattr(self, "loss", None)
        if y is None or names or not isinstance(loss, keras.losses.SparseCategoricalCrossentropy):
            return
        allowed = {*range(self.num_classes), loss.get_config()["ignore_class"]}
        for target in set(np.ravel(y).tolist()) - allowed:  # The loss would round a fraction down.
            raise XLNetError(
                f"The target {target} is not a class from 0 to {self.num_classes - 1}. Give a "
                "label as a string; to predict a number, make the classifier with num_classes=1."
            )

    def _check_positions_are_no_labels(self) -> None:
        """With the labels 1, 2 and 3, the target 1 could be the first class or the second."""
        positions = {"False": 0, "True": 1} | {str(n): n for n in range(self.num_classes)}
        for position, name in enumerate(label_names(self.labels)):
            if positions.get(name, position) != position:
                raise XLNetError(
                    f"A target of {name} could mean the label {name!r}, or the class at that "
                    f"position. Give the targets as strings, such as {name!r}."
                )

    def _positions(self, names: tf.Tensor) -> tf.Tensor:
        if not self.labels:
            raise XLNetError("The classes have no names. Make the classifier with labels=[...].")
        with tf.device("CPU:0"):
            matches = names[..., None] == tf.constant(label_names(self.labels))
            strangers = tf.boolean_mask(names, ~tf.reduce_any(matches, -1))
            tf.debugging.Assert(tf.size(strangers) == 0, ["Not among the labels:", strangers])
            return tf.argmax(matches, -1, tf.int32)


def _names_in(y: Tensor) -> list[str]:
    """Returns the different strings of targets that are in memory, sorted; none for numbers."""
    if y is None or tf.is_symbolic_tensor(y) or np.asarray(y).dtype.kind not in "OSTU":
        return []
    values = np.asarray(y, object).ravel()
    others = [value for value in values if not isinstance(value, str | bytes)]
    if 0 < len(others) < len(values):
        raise XLNetError(f"y mixes labels with {others[0]!r:.60}. Give every text a label.")
    return [] if others else sorted({tf.compat.as_str(value) for value in values})
