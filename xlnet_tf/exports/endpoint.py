"""What an export computes. Signatures, checks and warm-up know models by this interface only."""

import abc
import dataclasses
import logging
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import keras
import tensorflow as tf

from xlnet_tf.data.rows import Axes, Row
from xlnet_tf.exports.limits import BYTES_A_TOKEN, LEAST_BYTES_READ, MOST_TOKENS, Limits
from xlnet_tf.exports.options import ExportOptions
from xlnet_tf.exports.pieces import in_pieces
from xlnet_tf.exports.refusals import after, require, require_between
from xlnet_tf.exports.request import Arrays, Sample, sample_texts
from xlnet_tf.inference.keras_predictor import KerasPredictor
from xlnet_tf.model.backbone import XLNetBackbone
from xlnet_tf.task import Prediction, Task
from xlnet_tf.text.tokenizer import XLNetTokenizer

if TYPE_CHECKING:  # An export of ids alone is made without tensorflow-text.
    from xlnet_tf.text.graph import GraphTokenizer

_log = logging.getLogger(__name__)

TaskT = TypeVar("TaskT", bound=Task)
Tensors = dict[str, tf.Tensor]
Specs = Mapping[str, tf.TensorSpec]
Forward = Callable[[Tensors], Tensors]
Encode = Callable[[tf.Tensor], tf.RaggedTensor]

STRINGS = tf.TensorSpec([None], tf.string)
PREDICT = tf.saved_model.PREDICT_METHOD_NAME

_NONE: Mapping[str, Any] = types.MappingProxyType({})
_VALUES_A_PIECE = 1 << 23
"""In the model's largest tensors: 32 MiB, of which a few are alive at a time."""
_BYTES_A_PIECE = 256 << 10
"""Of text. Cleaning and tokenizing hold about 200 bytes for each."""
_STRINGS_A_PIECE = 128


class Variant:
    """A further signature with an endpoint's own answer, but other inputs or other outputs."""

    method: str = PREDICT
    """The server's API that it is for. The others than Predict take serialized examples."""
    more_inputs: Specs = _NONE
    fits_ids = False
    """Whether `outputs` can be made of `forward`'s, for an export of ids alone."""

    def usual_inputs(self, inputs: Tensors) -> Tensors:
        """Returns the endpoint's inputs, for this signature's."""
        return inputs

    def request(self, usual: Arrays) -> Arrays:
        """The other way round, for the export's check."""
        return usual

    def outputs(self, usual: Tensors) -> Tensors:
        """Returns this signature's outputs, for the endpoint's."""
        return usual

    def of(self, function: Forward) -> Forward:
        return lambda inputs: self.outputs(function(inputs))


class Endpoint(abc.ABC):
    """A model, with the way from strings to its inputs and from its outputs to answers.

    Its abstract methods see a few rows at a time. `read` and `run` put those pieces together.
    """

    model: keras.Model
    """Holds every weight of the export."""
    backbone: XLNetBackbone
    tokenizer: XLNetTokenizer
    options: ExportOptions
    max_length: int
    axes: Axes
    inputs: Specs
    """The strings of a request."""
    settings: Mapping[str, Any]
    kind: str | None = None
    labels: Sequence[str] = ()
    """In the order of the logits."""
    state: Specs = _NONE
    """Outputs of `forward` that a later request may send back."""
    mem_len = 0
    least_length = 1
    """Of a row of ids."""
    fills: Mapping[str, Any] = _NONE
    """What pads an output, where that is neither zeros nor empty strings."""
    variants: Mapping[str, Variant] = _NONE
    companions: Mapping[str, "Endpoint"] = _NONE
    """Other endpoints on the same weights. Each is one signature, for text."""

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

    @property
    def tokens_read(self) -> int:
        """The most tokens of a text that can have a part in its answer."""
        return self.max_length

    @property
    def most_values_a_row(self) -> int:
        """About how large one row's answer can be, in any signature."""
        return 3 * len(self.labels) + 2

    def widest(self, output: str) -> int:
        """Returns the greatest size of an output's axis that depends on the request."""
        return self.max_length

    @property
    def limits(self) -> Limits:
        limits = Limits(
            tokens=max(self.max_length, MOST_TOKENS),
            memory=max(self.mem_len, MOST_TOKENS),
            bytes_read=max(BYTES_A_TOKEN * self.tokens_read, LEAST_BYTES_READ),
        )
        if not self.options.fixed_widths:
            return limits
        rows = limits.rows_that_fit(self.most_values_a_row)
        return dataclasses.replace(limits, tokens=self.max_length, rows=rows)

    def checks(self, inputs: Tensors) -> Iterator[tf.Operation]:
        """Yields the refusals of this endpoint's own, for any signature's `inputs`."""
        yield from ()

    def encode_start(self, text: tf.Tensor, encode: Encode) -> tf.RaggedTensor:
        """Returns the ids of strings [B]: all of them, or else more than a row can hold."""
        most = self.limits.bytes_read
        ids = encode(tf.strings.substr(text, 0, most))
        check = require_enough(
            ids, tf.strings.length(text) > most, self.max_length, f"first {most}"
        )
        return ids.with_values(after([check], ids.values))

    def whole(self, text: tf.Tensor) -> tf.Tensor:
        """Returns strings [B] that will be read to their ends, and refuses any that is too long."""
        most = self.limits.bytes_read
        rule = f"a text that is read whole may have at most {most} bytes"
        return after([require_between(tf.strings.length(text), 0, most, rule)], text)

    def read(self, answer: Forward, inputs: Tensors) -> Tensors:
        """Returns `answer(inputs)` for any number of rows, with a bounded text at a time."""

        def share(text: tf.Tensor) -> tf.Tensor:
            num_bytes = tf.cast(tf.strings.length(text), tf.float32)
            return _by_row(tf.reduce_sum, num_bytes / _BYTES_A_PIECE + 1 / _STRINGS_A_PIECE)

        shares = tf.add_n([share(inputs[name]) for name in self.inputs])
        return in_pieces(answer, inputs, shares, self.limits.answer_values, self.fills)

    def run(self, forward: Forward, batch: Tensors) -> Tensors:
        """Returns `forward(batch)` for any number of rows, with tensors of a bounded size."""
        share = self.working_values(batch) / _VALUES_A_PIECE
        shares = tf.fill(tf.shape(batch["token_ids"])[:1], share)
        return in_pieces(forward, batch, shares, self.limits.answer_values, self.fills)

    def working_values(self, batch: Tensors) -> tf.Tensor:
        """Returns the size, for one row, of the largest tensors that `forward` makes."""
        config, tokens = self.backbone.config, tf.shape(batch["token_ids"])[-1]
        keys = tokens + (tf.shape(batch["memory"])[2] if "memory" in batch else self.mem_len)
        tokens, keys = tf.cast(tokens, tf.float32), tf.cast(keys, tf.float32)
        in_a_layer = tokens * (config.n_head * (keys + tokens) + config.d_inner)
        remembered = config.n_layer * config.d_model * (keys + self.mem_len)
        return in_a_layer + remembered if self.mem_len else in_a_layer


