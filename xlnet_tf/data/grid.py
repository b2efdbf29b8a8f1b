"""Rows of cells under a header, as CSV, TSV and workbooks have them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from xlnet_tf import files
from xlnet_tf.data import layouts
from xlnet_tf.data.columns import Columns, Record
from xlnet_tf.data.lines import ReadWarnings, error_at, is_text, place_in
from xlnet_tf.data.numbers import is_number
from xlnet_tf.data.options import NO_DELIMITER
from xlnet_tf.errors import XLNetError, flag

MOST_TITLE_LINES = 50

_TOTAL = re.compile(r"((grand |sub)?totals?|sum|(?P<mean>average|mean)):?", re.IGNORECASE)

Rows = Iterable[tuple[int, list[str]]]
"""Each row's cells, after the number of its first line."""


class Header(NamedTuple):
    line: int
    """0 in a file that has none."""
    delimiter: str
    names: Sequence[str]


def numbered(width: int) -> list[str]:
    return [str(number) for number in range(1, width + 1)]


def find_header(
    path: files.Path, candidates: Sequence[Header], columns: Columns, warnings: ReadWarnings
) -> Header:
    """Returns the first with the required columns, or else the one most like a header."""
    if not candidates:
        raise XLNetError(f"{path} is empty.")
    header = min(candidates, key=lambda h: (len(columns.missing(h.names)), h.line, -len(h.names)))
    for line, mark, cells in candidates:
        if line < header.line and mark == header.delimiter and not is_blank(cells):
            warnings.add("Lines above the header skipped", line, mark.join(filter(None, cells)))
    return header


def read_grid(
    path: files.Path, header: Header, columns: Columns, rows: Rows, warnings: ReadWarnings
) -> Iterator[Record]:
    """Yields the rows below the header, with the cells that `columns` needs."""
    width, places = len(header.names), _places(path, header, columns)
    blank: list[int] = []  # Those at the end of a file are no rows.
    for line, cells in rows:
        if is_blank(cells):
            if columns.every_row and (cells or width == 1):
                blank.append(line)
            else:
                warnings.add("Empty rows skipped", line)
        elif not is_blank(cells[width:]):
            raise error_at(
                path,
                line,
                f"{len(cells)} cells for {width} columns. Put double quotes around a cell that "
                f"holds {header.delimiter!r}.",
            )
        elif cells == header.names and width > 1 and header.line:
            warnings.add("Repeated headers skipped", line)
        else:
            if len(cells) < width:
                warnings.add("Rows cut short", line, header.delimiter.join(cells))
                cells += [""] * (width - len(cells))
            yield from (Record(number, dict.fromkeys(places, "")) for number in blank)
            blank.clear()
            yield Record(line, {name: cells[place] for name, place in places.items()})


def totals_word(records: list[Record]) -> str:
    """Returns the word that marks the last row as totals: it has only numbers beside it."""
    filled = {name: text for name, cell in records[-1].cells.items() if (text := str(cell).strip())}
    numbers = {name: text for name, text in filled.items() if is_number(text)}
    words = [text for name, text in filled.items() if name not in numbers]
    if not (numbers and len(words) == 1 and (total := _TOTAL.fullmatch(words[0]))):
        return ""
    # "Average" may be a review. Its label is then one that other rows have too.
    is_label = any(numbers.items() <= cells.items() for _, cells in records[:-1])
    return "" if total["mean"] and is_label else words[0]


def is_blank(cells: Iterable[str]) -> bool:
    return not any(map(str.strip, cells))


def _places(path: files.Path, header: Header, columns: Columns) -> dict[str, int]:
    is_open = bool(layouts.marking_columns(header.names))  # A layout may need any column.
    for name in () if is_open else columns.missing(header.names):
        advice = f" If it has no header, pass {flag('header', False)} and number columns from 1."
        if len(columns.required) == 1 and is_text(path):
            advice += f" If each line is one text, pass {flag('delimiter', NO_DELIMITER)}."
        place = place_in(path, header.line or 1)
        raise columns.error(name, header.names, place, advice if header.line else "")
    try:
        places = [
            *(range(len(header.names)) if is_open else ()),
            *columns.find(header.names).values(),
        ]
    except XLNetError as error:
        raise error_at(path, header.line, error) from None
    return {header.names[place]: place for place in places}
