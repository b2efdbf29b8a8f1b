"""What an export computes. Every format, and every check, knows a model by this interface only."""

import abc
import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar, cast

import keras
import numpy as np
import tensorflow as tf

from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.data.rows import Axes, Batch
from xlnet_tf.devices.options import DeviceOptions
from xlnet_tf.devices.replicas import Replicas
from xlnet_tf.errors import XLNetError
from xlnet_tf.exports.chunks import in_chunks
from xlnet_tf.exports.limits import Limits, Tensors, after, require, require_enough
from xlnet_tf.exports.options import ExportOptions
from xlnet_tf.exports.sample_texts import ordinary_texts, sample_texts
from xlnet_tf.inference.loading import trained_model
from xlnet_tf.inference.runner import KerasPredictor
from xlnet_tf.task import Encoded, Prediction, Task
from xlnet_tf.text.graph_packing import pack_to_fit
from xlnet_tf.text.packing import fitted_row
from xlnet_tf.text.tokenizer import XLNetTokenizer

if TYPE_CHECKING:  # An export of ids alone is made without tensorflow-text.
    from xlnet_tf.text.graph import GraphTokenizer

TaskT = TypeVar("TaskT", bound=Task)
Forward = Callable[[Tensors], Tensors]
Sample = Mapping[str, object]
"""A made-up input, by field."""

STRINGS = tf.TensorSpec([None], tf.string)
PREDICT = tf.saved_model.PREDICT_METHOD_NAME

_BATCH_SIZE = 8
_MOST_KEPT_KEYS = 128
"""Their projected positions add 2% to the size of a SavedModel of Base."""
_VALUES_A_CHUNK = 1 << 23
"""In the model's largest tensors: 32 MiB, of which a few are alive at a time."""
_BYTES_A_CHUNK = 256 << 10
"""Of text. Cleaning and tokenizing hold about 200 bytes for each."""
_STRINGS_A_CHUNK = 128


@dataclasses.dataclass(frozen=True)
class Variant:
    """A further signature with an endpoint's own answer, but other inputs or other outputs."""

    outputs: Forward = dict
    """Makes this signature's outputs of the endpoint's."""
    inputs: Forward = dict
    """Makes the endpoint's inputs of this signature's."""
    more_inputs: Mapping[str, Callable[[Batch], np.ndarray]] = dataclasses.field(
        default_factory=dict
    )
    """Further int32 inputs [B], each with what makes its values for the export's check."""
    method: str = PREDICT
    """The server's API that it is for. The others than Predict take serialized examples."""
    fits_ids: bool = False
    """Whether `outputs` can be made of `forward`'s, for an export of ids alone."""

    def of(self, function: Forward) -> Forward:
        return lambda inputs: self.outputs(function(inputs))


