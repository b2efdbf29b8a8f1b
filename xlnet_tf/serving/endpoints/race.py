"""Multiple choice: a row for each option, folded back into a row a question."""

from typing import TYPE_CHECKING

import tensorflow as tf

from xlnet_tf.config.export import ExportOptions
from xlnet_tf.inference.predictor import Predictor
from xlnet_tf.serving.endpoints.endpoint import Forward, TaskEndpoint, Tensors
from xlnet_tf.serving.request import Sample
from xlnet_tf.tasks.race import BLANK, RaceTask
from xlnet_tf.text.graph_packing import cut, lengths_of, pack
from xlnet_tf.text.graph_windows import first_greatest

if TYPE_CHECKING:
    from xlnet_tf.text.graph import GraphTokenizer

_MOST_FILLED_BYTES = 1 << 20
"""Many blanks times a long option could fill the server's memory. Only the end is read anyway."""


class RaceEndpoint(TaskEndpoint[RaceTask]):
    """Gives `logits` and `probabilities` [B, O], and `choice` [B].

    Empty strings at the end of a row of `options` [B, O] are padding.
    """

    def __init__(self, predictor: Predictor, options: ExportOptions) -> None:
        super().__init__(predictor, options)
        self.inputs = {**self.inputs, "options": tf.TensorSpec([None, None], tf.string)}

    def answer(self, inputs: Tensors, tokenizer: "GraphTokenizer", forward: Forward) -> Tensors:
        options = _without_padding(inputs["options"])
        rows = options.value_rowids()  # The question of each option.
        filled = _with_options(tf.gather(inputs["question"], rows), options.values)
        whole = tokenizer.encode(filled)
        kept = whole[:, -self.task.question_limit :]
        articles = tokenizer.encode(inputs["context"])
        lengths, room = tf.gather(lengths_of(articles), rows), self.task.room - lengths_of(kept)
        packed = pack(cut(articles, 0, tf.minimum(lengths, room), rows), kept)
        batch = {name: options.with_values(values).to_tensor() for name, values in packed.items()}
        logits = forward(batch)["logits"]  # Padding's are far below any option's.
        is_cut = (lengths > room) | (lengths_of(kept) < lengths_of(whole))
        return {
            "logits": logits,
            "probabilities": tf.nn.softmax(logits),
            "choice": first_greatest(logits),
            "truncated": tf.reduce_any(options.with_values(is_cut).to_tensor(), 1),
        }

    def samples(self) -> list[Sample]:
        samples = [
            {**sample, "options": ["At noon.", "Never", "By the café"][: 3 - index % 2]}
            for index, sample in enumerate(super().samples())
        ]
        samples[1]["question"] = f"The ferry left {BLANK} ."
        return list(samples)


def _without_padding(options: tf.Tensor) -> tf.RaggedTensor:
    """Returns [B, None], with at least one option a row."""
    options = tf.pad(options, [[0, 0], [0, 1]])
    numbers = tf.range(tf.shape(options)[1]) + 1
    counts = tf.reduce_max(tf.where(options == "", 1, numbers), 1)
    return tf.RaggedTensor.from_tensor(options, tf.cast(counts, tf.int64))


def _with_options(questions: tf.Tensor, options: tf.Tensor) -> tf.Tensor:
    """`race.with_option` for strings [n]."""
    has_blank = lengths_of(tf.strings.split(questions, BLANK, 1)) > 1
    parts = tf.strings.split(tf.where(has_blank, questions, questions + f" {BLANK}"), BLANK)
    most_blanks = 1 + _MOST_FILLED_BYTES // (1 + tf.strings.length(options))
    counts = tf.minimum(lengths_of(parts), most_blanks + 1)
    parts = cut(parts, lengths_of(parts) - counts, counts)
    rows = parts.value_rowids()
    is_first = tf.range(tf.size(rows, tf.int64)) == tf.gather(parts.row_starts(), rows)
    before = tf.where(is_first, "", tf.gather(options, rows))
    return tf.strings.unsorted_segment_join(before + parts.values, rows, tf.size(options))
