"""How raw text is split into the words that a tagger labels.

The pattern means the same to Python and to RE2, which TensorFlow's regex ops use. That is why it
lists its characters: the two disagree on what `\\w` and `\\s` hold.
"""

import re
import string
from collections.abc import Iterable

_SPACES = "\t-\r\x1c- \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000"
_STAND_ALONE = (
    "".join("\\" + mark for mark in string.punctuation)
    + "¡-©«-±¶·»¿،؛؟।"
    + "\u2010-\u205e\u20a0-\u20cf\u2190-\u2bff"  # Punctuation, currencies and symbols.
    + "\u3001-\u30ff\u3400-\u9fff\uff01-\uff0f\uff1a-\uff20"  # Written without spaces.
    + "\U0001f000-\U0001faff"  # Emoji.
)
_LETTERS = f"[^{_SPACES}{_STAND_ALONE}]+"

WORD_PATTERN = "|".join(
    [
        f"https?://[^{_SPACES}]+",
        f"[@#]?{_LETTERS}(?:[-._&]{_LETTERS})*",
        r"['’](?:s|t|d|m|re|ve|ll)\b",
        f"[^{_SPACES}]",
    ]
)
_WORD = re.compile(WORD_PATTERN, re.ASCII)


def word_pattern(added: Iterable[str]) -> str:
    """Returns `WORD_PATTERN`, in which each of a tokenizer's added tokens is also one word."""
    markers = sorted((token for token in added if not _WORD.fullmatch(token)), key=len)
    return "|".join([*map(re.escape, reversed(markers)), WORD_PATTERN])


def word_spans(text: str, added: Iterable[str] = ()) -> list[tuple[int, int]]:
    """Returns each word's start and end, in code points. Only whitespace belongs to no word."""
    pattern = re.compile(word_pattern(added), re.ASCII) if added else _WORD
    return [match.span() for match in pattern.finditer(text)]