class Endpoint(abc.ABC):
    """A model on the CPU and in float32, and the way from text to its rows.

    Every format holds `predict`. A SavedModel that has `inputs` also holds `answer`. Those methods
    see a few rows at a time, and `run` and `read` put such chunks together.
    """

    task: Task | None = None
    fields: Sequence[str] = ("text",)
    """Those of a `Sample`."""
    labels: Sequence[str] = ()
    """In the order of the logits."""
    mem_len = 0
    output_scale = 1.0
    """The size of a unit of the outputs, by which the checks' tolerances grow."""
    least_length = 1
    """Of a row of ids."""

    def __init__(
        self,
        source: ModelSource,
        options: ExportOptions,
        tokenizer: XLNetTokenizer,
        max_length: int,
        axes: Axes,
        settings: Mapping[str, object],
    ) -> None:
        self.source, self.options, self.tokenizer = source, options, tokenizer
        self.max_length, self.axes, self.settings = max_length, axes, settings
        one_cpu = tf.distribute.OneDeviceStrategy("/CPU:0")
        self.replicas = Replicas(one_cpu, "CPU", DeviceOptions(use_xla=False))
        self.state: dict[str, tf.TensorSpec] = {}
        """Outputs of `forward` that a later request may send back."""
        self.fills: dict[str, float] = {}
        """What pads an output, where that is neither zeros nor empty strings."""
        self.companions: dict[str, Endpoint] = {}
        """Other endpoints on the same weights. Each is one signature, for text."""

    # For every format.

    @abc.abstractmethod
    def build(self, **options: object) -> keras.Model:
        """Returns a new copy of the model, with its weights. `options` are the backbone's."""

    @abc.abstractmethod
    def predict(self, model: keras.Model, batch: Tensors) -> Tensors:
        """Returns the outputs of a model from `build`, for a batch of encoded rows."""

    @abc.abstractmethod
    def encode(self, sample: Sample) -> Encoded:
        """Returns what Python gives the model for one input."""

    def sample(self, texts: Sequence[str]) -> Sample:
        """Makes an input of a text for each of the `fields`."""
        return dict(zip(self.fields, texts, strict=True))

    def samples(self) -> list[Sample]:
        """Returns inputs to check an export on. The first is plain, and only the last is long."""
        columns = [sample_texts(offset, self.max_length) for offset in range(len(self.fields))]
        return [self._within_limits(texts) for texts in zip(*columns, strict=True)]

    def ordinary_samples(self) -> list[Sample]:
        """Returns a few dozen inputs like those of everyday use, to measure int8 on."""
        columns = [ordinary_texts(offset, self.tokenizer) for offset in range(len(self.fields))]
        return [self.sample(texts) for texts in zip(*columns, strict=True)]

    def takes(self, sample: Sample) -> bool:
        """Whether `answer` reads a made-up input, if it refuses any for their length."""
        return True

    def _within_limits(self, texts: Sequence[str]) -> Sample:
        while any(texts) and not self.takes(self.sample(texts)):
            texts = [text[: len(text) // 2] for text in texts]
        return self.sample(texts)

    # For a SavedModel.

    @functools.cached_property
    def model(self) -> keras.Model:
        """Holds every weight of a SavedModel."""
        return self.build()

    @functools.cached_property
    def inputs(self) -> dict[str, tf.TensorSpec]:
        """The strings of a request. Without any, an export takes only encoded rows."""
        return {} if self.options.ids_only else dict.fromkeys(self.fields, STRINGS)

    def variants(self) -> dict[str, Variant]:
        return {}

    def forward(self, batch: Tensors) -> Tensors:
        """Runs `model` on a batch of encoded rows, and on any `state` that is in the batch."""
        return self.predict(self.model, batch)

    @abc.abstractmethod
    def answer(self, inputs: Tensors, tokenizer: "GraphTokenizer", forward: Forward) -> Tensors:
        """Returns dense outputs with a row an example, `truncated` among them."""

    def expected(self, samples: Sequence[Sample]) -> list[Prediction]:
        """Returns what Python answers, for each output of `answer` that it has, without padding."""
        expected = []
        for [row], truncated, _ in map(self.encode, samples):
            outputs = self.run_now({name: values[None] for name, values in row.items()})
            expected.append({name: v[0] for name, v in outputs.items()} | {"truncated": truncated})
        return expected

    def run_now(self, batch: Batch) -> Batch:
        with tf.device("CPU:0"):
            outputs = self.forward({name: tf.constant(array) for name, array in batch.items()})
        return {name: output.numpy() for name, output in outputs.items()}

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
        limits = Limits.of(self.max_length, self.mem_len, self.tokens_read)
        if not self.options.fixed_widths:
            return limits
        rows = limits.rows_that_fit(self.most_values_a_row)
        return dataclasses.replace(limits, tokens=self.max_length, rows=rows)

    def refusals(self, inputs: Tensors) -> Iterator[tf.Operation]:
        """Yields this endpoint's own checks of any signature's `inputs`."""
        yield from ()

    def encode_start(
        self, text: tf.Tensor, encode: Callable[[tf.Tensor], tf.RaggedTensor]
    ) -> tf.RaggedTensor:
        """Returns the ids of strings [B]: all of them, or else more than a row can hold."""
        most = self.limits.bytes_read
        ids, is_cut = encode(tf.strings.substr(text, 0, most)), tf.strings.length(text) > most
        check = require_enough(ids, is_cut, self.max_length, f"first {most}")
        return ids.with_values(after([check], ids.values))

    def whole(self, text: tf.Tensor) -> tf.Tensor:
        """Returns strings [B] that will be read to their ends, and refuses any that is too long."""
        most, longest = self.limits.bytes_read, tf.reduce_max(tf.strings.length(text))
        rule = f"a text that is read whole may have at most {most} bytes, not"
        return after([require(longest <= most, rule, longest)], text)

    def read(self, answer: Forward, inputs: Tensors) -> Tensors:
        """Returns `answer(inputs)` for any number of rows, with a bounded text at a time."""

        def share(text: tf.Tensor) -> tf.Tensor:
            num_bytes = tf.cast(tf.strings.length(text), tf.float32)
            within_a_row = list(range(1, text.shape.rank))
            return tf.reduce_sum(num_bytes / _BYTES_A_CHUNK + 1 / _STRINGS_A_CHUNK, within_a_row)

        shares = tf.add_n([share(inputs[name]) for name in self.inputs])
        return in_chunks(answer, inputs, shares, self.limits.answer_values, self.fills)

    def run(self, forward: Forward, batch: Tensors) -> Tensors:
        """Returns `forward(batch)` for any number of rows, with tensors of a bounded size."""
        share = self.working_values(batch) / _VALUES_A_CHUNK
        shares = tf.fill(tf.shape(batch["token_ids"])[:1], share)
        return in_chunks(forward, batch, shares, self.limits.answer_values, self.fills)

    def working_values(self, batch: Tensors) -> tf.Tensor:
        """Returns the size, for one row, of the largest tensors that `forward` makes."""
        config, tokens = self.source.config, tf.shape(batch["token_ids"])[-1]
        keys = tokens + (tf.shape(batch["memory"])[2] if "memory" in batch else self.mem_len)
        tokens, keys = tf.cast(tokens, tf.float32), tf.cast(keys, tf.float32)
        in_a_layer = tokens * (config.n_head * (keys + tokens) + config.d_inner)
        remembered = config.n_layer * config.d_model * (keys + self.mem_len)
        return in_a_layer + remembered if self.mem_len else in_a_layer


class TaskEndpoint(Endpoint, Generic[TaskT]):
    """A subclass writes `answer`: the task's `encode` and `decode`, in TensorFlow ops."""

    task: TaskT
    decodes: ClassVar[bool] = True
    """Whether `answer` gives the task's answers, and not only its model's outputs."""

    def __init__(self, task: TaskT, source: ModelSource, options: ExportOptions) -> None:
        super().__init__(source, options, task.tokenizer, task.max_length, task.axes, task.settings)
        self.task, self.fields, self.labels = task, task.input_fields, task.options.logit_names
        self.mem_len = cast(int, task.backbone_options().get("mem_len", 0))

    def build(self, **options: object) -> keras.Model:
        return trained_model(self.task, self.source, self.replicas, **options)

    @functools.cached_property
    def model(self) -> keras.Model:
        model = self.build()
        with self.replicas.scope():
            model.backbone.positions.keep(min(self.task.options.max_seq_length, _MOST_KEPT_KEYS))
        return model

    def predict(self, model: keras.Model, batch: Tensors) -> Tensors:
        return self.task.predict(model, batch)

    def sample(self, texts: Sequence[str]) -> Sample:
        return self.task.sample_input(texts)

    def encode(self, sample: Sample) -> Encoded:
        try:
            return self.task.encode(self.task.example(sample))
        except (ValueError, TypeError, LookupError) as error:
            raise XLNetError(
                f"An export is checked on made-up inputs, and {type(self.task).__name__} cannot "
                f"encode {sample!r:.80}: {error!r}. Give it a `sample_input` that makes valid ones."
            ) from error

    def expected(self, samples: Sequence[Sample]) -> list[Prediction]:
        if not self.decodes:
            return super().expected(samples)
        return list(self._predictor.quiet_answers(map(self.task.example, samples)))

    def uncertainty(self, confidence: tf.Tensor) -> Tensors:
        """`Task.uncertainty`, for [B]."""
        least = self.settings["min_confidence"]
        return {} if least is None else {"uncertain": confidence < least}

    @functools.cached_property
    def _predictor(self) -> KerasPredictor:
        return KerasPredictor(self.task, self.model, self.replicas, _BATCH_SIZE)


class LogitsEndpoint(TaskEndpoint[TaskT]):
    """Serves any task that has no endpoint of its own, with the outputs of its `predict`.

    It takes text only if the task's rows are its one or two texts, packed and cut as a classifier's
    are. If the outputs are one logit a row, it also serves the Regress API.
    """

    decodes = False

    @functools.cached_property
    def inputs(self) -> dict[str, tf.TensorSpec]:
        return super().inputs if all(map(self._is_packed_text, self.samples())) else {}

    def variants(self) -> dict[str, Variant]:
        def regress(usual: Tensors) -> Tensors:
            return {tf.saved_model.REGRESS_OUTPUTS: usual["logits"][:, 0]}

        if getattr(self.model, "num_classes", None) != 1:
            return {}
        return {"regress": Variant(regress, method=tf.saved_model.REGRESS_METHOD_NAME)}

    def takes(self, sample: Sample) -> bool:
        return not self.mem_len or len(self.encode(sample).rows[0]["token_ids"]) <= self.max_length

    def answer(self, inputs: Tensors, tokenizer: "GraphTokenizer", forward: Forward) -> Tensors:
        texts = [self.encode_start(inputs[name], tokenizer.encode) for name in self.inputs]
        batch, truncated = pack_to_fit(texts, self.max_length)
        if self.mem_len:  # `predict` would read on.
            rule = (
                f"a text may have at most {self.max_length} tokens. For more, export the model "
                "with a larger max_segments"
            )
            batch = after([require(~tf.reduce_any(truncated), rule)], batch)
        return forward(batch) | {"truncated": truncated}

    def _is_packed_text(self, sample: Sample) -> bool:
        texts = [text for text in map(sample.get, self.fields) if isinstance(text, str)]
        rows = self.encode(sample).rows
        if len(texts) != len(self.fields) or len(texts) > 2 or len(rows) != 1:
            return False
        plain, _ = fitted_row([self.tokenizer.encode(text) for text in texts], self.max_length)
        same = (np.array_equal(rows[0][name], values) for name, values in plain.items())
        return rows[0].keys() == plain.keys() and all(same)
