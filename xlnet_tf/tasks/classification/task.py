"""A class, or a number, for a text or a pair of texts."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from xlnet_tf.config.classification import ClassificationSettings
from xlnet_tf.data.sources import chunks
from xlnet_tf.errors import XLNetError, unknown
from xlnet_tf.files import tf
from xlnet_tf.metrics.confidence import Choices, confidence, cross_entropy
from xlnet_tf.task import TOKEN_AXES, Encoded, Prediction, Task, text_inputs
from xlnet_tf.tasks.classification.benchmarks import BENCHMARKS
from xlnet_tf.tasks.classification.confusion import confusion_picture
from xlnet_tf.tasks.classification.reading import TextExample
from xlnet_tf.tasks.classification.scores import (
    class_scores,
    multi_label_scores,
    regression_scores,
    scores_by_class,
)
from xlnet_tf.text.packing import fitted_row
from xlnet_tf.text.segments import memory_options, uncut_length
from xlnet_tf.text.tokenizer import XLNetTokenizer
from xlnet_tf.training.criterion import IS_LABELLED, TEACHER_LOGITS

if TYPE_CHECKING:
    import keras

    from xlnet_tf.model.backbone import XLNetBackbone
    from xlnet_tf.model.base import Tensor

_PAIR_FIELDS = ("text", "text_pair")
_ROWS_SCORED_AT_ONCE = 64


def _has_two_texts(value: Any) -> bool:
    if isinstance(value, Mapping):
        return value.get("text_pair") is not None
    return isinstance(value, list | tuple) and len(value) == 2


class ClassificationTask(Task[ClassificationSettings, TextExample]):
    """Predicts `label`, its probability as `score`, and every class's `probabilities` and `logits`.

    With `multi_label`, `label` and `score` are lists. Regression has only `label` and `logits`.
    With `min_confidence`, `uncertain` says if the label, or the whole list, is less likely.
    """

    kind = "classification"
    settings_type = ClassificationSettings
    answers_list_classes = True

    def __init__(self, settings: ClassificationSettings, tokenizer: XLNetTokenizer) -> None:
        super().__init__(settings, tokenizer)
        self.input_fields = _PAIR_FIELDS if settings.pair else ("text",)
        self.axes = {**TOKEN_AXES, "label": "C" if settings.multi_label else ""}
        self.axes |= {TEACHER_LOGITS: "C", IS_LABELLED: ""}
        self.classes = self.logit_names = settings.labels
        self.has_probabilities = bool(settings.labels)
        if settings.min_confidence is not None and not settings.labels:
            raise XLNetError("--min_confidence is for a model that predicts classes.")
        self.main_metric = "eval_accuracy" if settings.labels else "eval_pearsonr"
        if settings.multi_label:
            self.main_metric = "eval_micro_f1"
        elif benchmark := BENCHMARKS.get(settings.task_name or ""):
            self.main_metric = benchmark.metric
        self._label_ids = {label: index for index, label in enumerate(settings.labels)}

    @property
    def max_length(self) -> int:
        segments = self.settings.max_segments if self.settings.mem_len else 1
        return uncut_length(self.settings.max_seq_length, segments)

    @property
    def input_columns(self) -> list[Sequence[str]]:
        """A model that does not say whether it reads pairs takes one wherever there is one."""
        if self.settings.pair is None:
            return [_PAIR_FIELDS, self.input_fields]
        return [c for c in super().input_columns if len(c) == len(self.input_fields)]

    def backbone_options(self) -> dict[str, Any]:
        memory = memory_options(self.settings.max_seq_length, self.settings.mem_len)
        return super().backbone_options() | memory

    def build_model(self, backbone: XLNetBackbone) -> keras.Model:
        from xlnet_tf.tasks.classification.long_text import LongTextClassifier
        from xlnet_tf.tasks.classification.model import XLNetClassifier

        settings = self.settings
        model_type = LongTextClassifier if settings.mem_len else XLNetClassifier
        return model_type(
            backbone,
            len(settings.labels) or 1,
            settings.head_scope,
            settings.summary_type,
            settings.use_summ_proj,
        )

    def example(self, value: Any) -> TextExample:
        names = self.input_fields
        if self.settings.pair is None and _has_two_texts(value):  # The input decides.
            names = _PAIR_FIELDS
        return TextExample(*self.texts_of(value, names))

    @staticmethod
    def labels_of(example: TextExample) -> Sequence[Any]:
        return example.label if isinstance(example.label, tuple) else [example.label]

    @staticmethod
    def group_of(example: TextExample) -> Hashable:
        return example.text, example.text_pair

    def encode(self, example: TextExample, training: bool = False) -> Encoded:
        texts = [self.tokenizer.encode(text) for text in example[:2] if text is not None]
        reads_all = self.settings.mem_len and not training
        row, truncated = fitted_row(texts, sys.maxsize if reads_all else self.max_length)
        if training:
            row["label"] = self._target(example)
        return Encoded([row], truncated)

    def encode_taught(self, example: TextExample, logits: np.ndarray) -> Encoded:
        is_labelled = example.label is not None
        any_label = next(iter(self.settings.labels), 0.0)  # The loss leaves it out.
        encoded = self.encode(example if is_labelled else example._replace(label=any_label), True)
        encoded.rows[0] |= {TEACHER_LOGITS: logits, IS_LABELLED: np.array(is_labelled)}
        return encoded

    def loss(self, model: keras.Model, batch: Mapping[str, Tensor], seed: Tensor) -> tuple:
        logits = model(text_inputs(batch), seed=seed)  # [B, C]
        criterion, label = self.criterion, batch["label"]
        if self.settings.multi_label:
            by_class = criterion.weighted_where(criterion.sigmoid(label, logits), label)
            losses = criterion.taught(tf.reduce_mean(by_class, 1), logits, batch, "sigmoid")
        elif self.settings.labels:
            losses = criterion.weighted(criterion.softmax(label, logits), label)
            losses = criterion.taught(losses, logits, batch, "softmax")
        else:
            losses = criterion.taught(tf.square(logits[:, 0] - label), logits, batch, "number")
        return tf.reduce_sum(losses), tf.cast(tf.size(losses), tf.float32)

    def decode(
        self, example: TextExample, encoded: Encoded, outputs: Sequence[Mapping[str, np.ndarray]]
    ) -> Prediction:
        labels, logits = self.settings.labels, outputs[0]["logits"]
        if not labels:
            return {"label": float(logits[0]), "logits": logits.tolist()}
        scaled = logits / self.settings.temperature
        probabilities = expit(scaled) if self.settings.multi_label else softmax(scaled)
        [chosen] = self._chosen(logits[None])
        label: str | list[str]
        if self.settings.multi_label:
            label = [labels[index] for index in np.flatnonzero(chosen)]
            [sure] = confidence(scaled[None], chosen[None])
        else:
            label, sure = labels[chosen], probabilities[chosen]
        return {
            "label": label,
            "probabilities": probabilities.tolist(),
            "logits": logits.tolist(),
            "truncated": encoded.truncated,  # Here, so that a table's columns keep their places.
            "score": probabilities[chosen].tolist(),
            **self.uncertainty(sure),
        }

    def texts_to_explain(self, example: TextExample) -> Sequence[str]:
        return [text for text in example[:2] if text is not None]

    def decision(self, prediction: Prediction) -> Any:
        return prediction["label"]

    def score(
        self, examples: Sequence[TextExample], predictions: Sequence[Prediction]
    ) -> dict[str, float]:
        labels, gold = self.settings.labels, self._gold(examples)
        if not labels:
            return regression_scores(gold, np.array([p["logits"][0] for p in predictions]))
        chosen, loss = self._outcomes(examples, predictions)
        overall = multi_label_scores if self.settings.multi_label else class_scores
        return overall(gold, chosen, len(labels), loss) | scores_by_class(gold, chosen, labels)

    def choices(self, example: TextExample, prediction: Prediction) -> Choices:
        logits = np.array([prediction["logits"]], np.float32)
        return Choices(logits, self._chosen(logits), self._target(example)[None])

    def labels_in(self, prediction: Prediction) -> Sequence[str]:
        return prediction["label"] if self.settings.multi_label else [prediction["label"]]

    def pictures(
        self, examples: Sequence[TextExample], predictions: Sequence[Prediction]
    ) -> dict[str, np.ndarray]:
        if self.settings.multi_label or not self.settings.labels:
            return {}
        chosen = np.array([self._label_ids[answer["label"]] for answer in predictions])
        gold = self._gold(examples)
        return {"confusion_matrix": confusion_picture(gold, chosen, self.settings.labels)}

    def _chosen(self, logits: np.ndarray) -> np.ndarray:
        """Turns logits [n, C] into classes [n], or with `multi_label` into those that apply."""
        threshold = self.settings.predict_threshold
        if self.settings.multi_label:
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

    def _gold(self, examples: Sequence[TextExample]) -> np.ndarray | sparse.csr_array:
        """Returns the targets [n]; or with `multi_label`, the classes that apply, bool [n, C]."""
        if not self.settings.multi_label:
            return np.array([self._target(example) for example in examples])
        ids = [np.flatnonzero(self._target(example)) for example in examples]
        ends, columns = np.cumsum([0, *map(len, ids)]), np.concatenate(ids)
        shape = len(examples), len(self.settings.labels)
        return sparse.csr_array((np.ones(len(columns), bool), columns, ends), shape)

    def _target(self, example: TextExample) -> np.ndarray:
        if not self.settings.labels:
            return np.array(example.label, np.float32)
        if not self.settings.multi_label:
            return np.array(self._label_id(example.label), np.int32)
        applies = np.zeros(len(self._label_ids), np.float32)
        applies[[self._label_id(name) for name in self.labels_of(example)]] = 1
        return applies

    def _label_id(self, label: object) -> int:
        if label not in self._label_ids:
            raise unknown("label", str(label), self._label_ids)
        return self._label_ids[str(label)]
