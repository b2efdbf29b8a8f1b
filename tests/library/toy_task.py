"""A task that the package does not have: counting a text's words."""

import dataclasses

import numpy as np
import tensorflow as tf

from xlnet_tf import files
from xlnet_tf.config.options import option
from xlnet_tf.config.task import TaskSettings
from xlnet_tf.data.columns import Columns
from xlnet_tf.data.lines import ReadWarnings
from xlnet_tf.data.options import TableOptions
from xlnet_tf.data.tables import read_table
from xlnet_tf.jobs.specs.spec import Split, TaskSpec
from xlnet_tf.model.inputs import text_inputs
from xlnet_tf.task import TOKEN_AXES, Encoded, Task
from xlnet_tf.tasks.classification.model import XLNetClassifier
from xlnet_tf.text.packing import fitted_row


@dataclasses.dataclass(frozen=True)
class CountSettings(TaskSettings):
    unit: int = option(4, "Words that count as 1.", minimum=1)


class CountSpec(TaskSpec):
    def read_split(self, split, known, labelled):
        source = self.source(split)
        rows = read_table(source, Columns(["text"]), TableOptions(), ReadWarnings(source))
        return Split([cells["text"] for _, cells in rows])

    def records(self, examples):
        return [{"text": text} for text in examples]

    def result_names(self):
        return [f"{self.split_to_predict}_counts.json"]

    def write(self, paths, task, answered):
        files.write_json(paths[0], {text: answer["logits"] for text, answer in answered})


class CountTask(Task):
    kind, settings_type, input_fields, main_metric = "count", CountSettings, ("text",), "eval_loss"
    axes = TOKEN_AXES | {"count": ""}

    def build_model(self, backbone):
        return XLNetClassifier(backbone, 1, "count")

    def example(self, value):
        return self.texts_of(value)[0]

    def encode(self, example, training=False):
        row, truncated = fitted_row([self.tokenizer.encode(example)], self.max_length)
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

    def _count(self, text):
        return np.array(len(text.split()) / self.settings.unit, np.float32)