class TaskEndpoint(Endpoint, Generic[TaskT]):
    """A task's endpoint has to write `answer`, and `as_outputs` unless it is `predict`'s own."""

    def __init__(self, predictor: KerasPredictor, options: ExportOptions) -> None:
        self.task: TaskT = predictor.task  # type: ignore[assignment]
        self.options = options
        self.model, self.tokenizer, self.axes = predictor.model, self.task.tokenizer, self.task.axes
        self.max_length = self.task.max_length
        self.inputs = dict.fromkeys(self.task.input_fields, STRINGS)
        self.backbone = self.model.backbone
        self.mem_len = self.backbone.options.mem_len
        self.kind, self.settings = self.task.kind, self.task.settings.to_dict()
        self.labels = self.settings.get("labels", ())
        self._predictor = predictor
        if options.ids_only and getattr(self.task.settings, "minds_confidence", False):
            _log.warning(
                "With --ids_only an export gives plain logits. Its clients find the temperature "
                "and the min_confidence to apply in assets.extra/export.json."
            )

    @property
    def tokens_read(self) -> int:
        """Enough for any task. One that reads less may say so, to be quicker with huge texts."""
        return self.max_length * self.options.max_windows

    def forward(self, batch: Tensors) -> Tensors:
        return self.task.predict(self.model, batch)

    def rows(self, sample: Sample) -> list[Row]:
        return self.task.encode(self.task.example(sample)).rows

    def samples(self) -> list[Sample]:
        return [self._within_limits(sample) for sample in super().samples()]

    def expected(self, samples: Sequence[Sample]) -> list[dict[str, Any]]:
        return [
            self.as_outputs(prediction) | {"truncated": prediction["truncated"]}
            for prediction in self._predictor.predict(samples)
        ]

    def as_outputs(self, prediction: Prediction) -> dict[str, Any]:
        """Returns a result of `predict` under the names of `answer`'s outputs."""
        return {name: value for name, value in prediction.items() if name != "score"}

    def uncertainty(self, confidence: tf.Tensor) -> Tensors:
        """`Task.uncertainty`, for [B]."""
        least = self.settings["min_confidence"]
        return {} if least is None else {"uncertain": confidence < least}

    def takes(self, sample: Sample) -> bool:
        """Whether a made-up text is within what `answer` reads, if that refuses longer ones."""
        return True

    def _within_limits(self, sample: Sample) -> Sample:
        while not self.takes(sample):
            sample = {name: text[: len(text) // 2] for name, text in sample.items()}
        return sample


def require_enough(ids: tf.RaggedTensor, is_cut: tf.Tensor, room: int, part: str) -> tf.Operation:
    """Refuses a string whose ids would not fill their `room`, because its bytes were cut."""
    is_enough = tf.reduce_all(~is_cut | (ids.row_lengths() > room))
    rule = f"a string is too long: its {part} bytes must give over {room} tokens, or be all of it"
    return require(is_enough, rule)


def _by_row(reduce: Callable[..., tf.Tensor], values: tf.Tensor) -> tf.Tensor:
    """[B, ...] to [B]."""
    return reduce(values, list(range(1, values.shape.rank)))
