"""A class, or a number, for a text or a pair of texts."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from scipy.special import softmax

from xlnet_tf.config.benchmarks import BENCHMARKS
from xlnet_tf.config.classification import ClassificationSettings
from xlnet_tf.data.examples import TextExample
from xlnet_tf.errors import unknown
from xlnet_tf.layers.base import Tensor
from xlnet_tf.metrics.classification import class_scores, regression_scores
from xlnet_tf.models.backbone import XLNetBackbone
from xlnet_tf.models.classifier import XLNetClassifier
from xlnet_tf.tasks.task import TOKEN_AXES, Encoded, Prediction, Task
from xlnet_tf.text.packing import kept_lengths, pack
from xlnet_tf.text.tokenizer import XLNetTokenizer


class ClassificationTask(Task[ClassificationSettings, TextExample]):
    """Predicts `label`, `probabilities` and `logits`; for regression, `label` and `logits`."""

    kind = "classification"
    settings_type = ClassificationSettings

    def __init__(self, settings: ClassificationSettings, tokenizer: XLNetTokenizer) -> None:
        super().__init__(settings, tokenizer)
        self.input_fields = ("text", "text_pair") if settings.pair else ("text",)
        self.axes = {**TOKEN_AXES, "label": ""}
        self.main_metric = "eval_accuracy" if settings.labels else "eval_pearsonr"
        if settings.task_name in BENCHMARKS:
            self.main_metric = BENCHMARKS[settings.task_name].metric
        self._label_ids = {label: index for index, label in enumerate(settings.labels)}

    def build_model(self, backbone: XLNetBackbone) -> keras.Model:
        settings = self.settings
        return XLNetClassifier(
            backbone,
            len(settings.labels) or 1,
            settings.head_scope,
            settings.summary_type,
            settings.use_summ_proj,
        )

    def example(self, value: Any) -> TextExample:
        return TextExample(*self.fields_of(value))

    def encode(self, example: TextExample, training: bool = False) -> Encoded:
        texts = [self.tokenizer.encode(text) for text in example[:2] if text is not None]
        lengths = [len(ids) for ids in texts]
        kept = kept_lengths(lengths, self.settings.max_seq_length)
        row = pack(*(ids[:length] for ids, length in zip(texts, kept, strict=True)))
        if training:
            row["label"] = self._target(example)
        return Encoded([row], truncated=kept != lengths)

    def loss(self, model: keras.Model, batch: Mapping[str, Tensor], seed: Tensor) -> tuple:
        logits = model(batch, seed=seed)  # [B, C]
        if self.settings.labels:
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(batch["label"], logits)
        else:
            losses = tf.square(logits[:, 0] - batch["label"])
        return tf.reduce_sum(losses), tf.cast(tf.size(losses), tf.float32)

    def decode(
        self, example: TextExample, encoded: Encoded, outputs: Sequence[Mapping[str, np.ndarray]]
    ) -> Prediction:
        labels, logits = self.settings.labels, outputs[0]["logits"]
        if not labels:
            return {"label": float(logits[0]), "logits": logits.tolist()}
        chosen = int(logits.argmax())
        if len(labels) == 2:
            chosen = int(logits[1] - logits[0] > self.settings.predict_threshold)
        probabilities = softmax(logits).tolist()
        return {"label": labels[chosen], "probabilities": probabilities, "logits": logits.tolist()}

    def score(
        self, examples: Sequence[TextExample], predictions: Sequence[Prediction]
    ) -> dict[str, float]:
        gold = np.array([self._target(example) for example in examples])
        logits = np.array([prediction["logits"] for prediction in predictions])
        if self.settings.labels:
            return class_scores(gold, logits, logits.argmax(1))
        return regression_scores(gold, logits[:, 0])

    def _target(self, example: TextExample) -> np.ndarray:
        if not self.settings.labels:
            return np.array(example.label, np.float32)
        if example.label not in self._label_ids:
            raise unknown("label", str(example.label), self._label_ids)
        return np.array(self._label_ids[example.label], np.int32)
