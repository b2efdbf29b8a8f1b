"""Tagging: words, windows of their pieces, and each word's tag from its best window."""

from typing import TYPE_CHECKING, Any

import tensorflow as tf

from xlnet_tf.exports.endpoint import Forward, TaskEndpoint, Tensors
from xlnet_tf.exports.options import ExportOptions
from xlnet_tf.exports.request import Sample
from xlnet_tf.inference.keras_predictor import KerasPredictor
from xlnet_tf.task import Prediction
from xlnet_tf.tasks.tagging.task import TaggingTask
from xlnet_tf.text.graph_packing import lengths_of, pack
from xlnet_tf.text.graph_ragged import joined, merged, repeated, row_ids
from xlnet_tf.text.graph_windows import Windows, first_greatest
from xlnet_tf.text.graph_words import split_words
from xlnet_tf.text.symbols import UNK_ID

if TYPE_CHECKING:
    from xlnet_tf.text.graph import GraphTokenizer


def _in_iob2(tags: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """Turns each `I-` that continues nothing into its `B-`, whose index is odd and one less."""
    labels = (tags + 1) // 2
    same_label, same_row = (tf.concat([[-1], v], 0)[:-1] == v for v in (labels, rows))
    starts_with_i = (tags > 0) & (tags == 2 * labels) & ~(same_label & same_row)
    return tags - tf.cast(starts_with_i, tags.dtype)


class TaggingEndpoint(TaskEndpoint[TaggingTask]):
    """Gives `tags`, `starts` and `ends`, each [B, words] and padded, and `length` [B]."""

    def __init__(self, predictor: KerasPredictor, options: ExportOptions) -> None:
        super().__init__(predictor, options)
        self.labels = self.task.settings.tags

    @property
    def tokens_read(self) -> int:
        return (self.options.max_windows - 1) * self.task.stride + self.task.room

    @property
    def most_values_a_row(self) -> int:
        return max(3 * self.tokens_read + 2, self.max_length * len(self.labels))

    def widest(self, output: str) -> int:
        return self.max_length if output == "logits" else self.tokens_read

    def takes(self, sample: Sample) -> bool:
        words = self.task.example(sample).words
        return sum(len(self.tokenizer.encode(word)) or 1 for word in words) <= self.tokens_read

    def answer(self, inputs: Tensors, tokenizer: "GraphTokenizer", forward: Forward) -> Tensors:
        task, most = self.task, self.options.max_windows
        # One word more than the windows can hold, so that they refuse a longer text.
        words = split_words(self.whole(inputs["text"]), most * task.room + 1)
        pieces = _unknown_if_empty(tokenizer.encode(words.texts.values))
        ids = merged(words.texts, pieces)
        windows = Windows(ids, task.room, task.stride, most)
        logits = forward(pack(windows.ids))["logits"]  # [W, T, C]

        rows = tf.cast(row_ids(words.texts.row_splits), tf.int32)
        firsts = tf.cast(pieces.row_starts() - tf.gather(ids.row_starts(), rows), tf.int32)
        best = windows.best_for(firsts, rows)
        places = tf.stack([best, firsts - tf.gather(windows.starts, best)], axis=1)
        logits = tf.gather_nd(logits, places)  # [words, C]
        tags = tf.gather(task.settings.tags, _in_iob2(first_greatest(logits), rows))
        sure = tf.reduce_max(tf.nn.softmax(logits / task.settings.temperature), 1)
        least_sure = tf.math.unsorted_segment_min(sure, rows, tf.size(inputs["text"]))
        return {
            "tags": words.texts.with_values(tags).to_tensor(),
            "starts": words.starts.to_tensor(),
            "ends": words.ends.to_tensor(),
            "length": lengths_of(words.texts),
            "truncated": tf.zeros(tf.shape(inputs["text"]), tf.bool),
            **self.uncertainty(least_sure),
        }

    def as_outputs(self, prediction: Prediction) -> dict[str, Any]:
        return {name: value for name, value in prediction.items() if name != "entities"}


def _unknown_if_empty(pieces: tf.RaggedTensor) -> tf.RaggedTensor:
    return joined(pieces, repeated(UNK_ID, pieces.row_lengths() == 0))
