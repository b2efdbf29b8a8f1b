"""`words.word_spans` for a batch, in TensorFlow ops."""

from typing import NamedTuple

import tensorflow as tf

from xlnet_tf.text.graph_cleaning import num_characters, plain_spaces
from xlnet_tf.text.graph_ragged import row_ids
from xlnet_tf.text.words import WORD_PATTERN


class Words(NamedTuple):
    """Three tensors [B, None]. Offsets count code points."""

    texts: tf.RaggedTensor
    starts: tf.RaggedTensor
    ends: tf.RaggedTensor


def split_words(text: tf.Tensor, most: int) -> Words:
    """Returns the first `most` words of each string of [B]."""
    marked = tf.strings.regex_replace(plain_spaces(text), WORD_PATTERN, "\\0\t")
    with_spaces = tf.strings.split(marked, "\t", most)[:, :-1]  # The last part is all the rest.
    words = tf.strings.strip(with_spaces)
    bounds = tf.pad(tf.cumsum(num_characters(with_spaces.values)), [[1, 0]])
    row_offsets = tf.gather(bounds, words.row_starts())
    ends = bounds[1:] - tf.gather(row_offsets, row_ids(words.row_splits))
    starts = ends - num_characters(words.values)
    return Words(words, words.with_values(starts), words.with_values(ends))
