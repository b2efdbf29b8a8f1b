"""What a task is. Training, evaluation, prediction and export know tasks by this interface only.

A task imports without Keras and TensorFlow: only `build_model`, `losses` and `predict` need them.
"""

from __future__ import annotations

import abc
import collections
import logging
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from xlnet_tf.checkpoints.heads import Head
from xlnet_tf.data.columns import Columns
from xlnet_tf.data.json_fields import checked
from xlnet_tf.data.lines import ReadWarnings
from xlnet_tf.data.rows import Axes, Row
from xlnet_tf.data.sources import Source
from xlnet_tf.data.tables import read_table
from xlnet_tf.data.weights import Weights, weights_in, with_weights
from xlnet_tf.data.writing import write_records
from xlnet_tf.errors import XLNetError
from xlnet_tf.files import tf
from xlnet_tf.metrics.confidence import Choices, calibrating_temperature
from xlnet_tf.metrics.scores import names_a_loss
from xlnet_tf.options import NOTHING, Values
from xlnet_tf.task_options import OwnTaskOptions, TaskOptions
from xlnet_tf.text.packing import fitted_row
from xlnet_tf.text.tokenizer import XLNetTokenizer
from xlnet_tf.training.criterion import Criterion

if TYPE_CHECKING:
    import keras

    from xlnet_tf.model.backbone import XLNetBackbone
    from xlnet_tf.model.base import Tensor

_log = logging.getLogger(__name__)

OptionsT = TypeVar("OptionsT", bound=TaskOptions)
Example = TypeVar("Example")

Prediction = dict[str, Any]
"""A task's answer for one example, in plain Python values that JSON can hold."""
Record = dict[str, Any]
"""An example as `xlnet_tf.read` gives it, and as `fine_tune` takes it."""
Label = str | int | bool

TOKEN_AXES = {"token_ids": "T", "segment_ids": "T", "padding_mask": "T"}
ROW_WEIGHT = "row_weight"
"""The feature that a row for training gets from `weight_column`."""
_FEATURE_TYPES = {"b": "bool", "i": "int32", "u": "int32", "f": "float32"}


