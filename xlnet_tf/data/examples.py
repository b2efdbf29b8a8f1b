"""What readers give to tasks: raw text, and what is known about it."""

from collections.abc import Sequence
from typing import NamedTuple


class TextExample(NamedTuple):
    """One text or a pair."""

    text: str
    text_pair: str | None = None
    label: str | float | tuple[str, ...] | None = None
    """A class's name, a number for regression, or names where several classes may apply."""


class Sentence(NamedTuple):
    """A text that is split into words."""

    text: str
    spans: Sequence[tuple[int, int]]
    """Each word's start and end in `text`."""
    tags: Sequence[str] | None = None

    @classmethod
    def of_words(cls, words: Sequence[str], tags: Sequence[str] | None = None) -> "Sentence":
        """Joins words with single spaces."""
        spans, start = [], 0
        for word in words:
            spans.append((start, start + len(word)))
            start += len(word) + 1
        return cls(" ".join(words), spans, tags)

    @property
    def words(self) -> list[str]:
        return [self.text[start:end] for start, end in self.spans]


class Candidate(NamedTuple):
    """A text that may answer a query."""

    id: str
    text: str
    relevance: int | None = None
    """From 1 up is relevant; more is better."""


class Query(NamedTuple):
    id: str
    text: str
    candidates: Sequence[Candidate]
