"""What an export computes. Signatures, checks and warm-up know models by this interface only."""

import abc
import types
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import keras
import tensorflow as tf

from xlnet_tf.config.export import ExportOptions
from xlnet_tf.data.rows import Axes, Row
from xlnet_tf.inference.predictor import Predictor
from xlnet_tf.serving.request import Sample, sample_texts
from xlnet_tf.tasks.task import Prediction, Task
from xlnet_tf.text.tokenizer import XLNetTokenizer

if TYPE_CHECKING:  # An export of ids alone is made without tensorflow-text.
    from xlnet_tf.text.graph import GraphTokenizer

TaskT = TypeVar("TaskT", bound=Task)
Tensors = dict[str, tf.Tensor]
Forward = Callable[[Tensors], Tensors]

STRINGS = tf.TensorSpec([None], tf.string)


class Endpoint(abc.ABC):
    """A model, with the way from strings to its inputs and from its outputs to answers."""

    model: keras.Model
    tokenizer: XLNetTokenizer
    max_length: int
    axes: Axes
    inputs: Mapping[str, tf.TensorSpec]
    """The strings of a request."""
    state: Mapping[str, tf.TensorSpec] = types.MappingProxyType({})
    """Outputs of `forward` that a later request may send back."""

    @abc.abstractmethod
    def forward(self, batch: Tensors) -> Tensors:
        """Runs the model on a batch of `rows`, and on any `state` that is in the batch."""

    @abc.abstractmethod
    def answer(self, inputs: Tensors, tokenizer: "GraphTokenizer", forward: Forward) -> Tensors:
        """Returns dense outputs with a row an example, `truncated` among them."""

    @abc.abstractmethod
    def rows(self, sample: Sample) -> list[Row]:
        """Returns what Python gives the model for one example."""

    @abc.abstractmethod
    def expected(self, samples: Sequence[Sample]) -> list[dict[str, Any]]:
        """Returns what Python answers, as rows of `answer`'s outputs without their padding."""

    def samples(self) -> list[Sample]:
        """Returns made-up examples. The first is plain, and only the last is long."""
        columns = [sample_texts(offset, self.max_length) for offset in range(len(self.inputs))]
        return [dict(zip(self.inputs, row, strict=True)) for row in zip(*columns, strict=True)]


class TaskEndpoint(Endpoint, Generic[TaskT]):
    """A task's endpoint has to write `answer`, and `as_outputs` unless it is `predict`'s own."""

    def __init__(self, predictor: Predictor, options: ExportOptions) -> None:
        self.task: TaskT = predictor.task  # type: ignore[assignment]
        self.options = options
        self.model, self.tokenizer, self.axes = predictor.model, self.task.tokenizer, self.task.axes
        self.max_length = self.task.max_length
        self.inputs = dict.fromkeys(self.task.input_fields, STRINGS)
        self._predictor = predictor

    def forward(self, batch: Tensors) -> Tensors:
        return self.task.predict(self.model, batch)

    def rows(self, sample: Sample) -> list[Row]:
        return self.task.encode(self.task.example(sample)).rows

    def expected(self, samples: Sequence[Sample]) -> list[dict[str, Any]]:
        return [
            self.as_outputs(prediction) | {"truncated": prediction["truncated"]}
            if self._is_within_limits(self.rows(sample))
            else {"truncated": True}  # `predict` has no such limits, so it may answer otherwise.
            for sample, prediction in zip(samples, self._predictor.predict(samples), strict=True)
        ]

    def as_outputs(self, prediction: Prediction) -> dict[str, Any]:
        """Returns a result of `predict` under the names of `answer`'s outputs."""
        return {name: value for name, value in prediction.items() if name != "score"}

    def _is_within_limits(self, rows: Sequence[Row]) -> bool:
        longest = max(row["token_ids"].shape[-1] for row in rows)
        return len(rows) <= self.options.max_windows and longest <= self.max_length
