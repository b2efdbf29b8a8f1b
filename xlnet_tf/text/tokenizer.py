"""Text to ids, exactly as the released models saw it."""

import functools
import logging
import operator
import re
from collections.abc import Iterable, Mapping, Set

import numpy as np
import sentencepiece

from xlnet_tf import files
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.checkpoints.vocabulary import added_tokens, casing_of, with_added_tokens
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.text.cleaning import clean
from xlnet_tf.text.options import RowOptions
from xlnet_tf.text.packing import fitted_row, padded_batch
from xlnet_tf.text.symbols import CLS_ID, SEP_ID, SPECIAL_SYMBOLS, WORD_MARKER

_log = logging.getLogger(__name__)

ORIGINAL_VOCABULARY_SIZE = 32_000
"""The rows of every table of the 2019 code, and what its records say, whatever the vocabulary."""


class XLNetTokenizer:
    """SentencePiece with XLNet's cleaning before it and its splitting of `1994,` after it.

    >>> tokenizer = XLNetTokenizer.from_checkpoint("xlnet-base-cased")
    >>> tokenizer.decode(tokenizer.encode("Some text."))
    'Some text.'
    >>> inputs = tokenizer(["A fine film.", "A waste."], max_seq_length=64)  # For a model.

    Args:
        vocabulary: The content of a `spiece.model` file.
        uncased: Whether to lower-case text. By default, as for the text that the vocabulary was
            learned from.
        keep_accents: Whether to leave accents on letters. By default, likewise.
    """

    def __init__(
        self, vocabulary: bytes, uncased: bool | None = None, keep_accents: bool | None = None
    ) -> None:
        self.vocabulary = vocabulary
        self.processor = _load(vocabulary)
        own = casing_of(vocabulary) if None in (uncased, keep_accents) else {}
        self.uncased = own["uncased"] if uncased is None else uncased
        self.keep_accents = own["keep_accents"] if keep_accents is None else keep_accents
        tokens = added_tokens(vocabulary)
        first = self.vocabulary_size - len(tokens)
        self.added_ids = {token: token_id for token_id, token in enumerate(tokens, first)}
        """The id of each token that `add_tokens` added."""
        self.added_pattern = "|".join(map(re.escape, sorted(tokens, key=len, reverse=True)))
        """Matches the longest of them, in Python and in RE2. It is empty if there are none."""

    def __call__(
        self,
        texts: Iterable[str],
        text_pairs: Iterable[str] | None = None,
        max_seq_length: int = RowOptions.max_seq_length,
    ) -> dict[str, np.ndarray]:
        """Returns what the models take: a row `text <sep> [pair <sep>] <cls>` for each text.

        >>> inputs = tokenizer(["A man sings."], ["Someone sings."], max_seq_length=64)
        >>> logits = classifier.predict(inputs)

        Args:
            texts: A list, a NumPy array or a pandas Series of strings. A lone string is one row.
            text_pairs: The second text of each row.
            max_seq_length: Rows are cut, the longer text first, and padded at the end to this.

        Returns:
            int32 `token_ids` and `segment_ids`, and a `padding_mask` that is true for real
            tokens, each [texts, max_seq_length].
        """
        length = RowOptions(max_seq_length=max_seq_length).max_seq_length
        columns = [_strings(texts, "texts")]
        if text_pairs is not None:
            columns.append(_strings(text_pairs, "text_pairs"))
        if len(columns[0]) != len(columns[-1]):
            raise XLNetError(f"There are {len(columns[0])} texts and {len(columns[1])} text_pairs.")
        encoded = ([self.encode(text) for text in row] for row in zip(*columns, strict=True))
        return padded_batch([fitted_row(ids, length)[0] for ids in encoded], length)

    @classmethod
    def from_file(
        cls, path: files.Path, uncased: bool | None = None, keep_accents: bool | None = None
    ) -> "XLNetTokenizer":
        """Reads a `spiece.model` file. The other arguments are the constructor's."""
        vocabulary = files.read_bytes(path)
        try:
            return cls(vocabulary, uncased, keep_accents)
        except XLNetError as error:
            raise XLNetError(f"{path}: {error}") from None

    @classmethod
    def from_checkpoint(
        cls, path: files.Path, uncased: bool | None = None, keep_accents: bool | None = None
    ) -> "XLNetTokenizer":
        """Returns the tokenizer of a model.

        Args:
            path: Any name of a model, such as "xlnet-base-cased" or a training folder.
            uncased: Whether to lower-case text. By default, as in the model's training.
            keep_accents: Whether to leave accents on letters. By default, likewise.
        """
        source = ModelSource.open(path)
        stored = source.settings
        return cls.from_file(
            source.vocabulary_path,
            stored.get("uncased", False) if uncased is None else uncased,
            stored.get("keep_accents", False) if keep_accents is None else keep_accents,
        )

    @property
    def vocabulary_size(self) -> int:
        """The number of pieces, special ones included."""
        return self.processor.get_piece_size()

    def encode(self, text: str) -> list[int]:
        """Returns the ids of `text`, without special tokens. A typed `<sep>` is just text."""
        ids = []
        for part in self.split_at_added(text):
            ids += [self.added_ids[part]] if part in self.added_ids else self._encode_plain(part)
        return ids

    def split_at_added(self, text: str) -> list[str]:
        """Returns the added tokens in `text`, as typed, and the stretches around them, in order.

        Each stretch is encoded by itself, as transformers does, so it starts with a new word.
        """
        if not isinstance(text, str):
            raise XLNetError(f"Expected a string, not {type(text).__name__}: {text!r:.60}")
        return re.split(f"({self.added_pattern})", text) if self.added_ids else [text]

    def with_tokens(self, tokens: Iterable[str]) -> "XLNetTokenizer":
        """Returns a tokenizer that never splits these tokens. Their ids follow this one's."""
        tokens = list(tokens)
        for token in tokens:
            is_word = isinstance(token, str) and token.isprintable() and token.split() == [token]
            if not is_word or token in SPECIAL_SYMBOLS:
                raise XLNetError(
                    f"{flag('add_tokens')} takes texts without spaces that are none of XLNet's own "
                    f"symbols, such as [E1]. It cannot take {token!r:.60}."
                )
        vocabulary = with_added_tokens(self.vocabulary, tokens)
        longer = XLNetTokenizer(vocabulary, self.uncased, self.keep_accents)
        if known := [token for token in tokens if token not in longer.added_ids]:
            _log.info("The vocabulary has these words already: %.200s", " ".join(known))
        return longer

    def decode(self, ids: Iterable[int]) -> str:
        """Returns the cleaned text of one row of ids, without `<sep>` and `<cls>`."""
        return self.processor.decode(self._checked(ids))

    def pieces(self, ids: Iterable[int]) -> list[str]:
        """Returns the piece of each id, such as "▁film". The "▁" stands for a space."""
        return self.processor.id_to_piece(self._checked(ids))

    def clean(self, text: str) -> str:
        """Returns `text` as SentencePiece gets it: single spaces, and case and accents as set."""
        return clean(text, self.uncased, self.keep_accents)

    def check_fits(self, n_token: int) -> None:
        """Refuses a model whose embedding table was made for another vocabulary."""
        if self.vocabulary_size < n_token == ORIGINAL_VOCABULARY_SIZE:
            _log.warning(
                "The vocabulary has %d pieces, and the model has room for %d, as the 2019 code "
                "leaves for any. Make sure that it is the one that the model was trained with.",
                self.vocabulary_size,
                n_token,
            )
        elif self.vocabulary_size != n_token:
            raise XLNetError(
                f"The vocabulary has {self.vocabulary_size} pieces, and the model was made for "
                f"{n_token}. Use the spiece.model that it was trained with."
            )

    @functools.cached_property
    def comma_splits(self) -> dict[int, list[int]]:
        """The ids that replace each piece that ends in a digit and a comma."""
        return {
            piece_id: self.processor.piece_to_id([*self._number_pieces(piece[:-1]), ","])
            for piece_id, piece in enumerate(self.pieces(range(self.vocabulary_size)))
            if piece.endswith(",") and piece[-2:-1].isdigit() and piece[1:] not in self.added_ids
        }

    def _encode_plain(self, text: str) -> list[int]:
        ids = self.processor.encode(self.clean(text))
        splits = self.comma_splits
        if splits.keys().isdisjoint(ids):
            return ids
        return [part for whole in ids for part in splits.get(whole, (whole,))]

    def _number_pieces(self, number: str) -> list[str]:
        first, *rest = self.processor.encode(number.replace(WORD_MARKER, ""), out_type=str)
        if not number.startswith(WORD_MARKER):
            first = first.removeprefix(WORD_MARKER)
        return [first, *rest] if first else rest

    def _checked(self, ids: Iterable[int]) -> list[int]:
        try:
            checked = [operator.index(piece_id) for piece_id in ids]
        except TypeError:
            raise XLNetError(f"Expected the ids of one text, not {ids!r:.60}.") from None
        size = self.vocabulary_size
        for piece_id in checked:
            if not 0 <= piece_id < size:
                raise XLNetError(f"The id {piece_id} is outside the vocabulary of {size} pieces.")
        return checked


