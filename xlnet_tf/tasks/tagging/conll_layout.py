"""Which columns of a CoNLL file hold the words and the tags, and what separates them."""

import collections
import contextlib
import csv
import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from xlnet_tf import files
from xlnet_tf.data.columns import Columns
from xlnet_tf.data.delimited import QUOTED_CELL
from xlnet_tf.data.options import TaggedOptions
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.tasks.tagging.tags import TAG, WORDS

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
    filled = [line for line in lines if line.strip() and not is_comment(line)]
    tables = {delimiter: _columns(filled[:_SAMPLE_LINES], delimiter) for delimiter in _DELIMITERS}
    delimiter = next((d for d, columns in tables.items() if _tag_columns(columns)), _BLANKS)
    if not (columns := tables[delimiter]):
        raise XLNetError(f"{path} holds no sentences.")
    word, tag = (_given(path, columns, options, name) for name in ("word_column", "tag_column"))
    with_tags = _tag_columns(columns)
    if options.tag_scheme == WORDS:  # Any column may hold such tags.
        texts = [place for place, column in enumerate(columns) if not _holds_ids(column)]
        with_tags = [place for place in texts if place != (texts[0] if word is None else word)]
        tag = _one_of(path, with_tags, "tag_column") if tag is None and with_tags else tag
    if tag is None and len(with_tags) > 1:  # Nested entities are rare, so every line counts.
        whole = _columns(filled, delimiter)
        found = [place for place in with_tags if place < len(whole) and _has_entities(whole[place])]
        tag = _one_of(path, found or with_tags[-1:], "tag_column")
    elif tag is None:
        is_bare = options.tag_scheme != "iob" and len(columns) > 1
        tag = max(with_tags, default=len(columns) - 1 if is_bare else None)
    if word is None:
        others = [p for p in range(len(columns)) if p != tag and p not in with_tags] or [0]
        words = [place for place in others if not _holds_ids(columns[place])]
        word = _one_of(path, words[:1] or others, "word_column")
    if word == tag:
        raise XLNetError(f"Column {word + 1} of {path} cannot hold both the words and the tags.")
    return Layout(delimiter, len(columns), word, tag)


def _one_of(path: files.Path, places: Sequence[int], option: str) -> int:
    if len(places) > 1:
        choices = " or ".join(flag(option, place + 1) for place in places)
        raise XLNetError(f"{path} has several columns that may be meant. Pass {choices}.")
    return places[0]


def _given(
    path: files.Path, columns: Sequence[Sequence[str]], options: TaggedOptions, option: str
) -> int | None:
    """Returns the place of the column that an option gives by its number or by its heading."""
    if not (name := getattr(options, option)):
        return None
    place = Columns([name]).find([column[0] for column in columns]).get(name, len(columns))
    if not 0 <= (place := int(name) - 1 if name.isdecimal() else place) < len(columns):
        raise XLNetError(
            f"{flag(option, name)} is none of the columns 1 to {len(columns)} of {path}."
        )
    return place


def _has_entities(column: Sequence[str]) -> bool:
    """CoNLL-2003's chunks, such as B-NP or the German B-NC, are no rivals of its entities."""
    labels = {cell[2:] for cell in column if TAG.fullmatch(cell)} - {""}
    return bool(labels) and labels.isdisjoint(("NP", "NC"))


def is_comment(line: str) -> bool:
    """Tells `# id = 7` from the word `#` and its tag."""
    return line.startswith(("# ", "#\t")) and (" = " in line or not TAG.fullmatch(line.split()[-1]))


def _holds_ids(column: Sequence[str]) -> bool:
    """Ids have digits, as `1-1` and `s1` do, or stay the same from word to word."""
    with_digits = sum(not cell or any(map(str.isdigit, cell)) for cell in column[1:])
    runs = sum(1 for _ in itertools.groupby(column))
    return with_digits > 0.9 * len(column[1:]) or 2 * runs <= len(column)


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
    tags = [sum(1 for _ in filter(TAG.fullmatch, column)) for column in columns]
    return [place for place, count in enumerate(tags) if 2 * count > len(columns[0])]
