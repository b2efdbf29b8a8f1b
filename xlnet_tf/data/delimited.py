"""CSV and TSV, as programs and spreadsheets write them."""

import collections
import contextlib
import csv
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence

from xlnet_tf import files
from xlnet_tf.data import grid
from xlnet_tf.data.columns import Columns, Record
from xlnet_tf.data.grid import MOST_TITLE_LINES, Header, is_blank
from xlnet_tf.data.lines import MAX_LINE_LENGTH, ReadWarnings, error_at, read_lines, suffix_of
from xlnet_tf.data.options import TableOptions
from xlnet_tf.errors import XLNetError, flag

QUOTED_CELL = re.compile(r'"(?:[^"]|"")*"')

_DELIMITERS = "\t,;|"  # Tab first: the commas in a table of one column are then text.
_IN_PROSE = re.compile(r"[,;|] |(?<=\d),(?=\d{3}\b)")
_SPARKS_ESCAPES = {r"\"": '""', "\\\\": "\\"}
_SPACED_HEADER = re.compile(r"\w+([,;] \w+)+\s*")


def read_delimited(
    path: files.Path,
    columns: Columns,
    options: TableOptions,
    warnings: ReadWarnings,
    names: Sequence[str] = (),
) -> Iterator[Record]:
    """Returns a table's rows. `names` are the columns of a file that is known to have no header."""
    start = list(itertools.islice(read_lines(path, options.encoding), MOST_TITLE_LINES + 1))
    if is_blank(start):
        raise XLNetError(f"{path} is empty.")
    if names or not options.header:
        header = _made_header(path, start, options, names)
    else:
        marks = options.delimiter or _DELIMITERS
        lines = ((number, line) for number, line in enumerate(start, 1) if line.strip())
        headers = (Header(n, mark, _cells([line], mark)[0]) for n, line in lines for mark in marks)
        header = grid.find_header(path, list(headers), columns, warnings)
    where = f"its header on line {header.line}" if header.line else "no header"
    warnings.layout = f"a table with {header.delimiter!r} between cells and {where}"
    if options.quoting is not None:
        rows = _rows(path, header, options.encoding, options.quoting)
    else:
        quoting = header.delimiter != "\t" or _is_quoted(path, header, options.encoding)
        rows = _rows(path, header, options.encoding, quoting)
        rows = _refusing_stray_quotes(path, rows, header.delimiter, start[max(header.line - 1, 0)])
    return grid.read_grid(path, header, columns, rows, warnings)


def looks_like_a_table(lines: Sequence[str], columns: Columns) -> bool:
    """Whether a delimiter cuts the first line into the wanted columns, or most lines evenly."""
    lines = [_without_prose(line, lines[0]) for line in lines]
    for rows in filter(None, (_cells(lines, mark) for mark in _DELIMITERS)):
        widths = collections.Counter(len(cells) for cells in rows if len(cells) > 1)
        is_even = max(widths.values(), default=0) >= max(2, len(rows) / 2)
        if is_even or (len(rows[0]) > 1 and not columns.missing(rows[0])):
            return True
    return False


def has_bare_quotes(path: files.Path, encoding: str) -> bool:
    """Whether a tab-separated line has a double quote that no spreadsheet would have left so."""
    lines = (line for line in read_lines(path, encoding) if '"' in line and "\t" in line)
    cells = (cell.strip() for line in lines for cell in line.split("\t") if '"' in cell)
    return not all(map(QUOTED_CELL.fullmatch, cells))


def unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if QUOTED_CELL.fullmatch(cell) else cell


