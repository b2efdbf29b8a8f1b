"""Made-up requests, with which an export is checked and warmed up."""

import random
from collections.abc import Mapping
from typing import Any

Sample = Mapping[str, Any]
"""One example of a request: a value for each string input."""

_SENTENCES = (
    "The ferry left the harbour at noon.",
    "When did the ferry leave?",
    "In 1994,  the café by the ``old'' bridge sold 1,200 tickets; 北京 was far away.",
    "Nobody waited.",
)
_MOST_WORDS = 600


def sample_texts(offset: int, max_length: int) -> list[str]:
    """Returns three short texts, an empty one and last a long one. Each `offset` gives others."""
    short = [_SENTENCES[(offset + index) % len(_SENTENCES)] for index in range(3)]
    # In random order: a text that repeats itself has answers that tie.
    words = random.Random(offset).choices(" ".join(_SENTENCES).split(), k=_MOST_WORDS)
    return [*short, "", " ".join(words[:max_length])]
