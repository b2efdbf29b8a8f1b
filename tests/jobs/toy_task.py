"""A task that the package does not have: counting a text's words."""

import dataclasses

import keras
import numpy as np

import xlnet_tf
from xlnet_tf.options import setting


class CountTask(xlnet_tf.Task):
    label_fields = ()

    @dataclasses.dataclass(frozen=True)
    class options_type(xlnet_tf.Task.options_type):
        unit: int = setting(4, "Words that count as 1.", minimum=1)

    def encode(self, example, training=False):
        return self.encoded(example["text"], **{"label": self._count(example)} if training else {})

    def build_head(self, width):
        layers = [keras.layers.Dense(8, "tanh"), keras.layers.Dense(1)]
        return keras.Sequential([keras.Input([width]), *layers])

    def losses(self, model, batch, seed):
        return (model(batch, seed=seed)[:, 0] - batch["label"]) ** 2

    def decode(self, example, encoded, outputs):
        return {"count": float(outputs[0]["logits"][0])}

    def score(self, examples, predictions):
        errors = [p["count"] - self._count(e) for e, p in zip(examples, predictions, strict=True)]
        return {"eval_loss": float(np.mean(np.square(errors)))}

    def _count(self, example):
        return len(example["text"].split()) / self.options.unit
