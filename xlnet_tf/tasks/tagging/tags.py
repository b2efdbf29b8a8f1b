"""Words with their tags, from any layout, as sentences with one spelling of each tag."""

import itertools
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from xlnet_tf.data.labels import LabelSet
from xlnet_tf.data.lines import ReadWarnings, error_at
from xlnet_tf.data.sources import Source
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.tasks.tagging.scores import OUTSIDE, to_iob2

TAG = re.compile(r"O|[BIESLUM](?:[-_]\s*\S.*)?", re.IGNORECASE)
TAG_HEADINGS = ("tags", "ner_tags", "ner", "tag", "ner_tag", "labels", "label")
WORD_TAG_HEADINGS = ("tags", "tag", "upos", "pos_tags", "pos", "labels", "label")
WORDS = "words"
"""The scheme in which a tag is a word's own, and no part of an entity."""
UNTAGGED = "_"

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

    @property
    def targets(self) -> list[str]:
        """The tags as a model gives them."""
        return to_iob2(self.tags or ())

    @property
    def labels(self) -> list[str]:
        """Each word's class: B-PER and I-PER are one."""
        return [tag.partition("-")[2] or OUTSIDE for tag in self.targets]


class TaggedWords(Sentence):
    """A sentence whose tags are each a word's own, such as parts of speech."""

    @property
    def targets(self) -> list[str]:
        return list(self.tags or ())

    @property
    def labels(self) -> list[str]:
        return self.targets


class Word(NamedTuple):
    line: int
    text: str
    tag: str | None
    weight: float = 1


def as_tag(cell: str, scheme: str) -> str | None:
    """Returns a cell as a tag, an entity's with its prefix; None if it is no tag of this scheme."""
    if scheme == WORDS:
        return None if cell in ("", UNTAGGED) else cell
    if scheme == "io" and cell and not cell.isdecimal() and cell.upper() != "O":
        return cell if cell.startswith(("B-", "I-")) else f"I-{cell}"
    return cell if TAG.fullmatch(cell) else None


def bare_tags_advice() -> str:
    return (
        f"For entities without a prefix, pass {flag('tag_scheme', 'io')}. For a tag of each word's "
        f"own, such as its part of speech, pass {flag('tag_scheme', WORDS)}."
    )


def not_a_tag(source: Source, line: int, cell: object) -> XLNetError:
    problem = f"{cell!r:.40} is not a tag such as O, B-PER or I-PER."
    if isinstance(cell, str) and cell.isdecimal():
        problem += " Write the tags' names. A `Dataset`, and Parquet saved from one, keeps them."
    elif cell in ("", UNTAGGED):
        problem = "a word has no tag."
    elif isinstance(cell, str):
        problem += f" {bare_tags_advice()}"
    return error_at(source, line, problem)


def sentences_of(
    source: Source,
    rows: Iterable[Word | None],
    labels: Sequence[str] | None,
    scheme: str,
    warnings: ReadWarnings,
) -> tuple[list[Sentence], tuple[str, ...]]:
    """Returns the sentences, which None separates, and `labels`, or else those that are found."""
    rows = list(rows)
    tags = [row.tag for row in rows if row and row.tag]
    if not labels and scheme == WORDS:  # Some sets of tags tell `a` from `A`.
        labels = sorted(set(tags))
    known = LabelSet(labels) if labels else LabelSet.found_in(filter(None, map(_label_of, tags)))
    sentences, kind = [], TaggedWords if scheme == WORDS else Sentence
    for is_sentence, group in itertools.groupby(rows, bool):
        if is_sentence:
            words = list(filter(None, group))
            if len(words) > _LONGEST_USUAL_SENTENCE:
                warnings.add("Very long sentences, read in windows", words[0].line)
            spelled = tuple(_spell(source, word, known, scheme) for word in words if word.tag)
            is_tagged = len(spelled) == len(words)
            sentences.append(kind.of_words([w.text for w in words], spelled if is_tagged else None))
    warnings.report()
    if not sentences:
        raise XLNetError(f"{source} holds no sentences.")
    return sentences, known.names


def _label_of(tag: str) -> str:
    return "" if tag[0].upper() == "O" else tag[2:] or _UNTYPED


def _spell(source: Source, word: Word, known: LabelSet, scheme: str) -> str:
    tag = word.tag or "O"
    prefix = _PREFIX_SYNONYMS.get(tag[0].upper(), tag[0].upper())
    try:
        if scheme == WORDS:
            return known.spell(tag)
        return f"{prefix}-{known.spell(label)}" if (label := _label_of(tag)) else prefix
    except XLNetError as error:
        raise error_at(source, word.line, error) from None
