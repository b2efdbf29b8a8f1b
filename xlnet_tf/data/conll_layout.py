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
from xlnet_tf.config.tables import ConllOptions
from xlnet_tf.data.delimited import QUOTED_CELL
from xlnet_tf.errors import XLNetError

_log = logging.getLogger(__name__)

TAG = re.compile(r"O|[BIESLUM](?:[-_]\s*\S.*)?", re.IGNORECASE)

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
        return cells


def find_layout(path: files.Path, lines: Sequence[str], options: ConllOptions) -> Layout:
    """Takes the first delimiter under which most lines have a tag in the same column."""
    sample = (line for line in lines if line.strip() and not is_comment(line))
    sample_lines = list(itertools.islice(sample, _SAMPLE_LINES))
    tables = {delimiter: _columns(sample_lines, delimiter) for delimiter in _DELIMITERS}
    delimiter = next((d for d, columns in tables.items() if _tag_columns(columns)), _BLANKS)
    columns = tables[delimiter]
    if not columns:
        raise XLNetError(f"{path} holds no sentences.")
    for name in ("word_column", "tag_column"):
        if (getattr(options, name) or 0) > len(columns):
            raise XLNetError(f"--{name} is beyond the {len(columns)} columns of {path}.")

    with_tags = _tag_columns(columns)
    tag = options.tag_column - 1 if options.tag_column else max(with_tags, default=None)
    others = [place for place in range(len(columns)) if place != tag]
    words = (p for p in others if p not in with_tags and _mostly(columns[p], _is_word))
    word = options.word_column - 1 if options.word_column else next(words, min(others, default=0))
    if word == tag:
        raise XLNetError(f"Column {word + 1} of {path} cannot hold both the words and the tags.")
    if len(columns) > 2 and tag is not None:
        _log.info("%s: words are in column %d, and tags in column %d.", path, word + 1, tag + 1)
    return Layout(delimiter, len(columns), word, tag)


def is_comment(line: str) -> bool:
    """Tells `# id = 7` from the word `#` and its tag."""
    return line.startswith("# ") and (" = " in line or not TAG.fullmatch(line.split()[-1]))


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
