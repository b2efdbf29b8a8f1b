"""Which columns of a CoNLL file hold the words and the tags, and what separates them."""

import collections
import contextlib
import csv
import itertools
import logging
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from xlnet_tf import files
from xlnet_tf.data.columns import Columns
from xlnet_tf.data.delimited import QUOTED_CELL
from xlnet_tf.data.options import TaggedOptions
from xlnet_tf.errors import XLNetError
from xlnet_tf.tasks.tagging.tags import TAG

_log = logging.getLogger(__name__)

_BLANKS = " "
"""As a delimiter, any run of spaces and tabs."""
_DELIMITERS = (_BLANKS, "\t", ";", ",")
_SAMPLE_LINES = 2000


class Layout(NamedTuple):
    """Columns count from 0."""

    delimiter: str
    width: int
    word: int
    tag: int | None

    def cells(self, line: str) -> list[str]:
        cells = _split(line, self.delimiter)
        if len(cells) != self.width and "\t" in line:  # A word or a label with a space in it.
            return _split(line, "\t")
        head, rest = cells[: self.width - 1], cells[self.width - 1 :]
        is_last = self.delimiter == _BLANKS and self.tag == self.width - 1
        if is_last and rest and rest[0].startswith(("B-", "I-")) and not TAG.fullmatch(rest[-1]):
            return [*head, " ".join(rest)]
        return cells


def find_layout(path: files.Path, lines: Sequence[str], options: TaggedOptions) -> Layout:
    """Takes the first delimiter under which most lines have a tag in the same column."""
    sample = (line for line in lines if line.strip() and not is_comment(line))
    sample_lines = list(itertools.islice(sample, _SAMPLE_LINES))
    tables = {delimiter: _columns(sample_lines, delimiter) for delimiter in _DELIMITERS}
    delimiter = next((d for d, columns in tables.items() if _tag_columns(columns)), _BLANKS)
    columns = tables[delimiter]
    if not columns:
        raise XLNetError(f"{path} holds no sentences.")
    word, tag = (_given(path, columns, options, name) for name in ("word_column", "tag_column"))
    with_tags = _tag_columns(columns)
    if tag is None:
        is_io = options.tag_scheme == "io" and len(columns) > 1
        tag = max(with_tags, default=len(columns) - 1 if is_io else None)
        if rivals := [p + 1 for p in with_tags if p != tag and _has_entities(columns[p])]:
            _log.warning(
                "%s has tags in columns %s and %d, and the last is read. To choose, pass "
                "--tag_column.",
                *(path, ", ".join(map(str, rivals)), max(with_tags) + 1),
            )
    if word is None:
        others = [place for place in range(len(columns)) if place != tag]
        words = (p for p in others if p not in with_tags and _mostly(columns[p], _is_word))
        word = next(words, min(others, default=0))
        if len(others) > 1 and 2 * len(list(itertools.groupby(columns[word]))) <= len(
            columns[word]
        ):
            _log.warning(
                "Column %d of %s is read as the words, and it repeats like an id: %r. To choose "
                "another, pass --word_column.",
                *(word + 1, path, columns[word][-1]),
            )
    if word == tag:
        raise XLNetError(f"Column {word + 1} of {path} cannot hold both the words and the tags.")
    return Layout(delimiter, len(columns), word, tag)


def _given(
    path: files.Path, columns: Sequence[Sequence[str]], options: TaggedOptions, flag: str
) -> int | None:
    """Returns the place of the column that a flag gives by its number or by its heading."""
    if not (name := getattr(options, flag)):
        return None
    place = Columns([name]).find([column[0] for column in columns]).get(name, len(columns))
    if (place := int(name) - 1 if name.isdecimal() else place) >= len(columns):
        raise XLNetError(f"--{flag}={name} is none of the {len(columns)} columns of {path}.")
    return place


def _has_entities(column: Sequence[str]) -> bool:
    """CoNLL-2003's column of chunks, such as B-NP, is no rival of its entities."""
    labels = {cell[2:] for cell in column if TAG.fullmatch(cell)} - {""}
    return bool(labels) and "NP" not in labels


def is_comment(line: str) -> bool:
    """Tells `# id = 7` from the word `#` and its tag."""
    return line.startswith(("# ", "#\t")) and (" = " in line or not TAG.fullmatch(line.split()[-1]))


def _is_word(cell: str) -> bool:
    return bool(cell) and not cell.isdigit()


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter == _BLANKS:
        return re.split("[ \t]+", line.strip(" \t"))
    cells = line.split(delimiter)
    if delimiter != "\t" or (len(cells) > 1 and all(map(QUOTED_CELL.fullmatch, cells))):
        with contextlib.suppress(csv.Error):  # A lone quote is a word.
            cells = next(csv.reader([line], delimiter=delimiter, strict=True))
    return [cell.strip(" ") for cell in cells]


def _columns(lines: Sequence[str], delimiter: str) -> list[tuple[str, ...]]:
    """Returns the columns of the lines that have the commonest number of cells."""
    rows = [cells for line in lines if any(cells := _split(line, delimiter))]
    widths = collections.Counter(map(len, rows))
    width = max(widths, key=widths.__getitem__, default=0)
    return list(zip(*(cells for cells in rows if len(cells) == width), strict=True))


def _tag_columns(columns: Sequence[Sequence[str]]) -> list[int]:
    if len(columns) < 2:
        return []
    return [place for place, column in enumerate(columns) if _mostly(column, TAG.fullmatch)]


def _mostly(column: Sequence[str], holds: Callable[[str], object]) -> bool:
    return 2 * sum(bool(holds(cell)) for cell in column) > len(column)
