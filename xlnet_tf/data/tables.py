"""Any source's records: its format gives rows, a layout makes them plain, and a reader picks."""

import collections
import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping

from xlnet_tf import files
from xlnet_tf.data import folders, formats, grid, json_lines, layouts
from xlnet_tf.data.cells import NULL, Cell, as_cell
from xlnet_tf.data.columns import Columns, MissingColumn, Record
from xlnet_tf.data.delimited import read_delimited
from xlnet_tf.data.lines import (
    ARROW,
    WORKBOOK,
    ReadWarnings,
    check_unpacked_size,
    error_at,
    is_text,
    place_in,
    read_lines,
    suffix_of,
)
from xlnet_tf.data.options import TableOptions
from xlnet_tf.data.sources import Source, by_number
from xlnet_tf.errors import XLNetError
from xlnet_tf.options import InMemory

_MOST_INCOMPLETE_AT_THE_START = 1000


def read_table(
    source: Source, columns: Columns, options: TableOptions, warnings: ReadWarnings
) -> Iterator[Record]:
    """Yields the wanted cells of each row, from a source in any of the formats and layouts."""

    def read(own: ReadWarnings) -> layouts.Rows:
        for line, value in _rows_of(source, columns, options, own):
            if not isinstance(row := by_number(value), dict):
                problem = f"expected an object with the key {columns.required[0]!r}."
                raise error_at(source, line, problem)
            yield line, row

    table = layouts.Table(source, columns, lambda: read(ReadWarnings(source)))
    rows = layouts.plain_rows(read(warnings), table, warnings)
    for first in itertools.islice(records := _picked(source, rows, columns, warnings), 1):
        if warnings.layout:
            warnings.layout += f", taking the columns {', '.join(first.cells)}"
        yield first
    yield from records


def read_whole_table(
    source: Source, columns: Columns, options: TableOptions, warnings: ReadWarnings
) -> list[Record]:
    """Returns all of `read_table`'s records but a spreadsheet's last rows of totals."""
    _check_size(source, columns)
    records = list(read_table(source, columns, options, warnings))
    while len(records) > 2 and not columns.every_row and (word := grid.totals_word(records)):
        warnings.add("Rows of totals skipped", records.pop().line, word)
    return records


def count_rows(source: Source, rows: Callable[[ReadWarnings], Iterable[object]]) -> int:
    """Reads a file through, so that a fault in its last row shows before any work on its first."""
    warnings = ReadWarnings(source)
    count = sum(1 for _ in rows(warnings))
    warnings.report()
    if not count:
        raise XLNetError(f"{source} has no texts.")
    return count


def first_row(source: Source, columns: Columns, options: TableOptions) -> dict[str, Cell] | None:
    """Returns the cells of a table's first row; None if the source is no table with `columns`."""
    if not is_text(source) or formats.text_format(source, columns, options) != formats.PLAIN:
        with contextlib.suppress(MissingColumn):
            records = read_table(source, columns, options, ReadWarnings(source))
            return next((cells for _, cells in records), {})
    return None


def _picked(
    source: Source, rows: layouts.Rows, columns: Columns, warnings: ReadWarnings
) -> Iterator[Record]:
    """Yields each row's wanted cells. Any row may lack one, but not all of the first rows."""
    held, lacking = collections.deque[Record](), list(columns.required)
    headings: dict[str, None] = {}
    for line, row in rows:
        if layouts.LEFT_OUT in row and not columns.every_row:
            warnings.add(f"{row[layouts.LEFT_OUT]} left out", line)
            continue
        try:
            cells = {name: as_cell(value) for name, value in columns.pick(row).items()}
        except XLNetError as error:
            raise error_at(source, line, error) from None
        if lacking:
            lacking = [name for name in lacking if name not in cells]
            headings |= dict.fromkeys(_paths_in(row))
        for name in columns.required:
            if name not in cells:
                warnings.add(f"Objects without {name!r}", line)
                cells[name] = NULL
        held.append(Record(line, cells))
        while held and not lacking:
            yield held.popleft()
        if len(held) >= _MOST_INCOMPLETE_AT_THE_START:
            break
    if held:
        raise columns.error(lacking[0], headings, place_in(source, held[0].line))


def _paths_in(row: Mapping[str, Cell]) -> Iterator[str]:
    for key, value in row.items():
        if not key.startswith("$"):
            yield from [f"{key}.{inner}" for inner in value] if isinstance(value, dict) else [key]


def _rows_of(
    source: Source, columns: Columns, options: TableOptions, warnings: ReadWarnings
) -> Iterable[tuple[int, Cell]]:
    """Returns each row as its format holds it, after its number."""
    if isinstance(source, InMemory):
        return enumerate(source.rows)
    if is_text(source):
        return _text_rows(source, columns, options, warnings)
    if suffix_of(source) in WORKBOOK:
        from xlnet_tf.data.workbook import read_sheet

        return read_sheet(source, columns, options, warnings)
    if parts := folders.parts_of(source):
        return enumerate(_rows_of_parts(parts, columns, options, warnings))
    warnings.layout = "a folder for each class"
    return enumerate(folders.class_rows(source, options.encoding))


def _check_size(source: Source, columns: Columns) -> None:
    """Refuses compressed data that is too large to hold. A workbook's reader has its own limit."""
    if isinstance(source, InMemory) or suffix_of(source) in WORKBOOK:
        return
    if is_text(source):
        check_unpacked_size(source)
    elif paths := [part.path for part in folders.parts_of(source) if not part.is_text]:
        from xlnet_tf.data import arrow

        wanted = [*columns.required, *columns.optional]  # A folder's name may give any of them.
        arrow.check_size(source, paths, dataclasses.replace(columns, required=(), optional=wanted))


def _text_rows(
    path: files.Path, columns: Columns, options: TableOptions, warnings: ReadWarnings
) -> Iterable[tuple[int, Cell]]:
    warnings.layout = found = formats.text_format(path, columns, options)
    if found == formats.DELIMITED:
        return read_delimited(path, columns, options, warnings)
    if found == formats.JSON_LIST:
        return json_lines.list_items(path, options.encoding)
    if found == formats.JSON_LINES:
        return json_lines.line_values(path, options.encoding, warnings)
    lines = read_lines(path, options.encoding)
    if found == formats.PLAIN:
        rows = enumerate(([line.rstrip("\r\n")] for line in lines), 1)
        return grid.read_grid(
            path, grid.Header(0, "", columns.required[:1]), columns, rows, warnings
        )
    warnings.layout = "text"
    return layouts.text_rows(lines, found, columns.every_row)


def _rows_of_parts(
    parts: list[folders.Part], columns: Columns, options: TableOptions, warnings: ReadWarnings
) -> Iterator[Cell]:
    for part in parts:
        own = dataclasses.replace(columns, required=columns.missing(list(part.cells)))
        if not part.is_text:
            from xlnet_tf.data.arrow import arrow_rows  # Its library is slow to load.

            warnings.layout = "Arrow" if suffix_of(part.path) in ARROW else "Parquet"
            rows = arrow_rows(part.path, own)
        elif any(map(str.strip, read_lines(part.path, options.encoding, cut_long=True))):
            rows = _text_rows(part.path, own, options, warnings)
        else:  # Spark writes an empty file for a partition without rows.
            rows = ()
        yield from ({**row, **part.cells} if isinstance(row, dict) else row for _, row in rows)
