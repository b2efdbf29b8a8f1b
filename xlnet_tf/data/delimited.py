"""CSV and TSV, as programs and spreadsheets write them."""

import contextlib
import csv
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from xlnet_tf import files
from xlnet_tf.config.tables import TableOptions
from xlnet_tf.data.columns import Columns, Record
from xlnet_tf.data.lines import MAX_LINE_LENGTH, Oddities, error_at, read_lines, suffix_of
from xlnet_tf.errors import XLNetError

MOST_TITLE_LINES = 50
QUOTED_CELL = re.compile(r'"(?:[^"]|"")*"')

_DELIMITERS = "\t,;|"  # Tab first: the commas in a table of one column are then text.


class _Header(NamedTuple):
    line: int
    """0 in a file that has none."""
    delimiter: str
    names: Sequence[str]


def read_delimited(
    path: files.Path,
    columns: Columns,
    options: TableOptions,
    oddities: Oddities,
    names: Sequence[str] = (),
) -> Iterator[Record]:
    """Yields a table's rows. `names` are the columns of a file that has no header."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    if names:
        header = _Header(0, options.delimiter or _find_delimiter(path, names, options), names)
    else:
        header = _find_header(path, columns, options, oddities)
    try:
        columns.require(header.names)
        places = columns.find(header.names)
    except XLNetError as error:
        raise error_at(path, header.line, error) from None
    quoting = options.quoting
    if quoting is None:
        quoting = header.delimiter != "\t" or _is_quoted(path, header, options.encoding)

    width = len(header.names)
    for line, cells in _rows(path, header, options.encoding, quoting):
        if _is_blank(cells):
            oddities.add("Empty rows skipped", line)
        elif not _is_blank(cells[width:]):
            raise error_at(
                path,
                line,
                f"{len(cells)} cells for {width} columns. Put double quotes around a cell that "
                f"holds {header.delimiter!r}, or see --delimiter and --quoting.",
            )
        elif cells == header.names and width > 1:
            oddities.add("Repeated headers skipped", line)
        else:
            if len(cells) < width:
                oddities.add("Rows cut short", line, header.delimiter.join(cells))
                cells += [""] * (width - len(cells))
            yield Record(line, {name: cells[place] for name, place in places.items()})


def has_bare_quotes(path: files.Path, encoding: str) -> bool:
    """Whether a tab-separated line has a double quote that no spreadsheet would have left so."""
    lines = (line for line in read_lines(path, encoding) if '"' in line and "\t" in line)
    cells = (cell.strip() for line in lines for cell in line.split("\t") if '"' in cell)
    return not all(map(QUOTED_CELL.fullmatch, cells))


def unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if QUOTED_CELL.fullmatch(cell) else cell


def _find_delimiter(path: files.Path, names: Sequence[str], options: TableOptions) -> str:
    """Returns the one that cuts the first row of a file without a header into its columns."""
    for mark in _DELIMITERS:
        rows = _rows(path, _Header(0, mark, names), options.encoding, bool(options.quoting))
        with contextlib.suppress(_BadQuotes):
            if len(next((cells for _, cells in rows if not _is_blank(cells)), ())) >= len(names):
                return mark
    return "," if suffix_of(path) == ".csv" else "\t"


def _find_header(
    path: files.Path, columns: Columns, options: TableOptions, oddities: Oddities
) -> _Header:
    """Returns the first line with the required columns, or else the one most like a header."""
    lines = list(itertools.islice(read_lines(path, options.encoding), MOST_TITLE_LINES + 1))
    candidates = []
    for number, line in enumerate(lines, 1):
        for delimiter in (options.delimiter or _DELIMITERS) if line.strip() else "":
            names = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            candidates.append(_Header(number, delimiter, names))
            if not columns.missing(names):
                for title_number, title in enumerate(lines[: number - 1], 1):
                    if title := title.strip(f"{delimiter} \r\n"):
                        oddities.add("Lines above the header skipped", title_number, title)
                return candidates[-1]
    if not candidates:
        raise XLNetError(f"{path} is empty.")
    return min(candidates, key=lambda c: (len(columns.missing(c.names)), c.line, -len(c.names)))


def _rows(
    path: files.Path, header: _Header, encoding: str, quoting: bool
) -> Iterator[tuple[int, list[str]]]:
    """Yields the cells of each row below the header, with its first line's number."""
    reader = csv.reader(
        itertools.islice(read_lines(path, encoding), header.line, None),
        delimiter=header.delimiter,
        quoting=csv.QUOTE_MINIMAL if quoting else csv.QUOTE_NONE,
        skipinitialspace=quoting,
        strict=True,
    )
    line = header.line + 1
    try:
        for cells in reader:
            yield line, cells
            line = header.line + reader.line_num + 1
    except csv.Error:
        raise _BadQuotes(
            f"{path}, line {line}: a cell opens with a double quote and does not end with one. "
            "If quotes are ordinary text in this file, pass --quoting=false."
        ) from None


class _BadQuotes(XLNetError):
    pass


def _is_quoted(path: files.Path, header: _Header, encoding: str) -> bool:
    """Tells a spreadsheet's TSV from one like GLUE's, by which reading fits the header better."""

    def misfits(quoting: bool) -> float:
        rows = (cells for _, cells in _rows(path, header, encoding, quoting))
        try:
            return sum(len(cells) != len(header.names) and not _is_blank(cells) for cells in rows)
        except _BadQuotes:
            return math.inf

    if (quoted := misfits(True)) == math.inf:
        return False
    if suffix_of(path) == ".csv" and len(header.names) == 1:  # Any reading fits one column.
        return True
    if quoted == (plain := misfits(False)):
        for line, cells in _rows(path, header, encoding, True):
            if any("\n" in cell or "\r" in cell for cell in cells):
                raise error_at(
                    path,
                    line,
                    "a double quote may open a cell of several lines, or be ordinary text. "
                    "Pass --quoting=true for the first, or --quoting=false.",
                )
        return not has_bare_quotes(path, encoding)
    return quoted < plain


def _is_blank(cells: Iterable[str]) -> bool:
    return not any(map(str.strip, cells))
