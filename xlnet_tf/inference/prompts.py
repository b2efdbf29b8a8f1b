"""A language model's input, from text or from ids."""

import re
from collections.abc import Sequence
from numbers import Integral
from typing import NamedTuple

import numpy as np

from xlnet_tf.errors import XLNetError
from xlnet_tf.inference.options import MASK, GeneratorSettings
from xlnet_tf.text.symbols import EOD_ID, EOP_ID, MASK_ID, SPECIAL_SYMBOLS
from xlnet_tf.text.tokenizer import XLNetTokenizer

Text = str | Sequence[int]
"""Raw text, or its ids."""

_MASK = re.compile(re.escape(MASK), re.IGNORECASE)


class Prompt(NamedTuple):
    """A text's ids, and those that the model reads before them."""

    before: list[int]
    ids: list[int]

    @property
    def whole(self) -> list[int]:
        return self.before + self.ids


class Prompts:
    """Puts the preamble before each text, and refuses what the model cannot take.

    No `<sep>` or `<cls>` is added: in pretraining, the ordinary tokens never see them.
    """

    def __init__(self, tokenizer: XLNetTokenizer, settings: GeneratorSettings) -> None:
        self.tokenizer = tokenizer
        self._max_length = settings.max_seq_length
        preamble = tokenizer.encode(settings.preamble)
        self._preamble = [*preamble, EOD_ID] if preamble else []

    def to_continue(self, prompt: Text) -> Prompt:
        """An empty prompt opens a new document."""
        ids = self._ids(prompt)
        return self._checked(self._preamble or ([] if ids else [EOD_ID]), ids)

    def to_score(self, text: Text) -> Prompt:
        """The text opens a new document, so that its first token has something to see."""
        return self._checked(self._preamble or [EOD_ID], self._ids(text))

    def to_fill(self, text: Text) -> Prompt:
        """Among the ids, `MASK_ID` marks the gaps."""
        if isinstance(text, str):
            first, *others = _MASK.split(text)
            ids = self.tokenizer.encode(first)
            for part in others:
                ids += [MASK_ID, *self._encode_after_piece(part)]
        else:
            ids = self._ids(text)
        if MASK_ID not in ids:
            raise XLNetError(f"There is no {MASK} to fill in, in {text!r:.60}.")
        return self._checked(self._preamble, ids)

    def _encode_after_piece(self, part: str) -> list[int]:
        """By itself, a part such as "." or "'s" would be read as if a space came before it."""
        stand_in = SPECIAL_SYMBOLS[EOP_ID]  # A piece of its own wherever it stands.
        return self.tokenizer.encode(stand_in + part)[len(self.tokenizer.encode(stand_in)) :]

    def _ids(self, text: Text) -> list[int]:
        if isinstance(text, str):
            return self.tokenizer.encode(text)
        is_list = isinstance(text, list | tuple) or (isinstance(text, np.ndarray) and text.ndim)
        if not is_list or not all(isinstance(piece_id, Integral) for piece_id in text):
            raise XLNetError(f"Expected a string or a list of ids, not {text!r:.60}.")
        self.tokenizer.pieces(text)  # Refuses ids outside the vocabulary.
        return [int(piece_id) for piece_id in text]

    def _checked(self, before: list[int], ids: list[int]) -> Prompt:
        if (length := len(before) + len(ids)) > self._max_length:
            raise XLNetError(
                f"The text that starts {self.tokenizer.decode(ids[:10])!r} takes {length} tokens, "
                f"and max_seq_length is {self._max_length}. Raise that, or shorten the text."
            )
        return Prompt(before, ids)
