"""Words with their tags, from any layout, as sentences with one spelling of each tag."""

import itertools
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from xlnet_tf.data.labels import LabelSet
from xlnet_tf.data.lines import ReadWarnings, error_at
from xlnet_tf.data.sources import Source
from xlnet_tf.errors import XLNetError, flag

TAG = re.compile(r"O|[BIESLUM](?:[-_]\s*\S.*)?", re.IGNORECASE)
TAG_HEADINGS = ("tags", "ner_tags", "ner", "tag", "ner_tag", "labels", "label")

_PREFIX_SYNONYMS = {"L": "E", "U": "S", "M": "I"}  # BILOU and BMES are IOBES in other letters.
_UNTYPED = "ENTITY"
_LONGEST_USUAL_SENTENCE = 1000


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


class Word(NamedTuple):
    line: int
    text: str
    tag: str | None


def as_tag(cell: str, scheme: str) -> str | None:
    """Returns a cell as a tag with a prefix; None if it is no tag of this scheme."""
    if scheme == "io" and cell and not cell.isdecimal() and cell.upper() != "O":
        return cell if cell.startswith(("B-", "I-")) else f"I-{cell}"
    return cell if TAG.fullmatch(cell) else None


def not_a_tag(source: Source, line: int, cell: object) -> XLNetError:
    problem = f"{cell!r:.40} is not a tag such as O, B-PER or I-PER."
    if isinstance(cell, str) and cell.isdecimal():
        problem += " Write the tags' names. A `Dataset`, and Parquet saved from one, keeps them."
    elif isinstance(cell, str) and cell:
        problem += f" If tags are labels without a prefix, pass {flag('tag_scheme', 'io')}."
    return error_at(source, line, problem)


def sentences_of(
    source: Source,
    rows: Iterable[Word | None],
    labels: Sequence[str] | None,
    warnings: ReadWarnings,
) -> tuple[list[Sentence], tuple[str, ...]]:
    """Returns the sentences, which None separates, and `labels`, or else those that are found."""
    rows = list(rows)
    if labels is None:
        tags = (_split_tag(row.tag) for row in rows if row and row.tag)
        labels = LabelSet.found_in(label for _, label in tags if label).names
    known = LabelSet(labels)
    sentences = []
    for is_sentence, group in itertools.groupby(rows, bool):
        if is_sentence:
            words = list(filter(None, group))
            if len(words) > _LONGEST_USUAL_SENTENCE:
                warnings.add("Very long sentences, read in windows", words[0].line)
            spelled = tuple(_spell(source, word, known) for word in words if word.tag)
            sentences.append(Sentence.of_words([word.text for word in words], spelled or None))
    warnings.report()
    if not sentences:
        raise XLNetError(f"{source} holds no sentences.")
    return sentences, known.names


def _split_tag(tag: str) -> tuple[str, str]:
    prefix = tag[0].upper()
    return _PREFIX_SYNONYMS.get(prefix, prefix), "" if prefix == "O" else tag[2:] or _UNTYPED


def _spell(source: Source, word: Word, known: LabelSet) -> str:
    prefix, label = _split_tag(word.tag or "O")
    try:
        return f"{prefix}-{known.spell(label)}" if label else prefix
    except XLNetError as error:
        raise error_at(source, word.line, error) from None