def _cells(lines: Iterable[str], mark: str, strict: bool = False) -> list[list[str]]:
    """If `strict`, it stops at a quote that is out of place."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    rows: list[list[str]] = []
    with contextlib.suppress(csv.Error):
        rows.extend(csv.reader(lines, delimiter=mark, skipinitialspace=True, strict=strict))
    return rows


def _without_prose(line: str, header: str) -> str:
    """Removes the commas of sentences and numbers, unless the header too is typed with spaces."""
    return line if _SPACED_HEADER.fullmatch(header) else _IN_PROSE.sub(" ", line)


def _made_header(
    path: files.Path, lines: list[str], options: TableOptions, names: Sequence[str]
) -> Header:
    """Takes the delimiter that cuts the first rows into columns, best of all equally many."""
    widths, marks = {}, options.delimiter or _DELIMITERS
    for mark in marks:
        quoting = mark != "\t" if options.quoting is None else options.quoting
        rows = _cells(lines if quoting else (line.replace('"', "") for line in lines), mark, True)
        widths[mark] = [len(cells) for cells in rows if not is_blank(cells)] or [1]
    fitting = [mark for mark in marks if widths[mark][0] >= max(len(names), 2)]
    even = [mark for mark in fitting if len(set(widths[mark])) == 1]
    if len(even) > 1 and even[0] != "\t" and not names:
        raise XLNetError(
            f"Both {even[0]!r} and {even[1]!r} may separate the cells of {path}. "
            f"Pass {flag('delimiter', even[0])} or {flag('delimiter', even[1])}."
        )
    mark = [*even, *fitting, "," if suffix_of(path) == ".csv" and "," in marks else marks[0]][0]
    return Header(0, mark, names or grid.numbered(widths[mark][0]))


def _refusing_stray_quotes(path: files.Path, rows: grid.Rows, mark: str, header: str) -> grid.Rows:
    """Refuses a cell of several lines that would be whole rows, unless others outnumber it.

    A file with many cells of several lines was written by a program, which leaves no quote stray.
    """
    first, swallowed, others = 0, 0, 0
    for line, cells in rows:
        yield line, cells
        if "\n" in (row := mark.join(cells)) or "\r" in row:
            parts = [_without_prose(part, header) for part in row.splitlines() if part.strip()]
            whole = sum(part.count(mark) + 1 == len(cells) > 1 for part in parts)
            if whole > max(1, 0.75 * len(parts)):
                first, swallowed = first or line, swallowed + whole
            else:
                others += 1
    if swallowed > others:
        raise error_at(
            path,
            first,
            "a double quote may open a cell of several lines, or be a stray one that swallows "
            f"rows. Pass {flag('quoting', True)} for the first, or {flag('quoting', False)}.",
        )


def _rows(
    path: files.Path, header: Header, encoding: str, quoting: bool, is_sparks: bool = False
) -> grid.Rows:
    """Yields the cells of each row below the header, with its first line's number.

    From the first row whose quotes do not pair up, they are read as Spark writes them.
    """
    lines = itertools.islice(read_lines(path, encoding), header.line, None)
    reader = csv.reader(
        _without_backslashes(lines) if is_sparks else lines,
        delimiter=header.delimiter,
        quoting=csv.QUOTE_MINIMAL if quoting else csv.QUOTE_NONE,
        skipinitialspace=quoting,
        strict=True,
    )
    line = header.line + 1
    with contextlib.suppress(csv.Error):
        for cells in reader:
            is_long = quoting and not is_sparks and not is_blank(cells[len(header.names) :])
            if is_long and '\\"' in '"'.join(cells):  # It was cut at the comma of `"a\", b"`.
                break
            yield line, cells
            line = header.line + reader.line_num + 1
        else:
            return
    if is_sparks or not quoting:
        raise _BadQuotes(
            f"{path}, line {line}: a cell opens with a double quote and does not end with one. "
            f"If quotes are ordinary text in this file, pass {flag('quoting', False)}."
        )
    yield from _rows(path, header._replace(line=line - 1), encoding, quoting, is_sparks=True)


def _without_backslashes(lines: Iterable[str]) -> Iterator[str]:
    """Between quotes, Spark puts a backslash before a quote and before a backslash."""
    is_inside = False

    def usual(found: re.Match[str]) -> str:
        nonlocal is_inside
        is_inside ^= found[0] == '"'
        return _SPARKS_ESCAPES.get(found[0], found[0]) if is_inside else found[0]

    return (re.sub(r'\\["\\]|"', usual, line) for line in lines)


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

    if (quoted := misfits(True)) != (plain := misfits(False)):
        return quoted < plain
    if suffix_of(path) == ".csv" and len(header.names) == 1:  # Any reading fits one column.
        return True
    cells = (cell for _, row in _rows(path, header, encoding, True) for cell in row)
    return any("\n" in c or "\r" in c for c in cells) or not has_bare_quotes(path, encoding)
