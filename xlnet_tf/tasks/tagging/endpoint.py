"""Tagging: words, windows of their pieces, and each word's tag from its best window."""

from typing import TYPE_CHECKING

import tensorflow as tf

from xlnet_tf.exports.endpoint import Forward, Sample, TaskEndpoint
from xlnet_tf.exports.limits import Tensors
from xlnet_tf.task import Task
from xlnet_tf.tasks.tagging.options import TaggingOptions
from xlnet_tf.tasks.tagging.tags import Sentence
from xlnet_tf.text.graph_cleaning import num_characters, plain_spaces
from xlnet_tf.text.graph_packing import joined, lengths_of, merged, pack, repeated, row_ids
from xlnet_tf.text.graph_windows import Windows, first_greatest
from xlnet_tf.text.symbols import UNK_ID
from xlnet_tf.text.words import word_pattern

if TYPE_CHECKING:
    from xlnet_tf.text.graph import GraphTokenizer


def _in_iob2(tags: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """Turns each `I-` that continues nothing into its `B-`, whose index is odd and one less."""
    labels = (tags + 1) // 2
    same_label, same_row = (tf.concat([[-1], v], 0)[:-1] == v for v in (labels, rows))
    starts_with_i = (tags > 0) & (tags == 2 * labels) & ~(same_label & same_row)
    return tags - tf.cast(starts_with_i, tags.dtype)


class TaggingEndpoint(TaskEndpoint[Task[TaggingOptions, Sentence]]):
    """Gives `tags`, `starts` and `ends`, each [B, words] and padded, and `length` [B]."""

    @property
    def tokens_read(self) -> int:
        return (self.options.max_windows - 1) * self.task.options.stride + self.task.options.room

    @property
    def most_values_a_row(self) -> int:
        return max(3 * self.tokens_read + 2, self.max_length * len(self.labels))

    def widest(self, output: str) -> int:
        return self.max_length if output == "logits" else self.tokens_read

    def takes(self, sample: Sample) -> bool:
        words = self.task.example(sample).words
        return sum(len(self.tokenizer.encode(word)) or 1 for word in words) <= self.tokens_read

    def answer(self, inputs: Tensors, tokenizer: "GraphTokenizer", forward: Forward) -> Tensors:
        settings, most = self.task.options, self.options.max_windows
        # One word more than the windows can hold, so that they refuse a longer text.
        text, pattern = self.whole(inputs["text"]), word_pattern(self.tokenizer.added_ids)
        words, starts, ends = _split_words(text, pattern, most * settings.room + 1)
        pieces = _unknown_if_empty(tokenizer.encode(words.values))
        ids = merged(words, pieces)
        windows = Windows(ids, settings.room, settings.stride, most)
        logits = forward(pack(windows.ids))["logits"]  # [W, T, C]

        rows = tf.cast(row_ids(words.row_splits), tf.int32)
        firsts = tf.cast(pieces.row_starts() - tf.gather(ids.row_starts(), rows), tf.int32)
        best = windows.best_for(firsts, rows)
        places = tf.stack([best, firsts - tf.gather(windows.starts, best)], axis=1)
        logits = tf.gather_nd(logits, places)  # [words, C]
        chosen = first_greatest(logits)
        tags = tf.gather(self.labels, chosen if settings.word_tags else _in_iob2(chosen, rows))
        sure = tf.reduce_max(tf.nn.softmax(logits / settings.temperature), 1)
        least_sure = tf.math.unsorted_segment_min(sure, rows, tf.size(inputs["text"]))
        return {
            "tags": words.with_values(tags).to_tensor(),
            "starts": starts.to_tensor(),
            "ends": ends.to_tensor(),
            "length": lengths_of(words),
            "truncated": tf.zeros(tf.shape(inputs["text"]), tf.bool),
            **self.uncertainty(least_sure),
        }


def _unknown_if_empty(pieces: tf.RaggedTensor) -> tf.RaggedTensor:
    return joined(pieces, repeated(UNK_ID, pieces.row_lengths() == 0))


def _split_words(text: tf.Tensor, pattern: str, most: int) -> tuple[tf.RaggedTensor, ...]:
    """`word_spans` for strings [B]: the first `most` words, their starts and their ends."""
    marked = tf.strings.regex_replace(plain_spaces(text), pattern, "\\0\t")
    with_spaces = tf.strings.split(marked, "\t", most)[:, :-1]  # The last part is all the rest.
    words = tf.strings.strip(with_spaces)
    bounds = tf.pad(tf.cumsum(num_characters(with_spaces.values)), [[1, 0]])
    row_offsets = tf.gather(bounds, words.row_starts())
    ends = bounds[1:] - tf.gather(row_offsets, row_ids(words.row_splits))
    starts = ends - num_characters(words.values)
    return words, words.with_values(starts), words.with_values(ends)
