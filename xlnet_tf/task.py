"""What a task is. Training, evaluation, prediction and export know tasks by this interface only.

A task imports without Keras and TensorFlow: only `build_model`, `loss` and `predict` need them.
"""

from __future__ import annotations

import abc
import collections
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from xlnet_tf.checkpoints.folder import StoredTask
from xlnet_tf.config.task import TaskSettings
from xlnet_tf.data.json_fields import checked
from xlnet_tf.data.rows import Axes, Row
from xlnet_tf.errors import XLNetError
from xlnet_tf.metrics.confidence import CALIBRATION_ERROR, Choices
from xlnet_tf.text.tokenizer import XLNetTokenizer
from xlnet_tf.training.criterion import Criterion

if TYPE_CHECKING:
    import keras

    from xlnet_tf.model.backbone import XLNetBackbone
    from xlnet_tf.model.base import Tensor

Settings = TypeVar("Settings", bound=TaskSettings)
Example = TypeVar("Example")

Prediction = dict[str, Any]
"""A task's answer for one example, in plain Python values that JSON can hold."""

TOKEN_AXES = {"token_ids": "T", "segment_ids": "T", "padding_mask": "T"}


def text_inputs(batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Returns the features of a batch that are for the backbone."""
    return {name: batch[name] for name in TOKEN_AXES if name in batch}


class Encoded(NamedTuple):
    """An example as the model reads it."""

    rows: list[Row]
    """Usually one; a long passage has a row a window."""
    truncated: bool = False
    context: Any = None
    """Whatever else `decode` needs, such as offsets. It never reaches a device or a cache."""


class Task(abc.ABC, Generic[Settings, Example]):
    """A head, and the meaning of its inputs and outputs.

    A batch is a dict of rows' features, stacked and padded at the end with zeros along each axis.
    """

    kind: ClassVar[str]
    """This task's name in `task.json`."""
    settings_type: ClassVar[type[TaskSettings]]
    answers_list_classes: ClassVar[bool] = False
    """If so, an answer takes many times the memory of the outputs that it is decoded from."""
    input_fields: tuple[str, ...]
    """The columns or JSON keys of an input file for the `predict` command."""
    axes: Axes
    main_metric: str
    """The key of `score` by which checkpoints are compared."""
    best_score: ClassVar[float] = 1
    """Of `main_metric`."""
    classes: Sequence[str] = ()
    """Those that the loss can give weights to, as `labels_of` names them."""
    logit_names: Sequence[str] = ()
    """Of each logit, if they have names."""
    has_probabilities = False
    """If so, it has `choices`, and its settings are `ConfidenceSettings` too."""
    gives_logits = False
    """Makes answers hold their `logits`, even those that leave them out for their size."""

    def __init__(self, settings: Settings, tokenizer: XLNetTokenizer) -> None:
        self.settings = settings
        self.tokenizer = tokenizer
        self.notes: collections.Counter[str] = collections.Counter()
        """What `encode` mended or left out, counted by description, for the log."""
        self.learning: Mapping[str, Any] = {}
        """The values of its row's `learning_options`, which a run stores with the settings."""
        self.criterion = Criterion()

    @property
    def max_length(self) -> int:
        """The most tokens in a row for training or for an export."""
        return self.settings.max_seq_length

    @property
    def truncated_at(self) -> str:
        """The limit that a truncated example has met, for the log."""
        if self.max_length > self.settings.max_seq_length:
            return f"{self.max_length} tokens, by --max_segments"
        return f"max_seq_length {self.max_length}"

    @property
    def input_columns(self) -> list[Sequence[str]]:
        """The names that a table may have for the inputs: its training data's, or the fields'."""
        return [getattr(self.settings, "text_columns", self.input_fields), self.input_fields]

    def lower_is_better(self, metric: str) -> bool:
        return metric in ("eval_loss", CALIBRATION_ERROR)

    def stored(self) -> StoredTask:
        return StoredTask(self.kind, {**self.settings.to_dict(), **self.learning})

    def backbone_options(self) -> dict[str, Any]:
        """Returns the `BackboneOptions` that this task needs."""
        return {"clamp_len": self.settings.clamp_len, "query_stream": False}

    @abc.abstractmethod
    def build_model(self, backbone: XLNetBackbone) -> keras.Model:
        """Returns the backbone with this task's head, called as `model(inputs, seed=seed)`."""

    @abc.abstractmethod
    def example(self, value: Any) -> Example:
        """Makes an unlabelled example of a user's string, tuple, or dict of `input_fields`."""

    def texts_of(self, value: Any, names: Sequence[str] = ()) -> list[Any]:
        """Like `fields_of`, for fields that must all be strings."""
        named = zip(names or self.input_fields, self.fields_of(value, names), strict=True)
        return [checked(text, str, name) for name, text in named]

    def fields_of(self, value: Any, names: Sequence[str] = ()) -> list[Any]:
        """Returns the `input_fields`, or other `names`, of a dict, a tuple or a lone string."""
        names = names or self.input_fields
        if isinstance(value, Mapping):
            keys = next((k for k in (names, self.input_columns[0]) if value.keys() >= {*k}), names)
            values = [value.get(key) for key in keys]
        else:
            values = list(value) if isinstance(value, list | tuple) else [value]
        if len(values) != len(names) or any(part is None for part in values):
            raise XLNetError(f"Each input needs {' and '.join(names)}, not {value!r:.80}.")
        return values

    @staticmethod
    def labels_of(example: Any) -> Sequence[Any]:
        """Returns the class of each thing to learn in a labelled example, or its number."""
        return ()

    @staticmethod
    def group_of(example: Any) -> Hashable:
        """Returns what examples have in common that a dev set must not part."""
        return repr(example)

    @abc.abstractmethod
    def encode(self, example: Example, training: bool = False) -> Encoded:
        """Turns an example into rows. Only rows for training hold the labels."""

    def encode_taught(self, example: Example, logits: np.ndarray) -> Encoded:
        """Returns rows for training that also hold a teacher's `logits`. It may have no label."""
        raise NotImplementedError

    @abc.abstractmethod
    def loss(self, model: keras.Model, batch: Mapping[str, Tensor], seed: Tensor) -> tuple:
        """Returns the batch's summed loss and the number of its terms, as float32 scalars."""

    def predict(self, model: keras.Model, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Returns the model's outputs, each with a leading batch axis."""
        return {"logits": model(text_inputs(batch))}

    @abc.abstractmethod
    def decode(
        self, example: Example, encoded: Encoded, outputs: Sequence[Mapping[str, np.ndarray]]
    ) -> Prediction:
        """Turns `predict`'s outputs for an example's rows, still padded, into its answer.

        `encoded` comes without its rows.
        """

    @abc.abstractmethod
    def score(
        self, examples: Sequence[Example], predictions: Sequence[Prediction]
    ) -> dict[str, float]:
        """Returns the task's metrics, under the names that the original logged."""

    def choices(self, example: Example, prediction: Prediction) -> Choices:
        """Returns what was chosen and what was true, for a task that `has_probabilities`."""
        raise NotImplementedError

    def labels_in(self, prediction: Prediction) -> Sequence[str]:
        """Returns the labels that an answer names, of those that `score` lists."""
        return ()

    def uncertainty(self, confidence: float) -> dict[str, bool]:
        """Returns an answer's `uncertain`, or nothing without a `min_confidence`."""
        least = getattr(self.settings, "min_confidence", None)
        return {} if least is None else {"uncertain": bool(confidence < least)}

    def decision(self, prediction: Prediction) -> Any:
        """Returns what two models must share in order to agree: a prediction less its scores."""
        return int(np.argmax(prediction["logits"]))

    def texts_to_explain(self, example: Example) -> Sequence[str]:
        """Returns the texts of which `example` would make it again, if it can be explained.

        That needs an answer whose `logits` are a list of numbers, each for the whole input.
        """
        return ()

    def sample_input(self, texts: Sequence[str]) -> Mapping[str, object]:
        """Makes a valid input of a made-up text for each of `input_fields`, to check an export on.

        A task needs its own if a field is not any text. Some of the texts are empty, or long.
        """
        return dict(zip(self.input_fields, texts, strict=True))

    def pictures(
        self, examples: Sequence[Example], predictions: Sequence[Prediction]
    ) -> dict[str, np.ndarray]:
        """Returns uint8 images for TensorBoard, each [height, width, channels], by name."""
        return {}
