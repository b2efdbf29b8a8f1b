"""The tokenizer in TensorFlow ops, for `tf.data` pipelines and for exports."""

import tensorflow as tf
import tensorflow_text

from xlnet_tf.text.graph_cleaning import GraphCleaner
from xlnet_tf.text.tokenizer import XLNetTokenizer


class GraphTokenizer(tf.Module):
    """Gives the ids of `tokenizer`, for a batch of strings. Invalid UTF-8 reads as U+FFFD."""

    def __init__(self, tokenizer: XLNetTokenizer) -> None:
        super().__init__(name="tokenizer")
        self._clean = GraphCleaner(tokenizer.uncased, tokenizer.keep_accents)
        self._sentencepiece = tensorflow_text.SentencepieceTokenizer(tokenizer.vocabulary)
        splits = tokenizer.comma_splits
        parts = [splits.get(whole, [whole]) for whole in range(tokenizer.vocabulary_size)]
        self._parts = tf.RaggedTensor.from_row_lengths(
            tf.constant([part for row in parts for part in row]),
            tf.constant([len(row) for row in parts], tf.int64),
        )

    def encode(self, text: tf.Tensor) -> tf.RaggedTensor:
        """Returns int32 ids [B, None], without special tokens, for strings [B]."""
        wholes = self._sentencepiece.tokenize(self._clean(text).text)
        return wholes.with_values(tf.gather(self._parts, wholes.values)).merge_dims(1, 2)
