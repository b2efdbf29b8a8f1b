"""The tokenizer, as a Keras layer."""

from collections.abc import Sequence
from typing import TypeAlias

import keras
import keras_nlp
import numpy as np
import tensorflow as tf

from xlnet_tf import files
from xlnet_tf.checkpoints.folder import VOCABULARY_FILE
from xlnet_tf.errors import XLNetError
from xlnet_tf.hub.backbone import XLNetBackbone
from xlnet_tf.text import symbols, tokenizer
from xlnet_tf.text.graph import GraphTokenizer

Texts: TypeAlias = str | Sequence[str] | np.ndarray | tf.Tensor
Ids: TypeAlias = Sequence[int] | Sequence[Sequence[int]] | np.ndarray | tf.Tensor | tf.RaggedTensor

_SPECIAL_TOKENS = {
    "cls_token": symbols.CLS_ID,
    "sep_token": symbols.SEP_ID,
    "pad_token": symbols.PAD_ID,
    "mask_token": symbols.MASK_ID,
}


@keras.saving.register_keras_serializable("xlnet_tf.hub")
class XLNetTokenizer(keras_nlp.tokenizers.Tokenizer):
    """Gives the ids of `xlnet_tf.XLNetTokenizer`: lists, or ragged tensors under `tf.data`.

    >>> tokenizer = XLNetTokenizer.from_checkpoint("xlnet-base-cased")
    >>> tokenizer.detokenize(tokenizer(["Some text.", "More."]))
    ['Some text.', 'More.']

    Args:
        vocabulary: The content of a `spiece.model` file; None while a saved model is loading.
        uncased: Whether to lower-case text.
        keep_accents: Whether to leave accents on letters.
    """

    backbone_cls = XLNetBackbone

    def __init__(
        self,
        vocabulary: bytes | None,
        uncased: bool = False,
        keep_accents: bool = False,
        **kwargs: object,
    ) -> None:
        super().__init__(**kwargs)
        self.uncased = uncased
        self.keep_accents = keep_accents
        self.file_assets = [VOCABULARY_FILE]
        if vocabulary is not None:
            self._set_vocabulary(vocabulary)

    @classmethod
    def from_checkpoint(cls, path: files.Path, **options: bool) -> "XLNetTokenizer":
        """Returns the tokenizer of a model.

        Args:
            path: Any name of a model, such as "xlnet-base-cased" or a training folder.
            **options: `uncased` and `keep_accents`. By default, as in the model's training.
        """
        plain = tokenizer.XLNetTokenizer.from_checkpoint(path, **options)
        return cls(plain.vocabulary, plain.uncased, plain.keep_accents)

    def encode(self, text: Texts) -> tf.RaggedTensor:
        """Returns int32 ids [B, None] for strings [B], or for one string with B = 1."""
        return self._graph.encode(tf.reshape(_as_strings(text), [-1]))

    def tokenize(self, inputs: Texts) -> Ids:
        """Returns the ids of a string, or of each of several, without special tokens."""
        text = _as_strings(inputs)
        ids = self.encode(text)
        rows = ids.to_list() if tf.executing_eagerly() else ids
        return rows[0] if text.shape.rank == 0 else rows

    def detokenize(self, inputs: Ids) -> str | list[str]:
        """Returns the text of a row of ids, or of each of several. Not for use in a graph."""
        rows: list = inputs.to_list() if isinstance(inputs, tf.RaggedTensor) else list(inputs)
        if rows and np.ndim(rows[0]):
            return [self.plain.decode(row) for row in rows]
        return self.plain.decode(rows)

    def vocabulary_size(self) -> int:
        return self.plain.vocabulary_size

    def get_vocabulary(self) -> list[str]:
        return self.plain.pieces(range(self.vocabulary_size()))

    def id_to_token(self, id: int) -> str:
        return self.plain.pieces([id])[0]

    def token_to_id(self, token: str) -> int:
        return self.plain.processor.piece_to_id(token)

    def save_assets(self, folder: str) -> None:
        files.write_bytes(files.join(folder, VOCABULARY_FILE), self.plain.vocabulary)

    def load_assets(self, folder: str) -> None:
        self._set_vocabulary(files.read_bytes(files.join(folder, VOCABULARY_FILE)))

    def get_config(self) -> dict[str, object]:
        own = {"vocabulary": None, "uncased": self.uncased, "keep_accents": self.keep_accents}
        return super().get_config() | own

    def _set_vocabulary(self, vocabulary: bytes) -> None:
        self.plain = tokenizer.XLNetTokenizer(vocabulary, self.uncased, self.keep_accents)
        self._graph = GraphTokenizer(self.plain)  # Now, since it cannot be made while tracing.
        for name, symbol_id in _SPECIAL_TOKENS.items():
            self._add_special_token(symbols.SPECIAL_SYMBOLS[symbol_id], name)


def _as_strings(texts: Texts) -> tf.Tensor:
    strings = tf.convert_to_tensor(texts, dtype_hint=tf.string)
    if strings.dtype != tf.string or (strings.shape.rank or 0) > 1:
        raise XLNetError(
            f"Expected a string or a list of strings, not {strings.dtype.name} {strings.shape}."
        )
    return strings
