"""CoNLL files: a word a line, with its tag, and an empty line between sentences."""

import collections
from collections.abc import Iterable, Iterator, Sequence

from xlnet_tf import files
from xlnet_tf.data.delimited import QUOTED_CELL, unquoted
from xlnet_tf.data.examples import Sentence
from xlnet_tf.data.lines import Oddities, error_at, read_lines
from xlnet_tf.data.options import TaggedOptions
from xlnet_tf.errors import XLNetError
from xlnet_tf.tasks.tagging.conll_layout import Layout, find_layout, is_comment
from xlnet_tf.tasks.tagging.tags import (
    SENTENCE_ENDS,
    TAG_HEADINGS,
    Word,
    as_tag,
    not_a_tag,
    sentences_of,
)

_DOCUMENT_START = "-DOCSTART-"


def read_conll(
    path: files.Path,
    options: TaggedOptions | None = None,
    labels: Sequence[str] | None = None,
    tagged: bool = True,
) -> tuple[list[Sentence], tuple[str, ...]]:
    """Returns a file's sentences, and the labels of its entities.

    Args:
        path: The file. Tags may be in IOB1, IOB2, IOBES or BILOU.
        options: The encoding, and the columns and the scheme if they are not the usual ones.
        labels: The only labels that entities may have; by default, those that are found.
        tagged: Whether to refuse a file of words alone.
    """
    options, oddities = options or TaggedOptions(), Oddities(path)
    lines = [line.rstrip("\r\n") for line in read_lines(path, options.encoding)]
    layout = find_layout(path, lines, options)
    if layout.tag is None and (tagged or (layout.width > 1 and not options.word_column)):
        raise XLNetError(
            f"{path} has no column of tags such as O, B-PER and I-PER. Write a word and its tag on "
            "each line, and an empty line between sentences. For labels without a prefix, pass "
            "--tag_scheme=io."
        )
    oddities.layout = f"CoNLL, with words in column {layout.word + 1}"
    if layout.tag is not None:
        oddities.layout += f" and tags in column {layout.tag + 1}"
    rows = _unquoted(list(_rows(path, lines, layout, options.tag_scheme, oddities)))
    if layout.width > 2 and rows and rows[0] and all(rows):
        oddities.add("Files read as one sentence", rows[0].line, advice=SENTENCE_ENDS)
    if options.tag_scheme == "io":  # Any last word of a title would pass for a label.
        counts = collections.Counter(row.tag for row in rows if row)
        for row in (row for row in rows if row and row.tag and counts[row.tag] == 1):
            oddities.add("Labels of only one word", row.line, lines[row.line - 1])
    return sentences_of(path, rows, labels, oddities)


def write_conll(path: files.Path, sentences: Iterable[Iterable[Sequence[str]]]) -> None:
    """Writes each word's cells with tabs between them, and an empty line after each sentence."""
    with files.writing_text(path) as text:
        for sentence in sentences:
            text.writelines("\t".join(cells) + "\n" for cells in sentence)
            text.write("\n")


def _rows(
    path: files.Path, lines: Sequence[str], layout: Layout, scheme: str, oddities: Oddities
) -> Iterator[Word | None]:
    """Yields each word, and None between sentences."""
    started = False
    for number, line in enumerate(lines, 1):
        cells = layout.cells(line)
        fits = len(cells) == layout.width
        cell = cells[layout.tag] if fits and layout.tag is not None else None
        is_heading = not started and (cell or "").lower() in TAG_HEADINGS
        tag = as_tag(cell, scheme) if cell and not is_heading else None
        if not any(cells) or _DOCUMENT_START in cells:
            yield None
        elif fits and (cell is None or tag):
            started = True
            if cells[layout.word]:
                yield Word(number, cells[layout.word], tag)
            else:
                oddities.add("Lines without a word skipped", number, line)
        elif is_comment(line):
            oddities.add("Comments skipped", number, line)
        elif not started:
            oddities.add("Lines above the first word skipped", number, line)
        elif fits:
            raise not_a_tag(path, number, cell)
        else:
            raise error_at(
                path, number, f"{line!r:.80} does not have the other lines' {layout.width} columns."
            )


def _unquoted(rows: list[Word | None]) -> list[Word | None]:
    """Undoes a spreadsheet's quoting, which shows in the word `"` being written four times over."""
    with_quotes = [row.text for row in rows if row and '"' in row.text]
    if '""""' not in with_quotes or not all(map(QUOTED_CELL.fullmatch, with_quotes)):
        return rows
    return [row and row._replace(text=unquoted(row.text)) for row in rows]
