"""Classes and regression: a row for one text or for two."""

from typing import TYPE_CHECKING

import tensorflow as tf

from xlnet_tf.exports.endpoint import Forward, LogitsEndpoint, Variant
from xlnet_tf.exports.limits import Tensors
from xlnet_tf.task import Task
from xlnet_tf.tasks.classification.options import ClassificationOptions
from xlnet_tf.tasks.classification.reading import TextExample
from xlnet_tf.text.graph_windows import first_greatest

if TYPE_CHECKING:
    from xlnet_tf.text.graph import GraphTokenizer


class ClassificationEndpoint(LogitsEndpoint[Task[ClassificationOptions, TextExample]]):
    """For classes, also gives `probabilities` [B, C] and `label` [B], and serves the Classify API.

    With `multi_label`, `label` is [B, C]: the classes that apply, and then empty strings.
    """

    decodes = True

    def variants(self) -> dict[str, Variant]:
        if not self.labels:
            return super().variants()
        return {"classify": Variant(self._classify, method=tf.saved_model.CLASSIFY_METHOD_NAME)}

    def answer(self, inputs: Tensors, tokenizer: "GraphTokenizer", forward: Forward) -> Tensors:
        outputs = super().answer(inputs, tokenizer, forward)
        settings, logits = self.task.options, outputs["logits"]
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

    def _classify(self, usual: Tensors) -> Tensors:
        scores = usual["probabilities"]
        classes = tf.broadcast_to(self.labels, (tf.shape(scores)[0], len(self.labels)))
        return {
            tf.saved_model.CLASSIFY_OUTPUT_CLASSES: classes,
            tf.saved_model.CLASSIFY_OUTPUT_SCORES: scores,
        }
