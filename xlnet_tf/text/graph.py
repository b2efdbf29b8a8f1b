"""The tokenizer in TensorFlow ops, for `tf.data` pipelines and for exports."""

from typing import NamedTuple

import tensorflow as tf
import tensorflow_text

from xlnet_tf.text.graph_cleaning import GraphCleaner, num_characters, valid_utf8
from xlnet_tf.text.graph_packing import joined, merged, repeated, row_ids
from xlnet_tf.text.offsets import characters_after_parts
from xlnet_tf.text.symbols import WORD_MARKER
from xlnet_tf.text.tokenizer import XLNetTokenizer

_ITSELF = -1
_CUT = b"\xff"  # No valid UTF-8 has this byte.


class GraphPieces(NamedTuple):
    """`offsets.Pieces` for a batch: three int32 tensors [B, None]."""

    ids: tf.RaggedTensor
    starts: tf.RaggedTensor
    ends: tf.RaggedTensor


class GraphTokenizer(tf.Module):
    """Gives the ids of `tokenizer`, for a batch of strings. Invalid UTF-8 reads as U+FFFD."""

    def __init__(self, tokenizer: XLNetTokenizer) -> None:
        super().__init__(name="tokenizer")
        self._clean = GraphCleaner(tokenizer.uncased, tokenizer.keep_accents)
        self._sentencepiece = tensorflow_text.SentencepieceTokenizer(tokenizer.vocabulary)
        self._marker_id = tokenizer.processor.piece_to_id(WORD_MARKER)
        self._added = tuple(tokenizer.added_ids)
        self._added_pattern = tokenizer.added_pattern
        self._first_added = tokenizer.vocabulary_size - len(self._added)
        # A row for each piece like `1994,`, and a last one for any piece that is not split.
        splits = dict(sorted(tokenizer.comma_splits.items()))
        self._split_ids = tf.constant([*splits, tokenizer.vocabulary_size])
        self._parts = tf.ragged.constant([*splits.values(), [_ITSELF]])
        following = [characters_after_parts(tokenizer, whole) for whole in splits]
        self._characters_after_parts = tf.ragged.constant([*following, [0]])

    def encode(self, text: tf.Tensor) -> tf.RaggedTensor:
        """Returns int32 ids [B, None], without special tokens, for strings [B]."""
        if not self._added:
            return self._plain_ids(text)
        parts, plain, added = self._split_at_added(text)
        return merged(parts, joined(self._plain_ids(plain), added))

    def encode_with_offsets(self, text: tf.Tensor) -> GraphPieces:
        """Returns the ids with their offsets in the raw text, by `offsets.Pieces`' rules."""
        if not self._added:
            return self._plain_pieces(text)
        parts, plain, added = self._split_at_added(text)
        lengths = num_characters(parts.values)
        added_ends = added.with_values(tf.gather(lengths, row_ids(added.row_splits)))
        of_added = added, tf.zeros_like(added), added_ends
        ids, starts, ends = map(joined, self._plain_pieces(plain), of_added)
        before = tf.cumsum(lengths, exclusive=True)
        before -= tf.gather(before, tf.gather(parts.row_splits, row_ids(parts.row_splits)))
        offsets = tf.gather(before, row_ids(ids.row_splits))
        in_text = (places.with_values(places.values + offsets) for places in (starts, ends))
        return GraphPieces(*(merged(parts, values) for values in (ids, *in_text)))

    def _split_at_added(
        self, text: tf.Tensor
    ) -> tuple[tf.RaggedTensor, tf.Tensor, tf.RaggedTensor]:
        """Returns the n parts that `XLNetTokenizer.split_at_added` gives, [B, None].

        With them come each part's plain text [n], and its id if it is an added token [n, None].
        """
        rewrite = _CUT + rb"\0" + _CUT
        marked = tf.strings.regex_replace(valid_utf8(text), self._added_pattern, rewrite)
        parts = tf.strings.split(marked, _CUT)
        matches = tf.equal(parts.values[:, None], self._added)
        is_added = tf.reduce_any(matches, 1)
        ids = self._first_added + tf.cast(tf.where(matches)[:, 1], tf.int32)
        return parts, tf.where(is_added, "", parts.values), repeated(0, is_added).with_values(ids)

    def _plain_ids(self, text: tf.Tensor) -> tf.RaggedTensor:
        return self._split_commas(self._sentencepiece.tokenize(self._clean(text).text))

    def _plain_pieces(self, text: tf.Tensor) -> GraphPieces:
        cleaned, origins = self._clean(text)
        wholes, first_bytes, end_bytes = self._sentencepiece.tokenize_with_offsets(cleaned)
        ids = self._split_commas(wholes)

        # From here on, places count through all rows, each with one character added for its end.
        closed = cleaned + "."
        all_rows = tf.strings.reduce_join(closed)
        characters, character_bytes = tf.strings.unicode_decode_with_offsets(all_rows, "UTF-8")
        row_bytes = tf.cumsum(tf.cast(tf.strings.length(closed), tf.int64), exclusive=True)
        after = tf.gather(self._characters_after_parts, self._table_rows(wholes))
        row_offsets = tf.gather(row_bytes, row_ids(wholes.row_splits))
        whole_of_part = row_ids(after.row_splits)

        def place_by_part(in_row: tf.RaggedTensor) -> tf.Tensor:
            in_all = tf.cast(in_row.values, tf.int64) + row_offsets
            return tf.gather(tf.searchsorted(character_bytes, in_all), whole_of_part)

        whole_starts = place_by_part(first_bytes)
        ends = tf.maximum(place_by_part(end_bytes) - after.values, whole_starts)
        starts = tf.maximum(tf.pad(ends, [[1, 0]])[:-1], whole_starts)
        non_spaces = tf.cast(tf.where(characters != ord(" "))[:, 0], tf.int32)
        starts = tf.minimum(tf.gather(non_spaces, tf.searchsorted(non_spaces, starts)), ends)
        ends = tf.where(ids.values == self._marker_id, ends, tf.maximum(ends, starts + 1))
        raw_offsets = _in_raw_text(origins.values, starts, ends)
        return GraphPieces(ids, *map(ids.with_values, raw_offsets))

    def _split_commas(self, wholes: tf.RaggedTensor) -> tf.RaggedTensor:
        parts = tf.gather(self._parts, self._table_rows(wholes))
        own = tf.gather(wholes.values, row_ids(parts.row_splits))
        parts = parts.with_values(tf.where(parts.values == _ITSELF, own, parts.values))
        return merged(wholes, parts)

    def _table_rows(self, wholes: tf.RaggedTensor) -> tf.Tensor:
        found = tf.searchsorted(self._split_ids, wholes.values)
        is_split = tf.gather(self._split_ids, found) == wholes.values
        return tf.where(is_split, found, tf.size(self._split_ids) - 1)


def _in_raw_text(origins: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> tuple:
    raw_starts = tf.gather(origins, starts)
    last_characters = tf.gather(origins, tf.maximum(ends - 1, 0))
    raw_ends = tf.maximum(tf.gather(origins, ends), last_characters + 1)
    return raw_starts, tf.where(ends > starts, raw_ends, raw_starts)
