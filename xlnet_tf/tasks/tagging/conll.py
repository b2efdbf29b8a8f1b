"""CoNLL files: a word a line, with its tag, and an empty line between sentences."""

import collections
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from xlnet_tf import files
from xlnet_tf.data.delimited import QUOTED_CELL, unquoted
from xlnet_tf.data.lines import ReadWarnings, check_unpacked_size, error_at, read_lines
from xlnet_tf.data.options import TaggedOptions
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.tasks.tagging.conll_layout import Layout, find_layout, is_comment
from xlnet_tf.tasks.tagging.tags import (
    TAG_HEADINGS,
    WORD_TAG_HEADINGS,
    Sentence,
    Word,
    as_tag,
    bare_tags_advice,
    not_a_tag,
    sentences_of,
)

_DOCUMENT_START = "-DOCSTART-"
_BREAK = re.compile("[\t-\r\x1c-\x1e\x85\u2028\u2029]")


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
    options, warnings = options or TaggedOptions(), ReadWarnings(path)
    check_unpacked_size(path)
    lines = [line.rstrip("\r\n") for line in read_lines(path, options.encoding)]
    layout = find_layout(path, lines, options)
    if layout.tag is None and (tagged or (layout.width > 1 and not options.word_column)):
        raise XLNetError(
            f"{path} has no column of tags such as O, B-PER and I-PER. Write a word and its tag on "
            f"each line, and an empty line between sentences. {bare_tags_advice()}"
        )
    warnings.layout = f"CoNLL, with words in column {layout.word + 1}"
    if layout.tag is not None:
        warnings.layout += f" and tags in column {layout.tag + 1}"
    rows = _unquoted(list(_rows(path, lines, layout, options.tag_scheme, warnings)))
    if layout.word and all(rows):
        rows = list(_parted_by_id(rows, lines, layout))
    labels = labels or options.labels or None
    if options.tag_scheme == "io" and not labels:
        _refuse_a_title(path, [row for row in rows if row and row.tag not in (None, "O")], rows)
    return sentences_of(path, rows, labels, options.tag_scheme, warnings)


def write_conll(path: files.Path, sentences: Iterable[Iterable[Sequence[str]]]) -> None:
    """Writes each word's cells with tabs between them, and an empty line after each sentence."""
    with files.writing_text(path) as text:
        for sentence in sentences:
            text.writelines("\t".join(map(_escaped, cells)) + "\n" for cells in sentence)
            text.write("\n")


def _escaped(cell: str) -> str:
    """Spells out what would end a cell or a line, as Python does: a tab is `\\t`."""
    if not cell.strip(" "):
        return cell.replace(" ", r"\x20")
    return _BREAK.sub(lambda found: repr(found[0])[1:-1], cell)


def _parted_by_id(
    rows: Sequence[Word | None], lines: Sequence[str], layout: Layout
) -> Iterator[Word | None]:
    """Without empty lines, a new id in the first column starts a sentence, or a count from 1."""
    words = list(filter(None, rows))
    ids = [layout.cells(lines[word.line - 1])[0] for word in words]
    changes = [new != old for old, new in itertools.pairwise([None, *ids])]
    starts = [own == ids[0] for own in ids] if 2 * sum(changes) > len(ids) else changes
    for word, is_start in zip(words, starts, strict=True):
        if is_start:
            yield None
        yield word


def _refuse_a_title(path: files.Path, named: Sequence[Word], rows: Sequence[Word | None]) -> None:
    """Where labels have no prefix, the last word of a title would pass for one."""
    counts = collections.Counter(word.tag for word in named)
    rare = [word for word in named if counts[word.tag] == 1]
    if len(counts) > 1 and rare == [next(filter(None, rows))]:
        labels = sorted(str(tag)[2:] for tag in counts)
        raise error_at(
            path,
            rare[0].line,
            "this may be a title, since no other line has its label. Delete it, or else list the "
            f"labels: {flag('labels', labels)}.",
        )


def _rows(
    path: files.Path, lines: Sequence[str], layout: Layout, scheme: str, warnings: ReadWarnings
) -> Iterator[Word | None]:
    """Yields each word, and None between sentences."""
    started, headings = False, {*TAG_HEADINGS, *WORD_TAG_HEADINGS}
    for number, line in enumerate(lines, 1):
        cells = layout.cells(line)
        fits = len(cells) == layout.width
        cell = cells[layout.tag] if fits and layout.tag is not None else None
        is_heading = not started and (cell or "").lower() in headings
        tag = as_tag(cell, scheme) if cell and not is_heading else None
        if not any(cells) or _DOCUMENT_START in cells:
            yield None
        elif fits and (cell is None or tag):
            started = True
            if cells[layout.word]:
                yield Word(number, cells[layout.word], tag)
            else:
                warnings.add("Lines without a word skipped", number, line)
        elif is_comment(line):
            warnings.add("Comments skipped", number, line)
        elif not started:
            warnings.add("Lines above the first word skipped", number, line)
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
