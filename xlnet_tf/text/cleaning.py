"""The cleaning that text gets before SentencePiece sees it."""

import re
import unicodedata

QUOTE_PAIRS = ("``", "''")

_NON_ASCII = re.compile(r"[^\x00-\x7f]+")
_SURROGATE = re.compile("[\ud800-\udfff]")


def clean(text: str, uncased: bool = False, keep_accents: bool = False) -> str:
    """Collapses whitespace, straightens doubled quotes, and drops accents and case if asked."""
    text = " ".join(text.split())
    for pair in QUOTE_PAIRS:
        text = text.replace(pair, '"')
    if not text.isascii():
        text = _SURROGATE.sub("\ufffd", text)  # A lone one, as JSON allows, has no UTF-8 form.
        if not keep_accents:
            text = _NON_ASCII.sub(_without_accents, text)
    return text.lower() if uncased else text


def _without_accents(run: re.Match[str]) -> str:
    return "".join(c for c in unicodedata.normalize("NFKD", run[0]) if not unicodedata.combining(c))
