"""A task that the package does not have: counting a text's words."""

import dataclasses

import numpy as np
import tensorflow as tf

from xlnet_tf import XLNetClassifier
from xlnet_tf.options import setting
from xlnet_tf.task import TOKEN_AXES, Encoded, Task, text_inputs
from xlnet_tf.task_options import TaskOptions
from xlnet_tf.text.packing import fitted_row


class CountTask(Task):
    kind, label_fields, axes = "count", (), TOKEN_AXES | {"count": ""}

    @dataclasses.dataclass(frozen=True)
    class options_type(TaskOptions):
        unit: int = setting(4, "Words that count as 1.", minimum=1)

    def build_model(self, backbone):
        return XLNetClassifier(backbone, 1, "count")

    def encode(self, example, training=False):
        row, truncated = fitted_row([self.tokenizer.encode(example["text"])], self.max_length)
        return Encoded([row | ({"count": self._count(example)} if training else {})], truncated)

    def loss(self, model, batch, seed):
        errors = model(text_inputs(batch), seed=seed)[:, 0] - batch["count"]
        return tf.reduce_sum(errors**2), tf.cast(tf.size(errors), tf.float32)

    def decode(self, example, encoded, outputs):
        return {"logits": outputs[0]["logits"].tolist()}

    def score(self, examples, predictions):
        errors = [
            p["logits"][0] - self._count(e) for e, p in zip(examples, predictions, strict=True)
        ]
        return {"eval_loss": float(np.mean(np.square(errors)))}

    def _count(self, example):
        return np.array(len(example["text"].split()) / self.options.unit, np.float32)