def _strings(texts: Iterable[str], name: str) -> list[str]:
    if isinstance(texts, str):
        return [texts]
    if isinstance(texts, Mapping) or hasattr(texts, "columns"):  # Would give the columns' names.
        raise XLNetError(
            f'{name} must be one column, such as table["text"], not a {type(texts).__name__}.'
        )
    if isinstance(texts, bytes | Set) or not np.iterable(texts):
        raise XLNetError(f"{name} must be a list of strings, not {texts!r:.60}.")
    strings = list(texts)
    for index, text in enumerate(strings):
        if not isinstance(text, str):
            raise XLNetError(f"{name} must hold strings, and item {index} is {text!r:.60}.")
    return strings


def _load(vocabulary: bytes) -> sentencepiece.SentencePieceProcessor:
    processor = sentencepiece.SentencePieceProcessor()
    try:
        processor.load_from_serialized_proto(vocabulary)
    except RuntimeError:
        raise XLNetError("This is not a SentencePiece model, or it is cut off.") from None
    for symbol_id in (CLS_ID, SEP_ID):
        symbol = SPECIAL_SYMBOLS[symbol_id]
        if processor.piece_to_id(symbol) != symbol_id:
            raise XLNetError(
                f"This vocabulary is not XLNet's: {symbol} must have id {symbol_id}. "
                "`xlnet-tf train_vocabulary` makes one that is."
            )
    return processor