def text_inputs(batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Returns the features of a batch that are for the backbone."""
    return {name: batch[name] for name in TOKEN_AXES if name in batch}


class Split(NamedTuple):
    """What a task has read from one source."""

    examples: Sequence[Any]
    found: Values = NOTHING
    """The options that follow from the examples, such as their `labels`."""
    cells: Sequence[Mapping[str, object]] = ()
    """For each example, other columns of the source to copy into its prediction."""
    weights: Weights = None
    """With `weight_column`, how much each example counts in training."""


class Encoded(NamedTuple):
    """An example as the model reads it."""

    rows: list[Row]
    """Usually one; a long passage has a row a window."""
    truncated: bool = False
    context: Any = None
    """Whatever else `decode` needs, such as offsets. It never reaches a device or a cache."""


class Truncations:
    """Counts the examples that did not fit, and remembers the first."""

    def __init__(self, limit: str) -> None:
        """`limit` says in words what they did not fit."""
        self._limit = limit
        self._seen = self._count = 0
        self._first = ""

    def add(self, example: object, truncated: bool) -> None:
        self._seen += 1
        self._count += truncated
        if truncated and not self._first:
            parts = example if isinstance(example, tuple) else [example]
            text = max((part for part in parts if isinstance(part, str)), key=len, default=example)
            self._first = f"number {self._seen}, {text!r:.60}..."

    def notes(self) -> dict[str, int]:
        what = f"Examples truncated at {self._limit} (first: {self._first})"
        return {what: self._count} if self._count else {}


def report(notes: Mapping[str, int]) -> None:
    for description, count in notes.items():
        _log.warning("%s: %d.", description, count)


class Task(abc.ABC, Generic[OptionsT, Example]):
    """A head, and the meaning of its inputs and outputs.

    Data goes through it in this order: `read` gives examples, `encode` gives their rows, the model
    of `build_model` gives `losses` or outputs, `decode` gives answers, and `score` judges them.
    A batch is a dict of rows' features, stacked and padded at the end with zeros along each axis.

    A subclass writes `encode`, `build_head`, `losses`, `decode` and `score`, as the guide shows.

    >>> run = xlnet_tf.fine_tune(MyTask, train=rows, init_checkpoint=model, model_dir="runs/mine")
    >>> xlnet_tf.load("runs/mine", task=MyTask)
    """

    kind: ClassVar[str]
    """This task's name in `task.json`; by default, that of its class."""
    options_type: ClassVar[type[TaskOptions]] = OwnTaskOptions
    benchmarks: ClassVar[Collection[str]] = ()
    """The names of the data sets that `task_name` may choose."""
    input_fields: tuple[str, ...] = ("text",)
    """The fields of a record that the model reads."""
    label_fields: ClassVar[tuple[str, ...]] = ("label",)
    """Those that it learns."""
    axes: Axes = TOKEN_AXES | {"label": ""}
    """A letter for each axis of each feature of a row. T is the tokens; a scalar has none."""
    main_metric = "eval_loss"
    """The key of `score` by which checkpoints are compared."""
    best_score: ClassVar[float] = 1
    """Of `main_metric`."""
    classes: Sequence[str] = ()
    """Those that the loss can give weights to, as `labels_of` names them."""
    has_probabilities = False
    """If so, it has `choices`, and its options are `ConfidenceOptions` too."""
    private_keys: ClassVar[tuple[str, ...]] = ()
    """Keys of an answer that scoring needs, and that are too large to hand to users."""
    answers_list_classes: ClassVar[bool] = False
    """If so, an answer takes many times the memory of the outputs that it is decoded from."""
    foreign_head: ClassVar[Head | None] = None
    """The same head as transformers, Keras's files and the 2019 code store it."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "kind" not in vars(cls):  # Its models must not open as those of its base.
            cls.kind = cls.__name__

    def __init__(self, options: OptionsT, tokenizer: XLNetTokenizer) -> None:
        self.options = options
        self.tokenizer = tokenizer
        self.notes: collections.Counter[str] = collections.Counter()
        """What `encode` mended or left out, counted by description, for the log."""
        self.criterion = Criterion()

    @property
    def settings(self) -> dict[str, object]:
        """Those of its options that a model needs in order to predict."""
        return self.options.stored("with the model")

    @property
    def labels(self) -> Sequence[Label]:
        """The classes, of the type that they had in the training data."""
        return self.options.labels

    @property
    def output_scale(self) -> float:
        """How large the model's outputs usually are. Their rounding errors grow with that."""
        return 1.0

    # Reading.

    @classmethod
    def read(cls, source: Source, options: OptionsT, split: str, labelled: bool) -> Split:
        """Returns the examples of any table. By default, each is a dict of the task's fields.

        Args:
            source: A path, or records in memory.
            options: For a split other than "train", they have the training data's labels.
            split: "train", "dev", "test", or "unlabelled" for texts that only a teacher labels.
            labelled: Whether the examples need labels. If not, every row must give one example.
        """
        columns = Columns([*cls.input_fields, *(cls.label_fields if labelled else ())])
        rows = [*read_table(source, with_weights(columns, options), options, ReadWarnings(source))]
        examples = [{name: cells[name] for name in columns.required} for _, cells in rows]
        labels = {label for example in examples if labelled for label in cls.labels_of(example)}
        found = {"labels": sorted(x for x in labels if isinstance(x, str))}
        return Split(examples, found, weights=weights_in(source, rows, options))

    @classmethod
    def holds_splits(cls, source: Source, task_name: str | None) -> bool:
        """Whether `source` is a data set in a layout of this task's own, as `data_dir` names."""
        return False

    @classmethod
    def records(cls, examples: Sequence[Example]) -> list[Record]:
        """Returns examples as users see them."""
        return [dict(e) if isinstance(e, Mapping) else {"example": e} for e in examples]

    @classmethod
    def fit_settings(cls, options: OptionsT, examples: Sequence[Example]) -> Values:
        """Returns the settings that a new run learns from its training examples."""
        return NOTHING

    @classmethod
    def records_of(cls, data: Split) -> list[Record]:
        """Returns what `xlnet_tf.read` gives: the `records`, each with any `weight`."""
        if data.weights is None:
            return cls.records(data.examples)
        weighted = zip(data.examples, data.weights, strict=True)
        return [record | {"weight": w} for e, w in weighted for record in cls.records([e])]

    @staticmethod
    def labels_of(example: Any) -> Sequence[Any]:
        """Returns the class of each thing to learn in a labelled example, or its number."""
        return [example["label"]] if isinstance(example, Mapping) and "label" in example else ()

    @staticmethod
    def group_of(example: Any) -> Hashable:
        """Returns what examples have in common that a dev set must not part."""
        return repr(example)

    @property
    def input_columns(self) -> list[Sequence[str]]:
        """The names that a table to predict may have for the inputs, the likeliest first."""
        return [self.input_fields]

    def example(self, value: object) -> Example:
        """Makes an unlabelled example of a user's string, tuple, or dict of `input_fields`."""
        return dict(zip(self.input_fields, self.fields_of(value), strict=True))  # type: ignore[return-value]

    def texts_of(self, value: object, names: Sequence[str] = ()) -> list[str]:
        """Like `fields_of`, for fields that must all be strings."""
        named = zip(names or self.input_fields, self.fields_of(value, names), strict=True)
        return [checked(text, str, name) for name, text in named]

    def fields_of(self, value: object, names: Sequence[str] = ()) -> list[object]:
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

    # Encoding.

    @abc.abstractmethod
    def encode(self, example: Example, training: bool = False) -> Encoded:
        """Turns an example into rows. Only rows for training hold the labels."""

    def encoded(self, *texts: str | list[int], **features: ArrayLike) -> Encoded:
        """Returns one row, cut to fit: a text or two, or their ids, and any other `features`."""
        ids = [self.tokenizer.encode(text) if isinstance(text, str) else text for text in texts]
        row, truncated = fitted_row(ids, self.max_length)
        for name, value in features.items():
            array = np.asarray(value)
            if array.dtype.kind not in _FEATURE_TYPES:
                raise XLNetError(f"The feature {name} must hold numbers, not {value!r:.80}.")
            if name not in self.axes or array.ndim != len(self.axes[name]):
                raise XLNetError(f"The task's `axes` need {array.ndim} letter(s) for {name}.")
            row[name] = array.astype(_FEATURE_TYPES[array.dtype.kind])
        return Encoded([row], truncated)

    def encode_with_teacher(self, example: Example, logits: np.ndarray) -> Encoded:
        """Returns rows for training that also hold a teacher's `logits`. It may have no label."""
        raise NotImplementedError

    @property
    def max_length(self) -> int:
        """The most tokens in a row for training or for an export."""
        return self.options.max_seq_length

    @property
    def truncated_at(self) -> str:
        """The limit that a truncated example has met, for the log."""
        return f"max_seq_length {self.max_length}"

    # The model.

    def backbone_options(self) -> dict[str, object]:
        """Returns the `BackboneOptions` that this task needs."""
        return {"clamp_len": self.options.clamp_len, "query_stream": False}

    def build_model(self, backbone: XLNetBackbone) -> keras.Model:
        """Returns the backbone with this task's head, called as `model(batch, seed=seed)`."""
        from xlnet_tf.model.own_head import WithOwnHead

        scope = str(self.settings.get("head_scope") or self.kind)
        return WithOwnHead(backbone, scope, self.build_head, self.head_input)

    def build_head(self, width: int) -> keras.Layer:
        """Returns Keras layers, already built, for hidden states of this width."""
        raise XLNetError(f"The task {self.kind} needs a `build_head`, or a `build_model`.")

    def head_input(self, hidden: Tensor, batch: Mapping[str, Tensor]) -> Tensor:
        """Returns what that head reads of `hidden` [B, T, D]. By default `<cls>`'s, [B, D]."""
        from xlnet_tf.model.fast.grid import pick
        from xlnet_tf.model.summary import last_true

        return pick(hidden, last_true(batch["padding_mask"]))[:, 0]

    def prepare_loss(self, examples: Sequence[Example]) -> None:
        """Is shown the labelled training examples, once, before `losses` is traced."""
        counts = collections.Counter(label for e in examples for label in self.labels_of(e))
        self.criterion = Criterion.of(self.options, self.classes, counts)

    @abc.abstractmethod
    def losses(self, model: keras.Model, batch: Mapping[str, Tensor], seed: Tensor) -> Tensor:
        """Returns each row's loss, float32 [B]. `seed` is for the model's dropout."""

    def num_terms(self, batch: Mapping[str, Tensor]) -> Tensor | None:
        """Returns how many terms the batch's `losses` sum over, if that is not one a row."""
        return None

    def loss(self, model: keras.Model, batch: Mapping[str, Tensor], seed: Tensor) -> tuple:
        """Returns the batch's summed loss and the number of its terms, as float32 scalars."""
        features = {name: value for name, value in batch.items() if name != ROW_WEIGHT}
        losses, count = self.losses(model, features, seed), self.num_terms(features)
        if losses.shape.rank not in (1, None):
            raise XLNetError(f"`losses` must give a number for each row, not {losses.shape}.")
        count = tf.size(losses) if count is None else count
        weighted = losses * batch[ROW_WEIGHT] if ROW_WEIGHT in batch else losses
        return tf.reduce_sum(weighted), tf.cast(count, tf.float32)

    def predict(self, model: keras.Model, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Returns the model's outputs, each with a leading batch axis."""
        return {"logits": model(batch)}

    def endpoint_type(self) -> type | None:
        """Returns the `TaskEndpoint` that does `encode` and `decode` in a SavedModel's graph.

        Without one, a SavedModel gives the outputs of `predict`.
        """
        return None

    # Answers and scores.

    @abc.abstractmethod
    def decode(
        self, example: Example, encoded: Encoded, outputs: Sequence[Mapping[str, np.ndarray]]
    ) -> Prediction:
        """Turns `predict`'s outputs for an example's rows, still padded, into its answer.

        `encoded` comes without its rows.
        """

    def answers_by_record(self, prediction: Prediction) -> list[Prediction]:
        """Returns an example's answer as users see it: a dict for each of its `records`."""
        return [{key: v for key, v in prediction.items() if key not in self.private_keys}]

    def decision(self, prediction: Prediction) -> Any:
        """Returns what two models must share in order to agree: a prediction less its scores."""
        return int(np.argmax(prediction["logits"]))

    @abc.abstractmethod
    def score(
        self, examples: Sequence[Example], predictions: Sequence[Prediction]
    ) -> dict[str, float]:
        """Returns the task's metrics by name."""

    def lower_is_better(self, metric: str) -> bool:
        return names_a_loss(metric)

    def is_scored_when_predicted(self, example: Example) -> bool:
        """Whether a job that only predicts this example also scores it."""
        return False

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

    def labels_in(self, prediction: Prediction) -> Sequence[str]:
        """Returns the labels that an answer names, of those that `score` lists."""
        return ()

    def choices(self, example: Example, prediction: Prediction) -> Choices:
        """Returns what was chosen and what was true, for a task that `has_probabilities`."""
        raise NotImplementedError

    @property
    def can_tune(self) -> bool:
        return self.has_probabilities

    def tune(self, examples: Sequence[Example], predictions: Sequence[Prediction]) -> Values:
        """Returns the settings that suit these weights best on a dev set."""
        choices = list(map(self.choices, examples, predictions))
        return {"temperature": calibrating_temperature(choices)}

    # Files of predictions.

    def result_names(self, split: str) -> Sequence[str]:
        """Returns the names of the files that `write_results` writes for a split."""
        return [f"{split}_predictions.jsonl"]

    def write_results(
        self, paths: Sequence[str], data: Split, predictions: Iterable[Prediction]
    ) -> None:
        """Writes the predictions for `data.examples`. There is a path for each result's name."""
        records = zip(self.records(data.examples), predictions, strict=True)
        write_records(paths[0], (record | answer for record, answer in records))
