"""A class, or a number, for a text or a pair of texts."""

from __future__ import annotations

import collections
import dataclasses
import functools
import sys
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from xlnet_tf import files
from xlnet_tf.data.labels import typed_label
from xlnet_tf.data.sources import Source, chunks
from xlnet_tf.errors import XLNetError, flag, unknown
from xlnet_tf.files import tf
from xlnet_tf.metrics.confidence import Choices, confidence, cross_entropy, sigmoid, softmax
from xlnet_tf.options import NOTHING, Values
from xlnet_tf.task import TOKEN_AXES, Encoded, Label, Prediction, Record, Split, Task, text_inputs
from xlnet_tf.tasks.classification import results
from xlnet_tf.tasks.classification.benchmark_files import is_benchmark
from xlnet_tf.tasks.classification.benchmarks import BENCHMARKS
from xlnet_tf.tasks.classification.confusion import confusion_picture
from xlnet_tf.tasks.classification.foreign import ClassificationHead
from xlnet_tf.tasks.classification.options import ClassificationOptions
from xlnet_tf.tasks.classification.reading import TextExample
from xlnet_tf.tasks.classification.scores import (
    Classes,
    class_scores,
    multi_label_scores,
    regression_scores,
    scores_by_class,
)
from xlnet_tf.tasks.classification.splits import read_split
from xlnet_tf.text.packing import fitted_row
from xlnet_tf.text.segments import memory_options, uncut_length
from xlnet_tf.text.tokenizer import XLNetTokenizer
from xlnet_tf.training.criterion import IS_LABELLED, TEACHER_LOGITS, Criterion

if TYPE_CHECKING:
    import keras

    from xlnet_tf.model.backbone import XLNetBackbone
    from xlnet_tf.model.base import Tensor

_PAIR_FIELDS = ("text", "text_pair")
_ROWS_SCORED_AT_ONCE = 64


def _has_two_texts(value: object) -> bool:
    if isinstance(value, Mapping):
        return value.get("text_pair") is not None
    return isinstance(value, list | tuple) and len(value) == 2


