"""Words with their tags, from any layout, as sentences with one spelling of each tag."""

import itertools
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from xlnet_tf.data.examples import Sentence
from xlnet_tf.data.labels import LabelSet
from xlnet_tf.data.lines import Oddities, error_at
from xlnet_tf.data.sources import Source
from xlnet_tf.errors import XLNetError

TAG = re.compile(r"O|[BIESLUM](?:[-_]\s*\S.*)?", re.IGNORECASE)
TAG_HEADINGS = ("tags", "ner_tags", "ner", "tag", "ner_tag", "labels", "label")

_PREFIX_SYNONYMS = {"L": "E", "U": "S", "M": "I"}  # BILOU and BMES are IOBES in other letters.
_UNTYPED = "ENTITY"
_LONGEST_USUAL_SENTENCE = 1000
SENTENCE_ENDS = "An empty line ends a sentence, or in a table a new id in --sentence_column."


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
        problem += " If tags are labels without a prefix, pass --tag_scheme=io."
    return error_at(source, line, problem)


def sentences_of(
    source: Source, rows: Iterable[Word | None], labels: Sequence[str] | None, oddities: Oddities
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
                oddities.add("Very long sentences", words[0].line, advice=SENTENCE_ENDS)
            spelled = tuple(_spell(source, word, known) for word in words if word.tag)
            sentences.append(Sentence.of_words([word.text for word in words], spelled or None))
    oddities.report()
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
