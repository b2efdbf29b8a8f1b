"""CSV and TSV, as programs and spreadsheets write them."""

import contextlib
import csv
import itertools
import math
import re
from collections.abc import Iterator, Sequence

from xlnet_tf import files
from xlnet_tf.data import grid
from xlnet_tf.data.columns import Columns, Record
from xlnet_tf.data.grid import MOST_TITLE_LINES, Header, is_blank
from xlnet_tf.data.lines import MAX_LINE_LENGTH, Oddities, error_at, read_lines, suffix_of
from xlnet_tf.data.options import TableOptions
from xlnet_tf.errors import XLNetError

QUOTED_CELL = re.compile(r'"(?:[^"]|"")*"')

_DELIMITERS = "\t,;|"  # Tab first: the commas in a table of one column are then text.
_LINE_END = re.compile(r"\r\n?|\n")
_QUOTES_ARE_TEXT = "If quotes are ordinary text in this file, pass --quoting=false."


def read_delimited(
    path: files.Path,
    columns: Columns,
    options: TableOptions,
    oddities: Oddities,
    names: Sequence[str] = (),
) -> Iterator[Record]:
    """Returns a table's rows. `names` are the columns of a file that is known to have no header."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    if names or not options.header:
        header = _made_header(path, names, options)
    else:
        header = grid.find_header(path, _possible_headers(path, options), columns, oddities)
    places, quoting = grid.places_of(path, header, columns), options.quoting
    if quoting is None:
        quoting = header.delimiter != "\t" or _is_quoted(path, header, options.encoding)
    where = f"its header on line {header.line}" if header.line else "no header"
    oddities.layout = f"a table with {header.delimiter!r} between cells and {where}"
    rows = _rows(path, header, options.encoding, quoting)
    if options.quoting is None:
        rows = _noting_swallowed(rows, header, oddities)
    return grid.read_grid(path, header, places, rows, oddities)


def has_bare_quotes(path: files.Path, encoding: str) -> bool:
    """Whether a tab-separated line has a double quote that no spreadsheet would have left so."""
    lines = (line for line in read_lines(path, encoding) if '"' in line and "\t" in line)
    cells = (cell.strip() for line in lines for cell in line.split("\t") if '"' in cell)
    return not all(map(QUOTED_CELL.fullmatch, cells))


def unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if QUOTED_CELL.fullmatch(cell) else cell


def _possible_headers(path: files.Path, options: TableOptions) -> Iterator[Header]:
    lines = itertools.islice(read_lines(path, options.encoding), MOST_TITLE_LINES + 1)
    for number, line in enumerate(lines, 1):
        for mark in (options.delimiter or _DELIMITERS) if line.strip() else "":
            yield Header(
                number, mark, next(csv.reader([line], delimiter=mark, skipinitialspace=True))
            )


def _made_header(path: files.Path, names: Sequence[str], options: TableOptions) -> Header:
    """Takes the delimiter that cuts the first rows into columns, best of all equally many."""
    widths = {}
    for mark in options.delimiter or _DELIMITERS:
        quoting = mark != "\t" if options.quoting is None else options.quoting
        rows = (cells for _, cells in _rows(path, Header(0, mark, ()), options.encoding, quoting))
        widths[mark] = found = list[int]()
        with contextlib.suppress(_BadQuotes):
            filled = itertools.filterfalse(is_blank, rows)
            found.extend(map(len, itertools.islice(filled, MOST_TITLE_LINES)))
    fitting = [mark for mark, found in widths.items() if found and found[0] >= max(len(names), 2)]
    even = [mark for mark in fitting if len(set(widths[mark])) == 1]
    if len(even) > 1 and even[0] != "\t" and not names:
        raise XLNetError(
            f"Both {even[0]!r} and {even[1]!r} may separate the cells of {path}. "
            "Name the one that does with --delimiter."
        )
    usual = options.delimiter or ("," if suffix_of(path) == ".csv" else "\t")
    mark = [*even, *fitting, usual][0]
    return Header(0, mark, names or grid.numbered(next(iter(widths[mark]), 1)))


def _noting_swallowed(
    rows: grid.Rows, header: Header, oddities: Oddities
) -> Iterator[tuple[int, list[str]]]:
    """Notes rows of several lines, each of which would be a whole row by itself."""
    between = re.compile(re.escape(header.delimiter) + "(?! )")  # In prose, a space follows.
    for line, cells in rows:
        row = header.delimiter.join(cells)
        lines = _LINE_END.split(row) if "\n" in row or "\r" in row else ()
        if lines and all(len(between.split(part)) == len(header.names) > 1 for part in lines):
            kind = "Quoted cells that seem to swallow whole rows"
            oddities.add(kind, line, lines[0], _QUOTES_ARE_TEXT)
        yield line, cells


def _rows(
    path: files.Path, header: Header, encoding: str, quoting: bool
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
            + _QUOTES_ARE_TEXT
        ) from None


class _BadQuotes(XLNetError):
    pass


def _is_quoted(path: files.Path, header: Header, encoding: str) -> bool:
    """Tells a spreadsheet's TSV from one like GLUE's, by which reading fits the header better."""

    def misfits(quoting: bool) -> float:
        rows = (cells for _, cells in _rows(path, header, encoding, quoting))
        try:
            return sum(len(cells) != len(header.names) and not is_blank(cells) for cells in rows)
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