class ClassificationTask(Task[ClassificationOptions, TextExample]):
    """Predicts `label`, its probability as `score`, and every class's `probabilities` and `logits`.

    With `multi_label`, `label` and `score` are lists. Regression has only `label` and `logits`,
    and with several targets its `label` is a list.
    With `min_confidence`, `uncertain` says if the label, or the whole list, is less likely.
    """

    kind = "classification"
    foreign_head = ClassificationHead()
    options_type = ClassificationOptions
    benchmarks = BENCHMARKS
    answers_list_classes = True

    def __init__(self, options: ClassificationOptions, tokenizer: XLNetTokenizer) -> None:
        super().__init__(options, tokenizer)
        self.input_fields = _PAIR_FIELDS if options.pair else ("text",)
        has_list = options.multi_label or options.num_outputs > 1
        self.axes = {**TOKEN_AXES, "label": "C" if has_list else ""}
        self.axes |= {TEACHER_LOGITS: "C", IS_LABELLED: ""}
        self.classes = options.labels
        self.has_probabilities = bool(options.labels)
        if options.min_confidence is not None and not options.labels:
            raise XLNetError(f"{flag('min_confidence')} is for a model that predicts classes.")
        self.main_metric = "eval_accuracy" if options.labels else "eval_pearsonr"
        benchmark = BENCHMARKS.get(options.task_name or "")
        if options.multi_label:
            self.main_metric = "eval_micro_f1"
        elif benchmark and benchmark.labels == options.labels:
            self.main_metric = benchmark.metric
        elif options.target_std:  # A correlation would not notice answers of the wrong size.
            self.main_metric = "eval_r2"
        self._label_ids = {label: index for index, label in enumerate(options.labels)}
        self._labels = [typed_label(name, options.label_type) for name in options.labels]
        self._label_names = dict(zip(self._labels, options.labels, strict=True))

    @property
    def labels(self) -> Sequence[Label]:
        return self._labels

    @property
    def output_scale(self) -> float:
        scales = zip(self.options.target_mean, self.options.target_std, strict=True)
        return max((abs(mean) + std for mean, std in scales), default=1.0)

    @classmethod
    def read(
        cls, source: Source, options: ClassificationOptions, split: str, labelled: bool
    ) -> Split:
        return read_split(source, options, split, labelled)

    @classmethod
    def holds_splits(cls, source: Source, task_name: str | None) -> bool:
        return is_benchmark(str(task_name).lower(), source)

    @classmethod
    def folder_of(cls, task_name: str, data_dir: str) -> str:
        """Both of MNLI's tasks are in the folder MNLI."""
        if task_name not in BENCHMARKS:
            raise unknown("task", task_name, BENCHMARKS)
        wanted = "mnli" if task_name.startswith("mnli_") else task_name
        for entry in files.list_folder(data_dir):
            if entry.lower() == wanted:
                return files.join(data_dir, entry)
        raise XLNetError(f"There is no folder named {wanted}, in any letter case, in {data_dir}.")

    @classmethod
    def records(cls, examples: Sequence[TextExample]) -> list[Record]:
        return [
            example._asdict()
            | ({"label": [*example.label]} if isinstance(example.label, tuple) else {})
            for example in examples
        ]

    @classmethod
    def fit_settings(
        cls, options: ClassificationOptions, examples: Sequence[TextExample]
    ) -> Values:
        if not (options.is_regression and options.standardize_targets):
            return {"target_mean": (), "target_std": ()}
        if not examples:  # A teacher's hold.
            return NOTHING
        targets = np.array([example.label for example in examples]).reshape(len(examples), -1)
        std = np.where(np.ptp(targets, 0) > 0, targets.std(0), 1.0)
        return {"target_mean": targets.mean(0), "target_std": std}

    @classmethod
    def records_of(cls, data: Split) -> list[Record]:
        typed = functools.partial(typed_label, label_type=str(data.found.get("label_type")))
        records = super().records_of(data)
        for record in records if data.found.get("labels") else ():
            label = record["label"]
            record["label"] = [*map(typed, label)] if isinstance(label, list) else typed(label)
        return records

    @property
    def max_length(self) -> int:
        segments = self.options.max_segments if self.options.mem_len else 1
        return uncut_length(self.options.max_seq_length, segments)

    @property
    def input_columns(self) -> list[Sequence[str]]:
        """A model that does not say whether it reads pairs takes one wherever there is one."""
        if self.options.pair is None:
            return [_PAIR_FIELDS, self.input_fields]
        columns = self.options.text_columns, self.input_fields
        return [names for names in columns if len(names) == len(self.input_fields)]

    @property
    def truncated_at(self) -> str:
        if self.max_length > self.options.max_seq_length:
            return f"{self.max_length} tokens, by {flag('max_segments')}"
        return super().truncated_at

    def backbone_options(self) -> dict[str, object]:
        memory = memory_options(self.options.max_seq_length, self.options.mem_len)
        return super().backbone_options() | memory

    def build_model(self, backbone: XLNetBackbone) -> keras.Model:
        from xlnet_tf.tasks.classification.long_text import LongTextClassifier
        from xlnet_tf.tasks.classification.model import XLNetClassifier

        options = self.options
        model_type = LongTextClassifier if options.mem_len else XLNetClassifier
        return model_type(
            backbone,
            len(options.labels) or options.num_outputs,
            options.head_scope,
            options.summary_type,
            options.use_summ_proj,
            target_mean=options.target_mean,
            target_std=options.target_std,
        )

    def example(self, value: object) -> TextExample:
        names = self.input_fields
        if self.options.pair is None and _has_two_texts(value):  # The input decides.
            names = _PAIR_FIELDS
        return TextExample(*self.texts_of(value, names))

    @staticmethod
    def labels_of(example: TextExample) -> Sequence[object]:
        return example.label if isinstance(example.label, tuple) else [example.label]

    @staticmethod
    def group_of(example: TextExample) -> Hashable:
        return example.text, example.text_pair

    def encode(self, example: TextExample, training: bool = False) -> Encoded:
        texts = [self.tokenizer.encode(text) for text in example[:2] if text is not None]
        reads_all = self.options.mem_len and not training
        row, truncated = fitted_row(texts, sys.maxsize if reads_all else self.max_length)
        if training:
            row["label"] = self._target(example)
        return Encoded([row], truncated)

    def encode_with_teacher(self, example: TextExample, logits: np.ndarray) -> Encoded:
        is_labelled = example.label is not None
        numbers = (0.0,) * len(logits) if len(logits) > 1 else 0.0
        any_label = next(iter(self.options.labels), numbers)  # The loss leaves it out.
        encoded = self.encode(example if is_labelled else example._replace(label=any_label), True)
        encoded.rows[0] |= {TEACHER_LOGITS: logits, IS_LABELLED: np.array(is_labelled)}
        return encoded

    def prepare_loss(self, examples: Sequence[TextExample]) -> None:
        counts = collections.Counter(str(x) for e in examples for x in self.labels_of(e))
        out_of = len(examples) if self.options.multi_label else None
        criterion = Criterion.of(self.options, self.classes, counts, out_of)
        self.criterion = dataclasses.replace(criterion, target_std=self.options.target_std)

    def losses(self, model: keras.Model, batch: Mapping[str, Tensor], seed: Tensor) -> Tensor:
        logits = model(text_inputs(batch), seed=seed)  # [B, C]
        criterion, label = self.criterion, batch["label"]
        if self.options.multi_label:
            by_class = criterion.weighted_where(criterion.sigmoid(label, logits), label)
            return criterion.distilled(tf.reduce_mean(by_class, 1), logits, batch, "sigmoid")
        if self.options.labels:
            losses = criterion.weighted(criterion.softmax(label, logits), label)
            return criterion.distilled(losses, logits, batch, "softmax")
        errors = criterion.squared(tf.reshape(label, tf.shape(logits)), logits)
        return criterion.distilled(errors, logits, batch, "number")

    def endpoint_type(self) -> type:
        from xlnet_tf.tasks.classification.endpoint import ClassificationEndpoint

        return ClassificationEndpoint

    def decode(
        self, example: TextExample, encoded: Encoded, outputs: Sequence[Mapping[str, np.ndarray]]
    ) -> Prediction:
        labels, logits = self.labels, outputs[0]["logits"]
        if not labels:
            numbers = logits.tolist()
            return {"label": numbers[:] if len(numbers) > 1 else numbers[0], "logits": numbers}
        scaled = logits / self.options.temperature
        probabilities = sigmoid(scaled) if self.options.multi_label else softmax(scaled)
        [chosen] = self._chosen(logits[None])
        label: Label | list[Label]
        if self.options.multi_label:
            label = [labels[index] for index in np.flatnonzero(chosen).tolist()]
            [sure] = confidence(scaled[None], chosen[None])
        else:
            label, sure = labels[chosen], probabilities[chosen]
        return {
            "label": label,
            "probabilities": probabilities.tolist(),
            "logits": logits.tolist(),
            "truncated": encoded.truncated,  # Here, so that a table's columns keep their places.
            "score": probabilities[chosen].tolist(),
            **self.options.uncertainty(sure),
        }

    def texts_to_explain(self, example: TextExample) -> Sequence[str]:
        return [text for text in example[:2] if text is not None]

    def decision(self, prediction: Prediction) -> object:
        return prediction["label"]

    def score(
        self, examples: Sequence[TextExample], predictions: Sequence[Prediction]
    ) -> dict[str, float]:
        labels, gold = self.options.labels, self._gold(examples)
        if not labels:
            predicted = np.array([prediction["logits"] for prediction in predictions])
            return regression_scores(gold, predicted, self.options.label_column.split(","))
        chosen, loss = self._outcomes(examples, predictions)
        overall = multi_label_scores if self.options.multi_label else class_scores
        return overall(gold, chosen, len(labels), loss) | scores_by_class(gold, chosen, labels)

    def choices(self, example: TextExample, prediction: Prediction) -> Choices:
        logits = np.array([prediction["logits"]], np.float32)
        return Choices(logits, self._chosen(logits), self._target(example)[None])

    def labels_in(self, prediction: Prediction) -> Sequence[str]:
        labels = prediction["label"] if self.options.multi_label else [prediction["label"]]
        return [self._label_names[label] for label in labels]

    def pictures(
        self, examples: Sequence[TextExample], predictions: Sequence[Prediction]
    ) -> dict[str, np.ndarray]:
        if self.options.multi_label or not self.options.labels:
            return {}
        chosen = np.array([self._label_ids[self.labels_in(answer)[0]] for answer in predictions])
        gold = self._gold(examples)
        return {"confusion_matrix": confusion_picture(gold, chosen, self.options.labels)}

    def result_names(self, split: str) -> Sequence[str]:
        return results.result_names(self.options, split)

    def write_results(
        self, paths: Sequence[str], data: Split, predictions: Iterable[Prediction]
    ) -> None:
        if self.options.benchmark:
            results.write_for_benchmark(paths, self.options, predictions)
        else:
            results.write_rows(paths[0], self.options, self.input_fields, data, predictions)

    def _chosen(self, logits: np.ndarray) -> np.ndarray:
        """Turns logits [n, C] into classes [n], or with `multi_label` into those that apply."""
        threshold = self.options.predict_threshold
        if self.options.multi_label:
            return logits > threshold
        if logits.shape[1] == 2:
            return (logits[:, 1] - logits[:, 0] > threshold).astype(int)
        return logits.argmax(1)

    def _outcomes(
        self, examples: Sequence[TextExample], predictions: Sequence[Prediction]
    ) -> tuple[np.ndarray, float]:
        """Returns the chosen classes and the mean loss. With many classes, few rows fit at once."""
        chosen, losses = [], []
        for part in chunks(zip(examples, predictions, strict=True), _ROWS_SCORED_AT_ONCE):
            logits = np.array([answer["logits"] for _, answer in part], np.float32)
            chosen.append(self._chosen(logits))
            losses.append(cross_entropy(np.array([self._target(e) for e, _ in part]), logits))
        return np.concatenate(chosen), np.concatenate(losses).mean()

    def _gold(self, examples: Sequence[TextExample]) -> Classes:
        """Returns the targets [n]; or with `multi_label`, the classes that apply, bool [n, C]."""
        if not self.options.multi_label:
            return np.array([self._target(example) for example in examples])
        from scipy import sparse

        ids = [np.flatnonzero(self._target(example)) for example in examples]
        ends, columns = np.cumsum([0, *map(len, ids)]), np.concatenate(ids)
        shape = len(examples), len(self.options.labels)
        return sparse.csr_array((np.ones(len(columns), bool), columns, ends), shape)

    def _target(self, example: TextExample) -> np.ndarray:
        if not self.options.labels:
            if (count := len(self.labels_of(example))) != self.options.num_outputs:
                wanted = self.options.num_outputs
                raise XLNetError(f"A label has {count} number(s), and the model gives {wanted}.")
            return np.array(example.label, np.float32)
        if not self.options.multi_label:
            return np.array(self._label_id(example.label), np.int32)
        applies = np.zeros(len(self._label_ids), np.float32)
        applies[[self._label_id(name) for name in self.labels_of(example)]] = 1
        return applies

    def _label_id(self, label: object) -> int:
        if label not in self._label_ids:
            raise unknown("label", str(label), self._label_ids)
        return self._label_ids[str(label)]
