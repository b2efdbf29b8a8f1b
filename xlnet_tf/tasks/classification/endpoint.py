"""Classes, regression and ranking: a row for one text or for two."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import tensorflow as tf

from xlnet_tf.exports.endpoint import Forward, TaskEndpoint, TaskT, Tensors, Variant
from xlnet_tf.exports.options import ExportOptions
from xlnet_tf.exports.refusals import after, require
from xlnet_tf.exports.request import Sample
from xlnet_tf.inference.keras_predictor import KerasPredictor
from xlnet_tf.task import Prediction
from xlnet_tf.tasks.classification.task import ClassificationTask
from xlnet_tf.text.graph_packing import pack_to_fit
from xlnet_tf.text.graph_windows import first_greatest

if TYPE_CHECKING:
    from xlnet_tf.text.graph import GraphTokenizer


class _Regress(Variant):
    method = tf.saved_model.REGRESS_METHOD_NAME

    def outputs(self, usual: Tensors) -> Tensors:
        return {tf.saved_model.REGRESS_OUTPUTS: usual["logits"][:, 0]}


class _Classify(Variant):
    method = tf.saved_model.CLASSIFY_METHOD_NAME

    def __init__(self, labels: Sequence[str]) -> None:
        self._labels = labels

    def outputs(self, usual: Tensors) -> Tensors:
        scores = usual["probabilities"]
        classes = tf.broadcast_to(self._labels, (tf.shape(scores)[0], len(self._labels)))
        return {
            tf.saved_model.CLASSIFY_OUTPUT_CLASSES: classes,
            tf.saved_model.CLASSIFY_OUTPUT_SCORES: scores,
        }


class LogitsEndpoint(TaskEndpoint[TaskT]):
    """Gives `logits` [B, C]. If C is 1, it also serves the Regress API."""

    def __init__(self, predictor: KerasPredictor, options: ExportOptions) -> None:
        super().__init__(predictor, options)
        if getattr(self.model, "num_classes", None) == 1:
            self.variants = {"regress": _Regress()}

    @property
    def tokens_read(self) -> int:
        return self.max_length

    def takes(self, sample: Sample) -> bool:
        return len(self.rows(sample)[0]["token_ids"]) <= self.max_length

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


class ClassificationEndpoint(LogitsEndpoint[ClassificationTask]):
    """For classes, also gives `probabilities` [B, C] and `label` [B], and serves the Classify API.

    With `multi_label`, `label` is [B, C]: the classes that apply, and then empty strings.
    """

    def __init__(self, predictor: KerasPredictor, options: ExportOptions) -> None:
        super().__init__(predictor, options)
        if self.labels:
            self.variants = {"classify": _Classify(self.labels)}

    def answer(self, inputs: Tensors, tokenizer: "GraphTokenizer", forward: Forward) -> Tensors:
        outputs = super().answer(inputs, tokenizer, forward)
        settings, logits = self.task.settings, outputs["logits"]
        labels, threshold = settings.labels, settings.predict_threshold
        if not labels:
            return outputs
        scaled = logits / settings.temperature
        if settings.multi_label:
            applies, probabilities = logits > threshold, tf.sigmoid(scaled)
            label = tf.ragged.boolean_mask(tf.broadcast_to(labels, tf.shape(logits)), applies)
            label = label.to_tensor(shape=[None, len(labels)])
            sure = tf.reduce_prod(tf.sigmoid(tf.where(applies, scaled, -scaled)), 1)
        else:
            if len(labels) == 2:
                chosen = tf.cast(logits[:, 1] - logits[:, 0] > threshold, tf.int32)
            else:
                chosen = first_greatest(logits)
            label, probabilities = tf.gather(labels, chosen), tf.nn.softmax(scaled)
            sure = tf.reduce_sum(probabilities * tf.one_hot(chosen, len(labels)), 1)
        return outputs | {"label": label, "probabilities": probabilities} | self.uncertainty(sure)

    def as_outputs(self, prediction: Prediction) -> dict[str, Any]:
        settings = self.task.settings
        if not settings.labels:
            return {"logits": prediction["logits"]}
        prediction = super().as_outputs(prediction)
        if settings.multi_label:
            unused = [""] * (len(settings.labels) - len(prediction["label"]))
            return prediction | {"label": prediction["label"] + unused}
        return prediction
