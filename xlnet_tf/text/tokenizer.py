"""Text to ids, exactly as the released models saw it."""

import functools
import operator
from collections.abc import Iterable

import sentencepiece

from xlnet_tf import files
from xlnet_tf.checkpoints import folder
from xlnet_tf.checkpoints.locate import locate
from xlnet_tf.errors import XLNetError
from xlnet_tf.text.cleaning import clean
from xlnet_tf.text.symbols import CLS_ID, SEP_ID, SPECIAL_SYMBOLS, WORD_MARKER


class XLNetTokenizer:
    """SentencePiece with XLNet's cleaning before it and its splitting of `1994,` after it.

    >>> tokenizer = XLNetTokenizer.from_checkpoint("xlnet-base-cased")
    >>> tokenizer.decode(tokenizer.encode("Some text."))
    'Some text.'

    Args:
        vocabulary: The content of a `spiece.model` file.
        uncased: Whether to lower-case text.
        keep_accents: Whether to leave accents on letters.
    """

    def __init__(self, vocabulary: bytes, uncased: bool = False, keep_accents: bool = False):
        self.vocabulary = vocabulary
        self.uncased = uncased
        self.keep_accents = keep_accents
        self.processor = _load(vocabulary)

    @classmethod
    def from_file(
        cls, path: files.Path, uncased: bool = False, keep_accents: bool = False
    ) -> "XLNetTokenizer":
        """Reads a `spiece.model` file."""
        vocabulary = files.read_bytes(path)
        try:
            return cls(vocabulary, uncased, keep_accents)
        except XLNetError as error:
            raise XLNetError(f"{path}: {error}") from None

    @classmethod
    def from_checkpoint(
        cls, path: files.Path, uncased: bool | None = None, keep_accents: bool | None = None
    ) -> "XLNetTokenizer":
        """Reads the vocabulary beside a checkpoint. Options default to those of its training."""
        model_dir = locate(path).folder
        task = folder.read_task(model_dir)
        stored = task.settings if task else {}
        return cls.from_file(
            folder.find_vocabulary(model_dir),
            stored.get("uncased", False) if uncased is None else uncased,
            stored.get("keep_accents", False) if keep_accents is None else keep_accents,
        )

    @property
    def vocabulary_size(self) -> int:
        return self.processor.get_piece_size()

    def encode(self, text: str) -> list[int]:
        """Returns the ids of `text`, without special tokens. A typed `<sep>` is just text."""
        ids = self.processor.encode(self.clean(text))
        splits = self.comma_splits
        if splits.keys().isdisjoint(ids):
            return ids
        return [part for whole in ids for part in splits.get(whole, (whole,))]

    def decode(self, ids: Iterable[int]) -> str:
        return self.processor.decode(self._checked(ids))

    def pieces(self, ids: Iterable[int]) -> list[str]:
        return self.processor.id_to_piece(self._checked(ids))

    def clean(self, text: str) -> str:
        if not isinstance(text, str):
            raise XLNetError(f"Expected a string, not {type(text).__name__}: {text!r:.60}")
        return clean(text, self.uncased, self.keep_accents)

    def check_fits(self, n_token: int) -> None:
        """Refuses a model whose embedding table was made for another vocabulary."""
        if self.vocabulary_size != n_token:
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
            if piece.endswith(",") and piece[-2:-1].isdigit()
        }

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
