"""`cleaning.clean` in TensorFlow ops, knowing which raw character each cleaned one came from.

Characters are replaced from a table that Python's own `clean` fills. So the result does not depend
on the version of Unicode that a server was built with.
"""

import functools
import sys
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from xlnet_tf.text.cleaning import QUOTE_PAIRS, clean
from xlnet_tf.text.graph_packing import joined, row_ids

_SPACE = ord(" ")
_FILLER = "\t"
"""Holds the place of a dropped character. It is free once all whitespace has become spaces."""
_SIGMA = "Σ"
"""The one letter whose lower case depends on its neighbours."""


class Cleaned(NamedTuple):
    text: tf.Tensor
    """[B] strings."""
    origins: tf.RaggedTensor
    """[B, None]: each character's place in the raw text, and last the end of its last word."""


def valid_utf8(text: tf.Tensor) -> tf.Tensor:
    """Puts U+FFFD in the place of bytes that are not UTF-8."""
    return tf.strings.unicode_encode(tf.strings.unicode_decode(text, "UTF-8"), "UTF-8")


def plain_spaces(text: tf.Tensor) -> tf.Tensor:
    """Returns valid UTF-8 with a space in the place of each whitespace character."""
    return tf.strings.regex_replace(valid_utf8(text), _whitespace(), " ")


def num_characters(text: tf.Tensor) -> tf.Tensor:
    return tf.strings.length(text, unit="UTF8_CHAR")


class GraphCleaner:
    def __init__(self, uncased: bool, keep_accents: bool) -> None:
        self._uncased = uncased
        table = _replacements(uncased, keep_accents)
        # The last key is beyond every character, so that each search ends inside the table.
        self._keys = tf.constant([*table, sys.maxunicode + 1])
        self._replacements = tf.constant([*table.values(), ""])

    def __call__(self, text: tf.Tensor) -> Cleaned:
        spaced = tf.strings.regex_replace(plain_spaces(text), " +$", "")
        for pair in QUOTE_PAIRS:
            spaced = tf.strings.regex_replace(spaced, pair, '"' + _FILLER)
        raw = tf.strings.unicode_decode(spaced, "UTF-8")  # Each character is still in its place.
        places = tf.ragged.range(raw.row_lengths()).values
        previous = tf.roll(raw.values, 1, axis=0)
        is_extra_space = (raw.values == _SPACE) & ((previous == _SPACE) | (places == 0))
        characters, counts = self._replace(raw.values, is_extra_space)

        bounds = tf.pad(tf.cumsum(counts), [[1, 0]])
        splits = tf.gather(bounds, raw.row_splits)
        by_row = functools.partial(tf.RaggedTensor.from_row_splits, validate=False)
        cleaned = tf.strings.unicode_encode(by_row(characters, splits), "UTF-8")
        if self._uncased:
            cleaned = tf.strings.regex_replace(cleaned, _final_sigma(), r"\1ς\2")
            cleaned = tf.strings.regex_replace(cleaned, _SIGMA, _SIGMA.lower())
        origins = by_row(tf.gather(places, row_ids(bounds)), splits)
        ends = by_row(raw.row_lengths(), tf.range(raw.nrows() + 1))
        return Cleaned(cleaned, tf.cast(joined(origins, ends), tf.int32))

    def _replace(self, raw: tf.Tensor, is_dropped: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the characters that replace `raw` [n], and how many each of those became."""
        found = tf.searchsorted(self._keys, raw)
        is_listed = tf.gather(self._keys, found) == raw
        unchanged = tf.strings.unicode_encode(raw[:, None], "UTF-8")
        replaced = tf.where(is_listed, tf.gather(self._replacements, found), unchanged)
        characters = tf.strings.unicode_decode(tf.where(is_dropped, "", replaced), "UTF-8")
        return characters.values, characters.row_lengths()


@functools.cache
def _assigned_characters() -> str:
    every = map(chr, range(sys.maxunicode + 1))
    return "".join(c for c in every if unicodedata.category(c) not in ("Cn", "Co", "Cs"))


@functools.cache
def _replacements(uncased: bool, keep_accents: bool) -> dict[int, str]:
    """Returns, in order, what becomes of each character that cleaning changes."""
    table = {ord(_FILLER): ""}
    for character in _assigned_characters():
        if not character.isspace():
            cleaned = clean(character, keep_accents=keep_accents)
            if uncased:
                cleaned = _SIGMA.join(part.lower() for part in cleaned.split(_SIGMA))
            if cleaned != character:
                table[ord(character)] = cleaned
    return dict(sorted(table.items()))


@functools.cache
def _whitespace() -> str:
    return f"[{_ranges(filter(str.isspace, _assigned_characters()))}]"


@functools.cache
def _final_sigma() -> str:
    """Returns the pattern of a sigma that ends a word, as `str.lower` sees it."""

    def ends_word(before: str) -> bool:
        return (before + _SIGMA).lower().endswith("ς")

    transparent = [c for c in _assigned_characters() if ends_word("a" + c)]
    cased = _ranges(c for c in transparent if ends_word(c))
    ignored = _ranges(c for c in transparent if not ends_word(c))
    return f"([{cased}][{ignored}]*){_SIGMA}([{ignored}]*(?:[^{cased}{ignored}]|$))"


def _ranges(characters: Iterable[str]) -> str:
    """Returns the inside of an RE2 character class, for characters in ascending order."""
    points = np.array([ord(character) for character in characters])
    runs = np.split(points, np.flatnonzero(np.diff(points) > 1) + 1)
    return "".join(rf"\x{{{run[0]:x}}}-\x{{{run[-1]:x}}}" for run in runs)
