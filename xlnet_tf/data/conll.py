"""CoNLL files: a word a line, with its tag, and an empty line between sentences."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from xlnet_tf import files
from xlnet_tf.config.options import InMemory
from xlnet_tf.config.tables import ConllOptions
from xlnet_tf.data.columns import Columns
from xlnet_tf.data.conll_layout import TAG, Layout, find_layout, is_comment
from xlnet_tf.data.delimited import QUOTED_CELL, unquoted
from xlnet_tf.data.examples import Sentence
from xlnet_tf.data.json_lines import read_in_memory
from xlnet_tf.data.labels import LabelSet
from xlnet_tf.data.lines import Oddities, error_at, read_lines
from xlnet_tf.data.sources import Source
from xlnet_tf.errors import XLNetError

_PREFIX_SYNONYMS = {"L": "E", "U": "S", "M": "I"}  # BILOU and BMES are IOBES in other letters.
_NOT_A_TAG = "is not a tag such as O, B-PER or I-PER."
_UNTYPED = "ENTITY"
_DOCUMENT_START = "-DOCSTART-"
_LONGEST_USUAL_SENTENCE = 1000


class _Word(NamedTuple):
    line: int
    text: str
    tag: str | None


def read_conll(
    path: Source,
    options: ConllOptions | None = None,
    labels: Sequence[str] | None = None,
    tagged: bool = True,
) -> tuple[list[Sentence], tuple[str, ...]]:
    """Returns a file's sentences, and the labels of its entities.

    Args:
        path: A file, or records of `words` and `tags`. Tags may be in IOB1, IOB2, IOBES or BILOU.
        options: The encoding, and the columns if they are not the usual ones.
        labels: The only labels that entities may have; by default, those that are found.
        tagged: Whether to refuse a file of words alone.
    """
    oddities = Oddities(path)
    if isinstance(path, InMemory):
        rows = list(_record_rows(path, tagged, oddities))
    else:
        rows = _file_rows(path, options or ConllOptions(), tagged, oddities)
    if labels is None:
        tags = (_split_tag(row.tag) for row in rows if row and row.tag)
        labels = LabelSet.found_in(label for _, label in tags if label).names
    known = LabelSet(labels)
    sentences = []
    for is_sentence, group in itertools.groupby(rows, bool):
        if is_sentence:
            words = list(filter(None, group))
            if len(words) > _LONGEST_USUAL_SENTENCE:
                oddities.add("Very long sentences (only an empty line ends one)", words[0].line)
            spelled = tuple(_spell(path, word, known) for word in words if word.tag)
            sentences.append(Sentence.of_words([word.text for word in words], spelled or None))
    oddities.report()
    if not sentences:
        raise XLNetError(f"{path} holds no sentences.")
    return sentences, known.names


def write_conll(path: files.Path, sentences: Iterable[Iterable[Sequence[str]]]) -> None:
    """Writes each word's cells with tabs between them, and an empty line after each sentence."""
    with files.writing_text(path) as text:
        for sentence in sentences:
            text.writelines("\t".join(cells) + "\n" for cells in sentence)
            text.write("\n")


def _record_rows(source: InMemory, tagged: bool, oddities: Oddities) -> Iterator[_Word | None]:
    """Yields each record's words, and then None."""
    columns = Columns(["words", "tags"]) if tagged else Columns(["words"], ["tags"])
    for number, cells in read_in_memory(source, columns, oddities):
        words, tags = cells["words"], cells.get("tags") or []
        if not isinstance(words, list) or not all(isinstance(w, str) and w for w in words):
            raise error_at(source, number, f"words must be a list of words, not {words!r:.60}.")
        if not isinstance(tags, list) or ((tags or tagged) and len(tags) != len(words)):
            raise error_at(source, number, f"tags must be a list of {len(words)}, one a word.")
        for word, tag in itertools.zip_longest(words, tags):
            if tags and not TAG.fullmatch(str(tag)):
                raise error_at(source, number, f"{tag!r:.40} {_NOT_A_TAG}")
            yield _Word(number, word, tag)
        if not words:
            oddities.add("Rows without a word skipped", number)
        yield None


def _file_rows(
    path: files.Path, options: ConllOptions, tagged: bool, oddities: Oddities
) -> list[_Word | None]:
    lines = [line.rstrip("\r\n") for line in read_lines(path, options.encoding)]
    layout = find_layout(path, lines, options)
    if layout.tag is None and (tagged or (layout.width > 1 and not options.word_column)):
        raise XLNetError(
            f"{path} has no column of tags such as O, B-PER and I-PER. "
            "Write a word and its tag on each line, and an empty line between sentences."
        )
    return _unquoted(list(_rows(path, lines, layout, oddities)))


def _rows(
    path: files.Path, lines: Sequence[str], layout: Layout, oddities: Oddities
) -> Iterator[_Word | None]:
    """Yields each word, and None between sentences."""
    started = False
    for number, line in enumerate(lines, 1):
        cells = layout.cells(line)
        fits = len(cells) == layout.width
        tag = cells[layout.tag] if fits and layout.tag is not None else None
        if not any(cells) or _DOCUMENT_START in cells:
            yield None
        elif fits and (tag is None or TAG.fullmatch(tag)):
            started = True
            if cells[layout.word]:
                yield _Word(number, cells[layout.word], tag)
            else:
                oddities.add("Lines without a word skipped", number, line)
        elif is_comment(line):
            oddities.add("Comments skipped", number, line)
        elif not started:
            oddities.add("Lines above the first word skipped", number, line)
        elif fits:
            raise error_at(path, number, f"{tag!r:.40} {_NOT_A_TAG}")
        else:
            raise error_at(
                path, number, f"{line!r:.80} does not have the other lines' {layout.width} columns."
            )


def _unquoted(rows: list[_Word | None]) -> list[_Word | None]:
    """Undoes a spreadsheet's quoting, which shows in the word `"` being written four times over."""
    with_quotes = [row.text for row in rows if row and '"' in row.text]
    if '""""' not in with_quotes or not all(map(QUOTED_CELL.fullmatch, with_quotes)):
        return rows
    return [row and row._replace(text=unquoted(row.text)) for row in rows]


def _split_tag(tag: str) -> tuple[str, str]:
    prefix = tag[0].upper()
    return _PREFIX_SYNONYMS.get(prefix, prefix), "" if prefix == "O" else tag[2:] or _UNTYPED


def _spell(path: Source, word: _Word, known: LabelSet) -> str:
    prefix, label = _split_tag(word.tag or "O")
    try:
        return f"{prefix}-{known.spell(label)}" if label else prefix
    except XLNetError as error:
        raise error_at(path, word.line, error) from None
