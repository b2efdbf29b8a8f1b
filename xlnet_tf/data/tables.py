"""Any source's records: its format gives rows, a layout makes them plain, and a reader picks."""

import collections
import contextlib
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping

from xlnet_tf.data import formats, layouts
from xlnet_tf.data.cells import NULL, Cell, as_cell
from xlnet_tf.data.columns import Columns, MissingColumn, Record
from xlnet_tf.data.lines import (
    ReadWarnings,
    error_at,
    is_text,
    place_in,
)
from xlnet_tf.data.numbers import is_number
from xlnet_tf.data.options import TableOptions
from xlnet_tf.data.sources import Source, by_number
from xlnet_tf.errors import XLNetError

_MOST_INCOMPLETE_AT_THE_START = 1000
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|(?P<mean>average|mean)):?", re.IGNORECASE)


def read_table(
    source: Source, columns: Columns, options: TableOptions, warnings: ReadWarnings
) -> Iterator[Record]:
    """Yields the wanted cells of each row, from a source in any of the formats and layouts."""

    def read(own: ReadWarnings) -> layouts.Rows:
        for line, value in formats.rows_of(source, columns, options, own):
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
    formats.check_size(source, columns)
    records = list(read_table(source, columns, options, warnings))
    while len(records) > 2 and not columns.every_row and (word := _totals_word(records)):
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


def _totals_word(records: list[Record]) -> str:
    """Returns the word that marks the last row as totals: it has only numbers beside it."""
    filled = {name: text for name, cell in records[-1].cells.items() if (text := str(cell).strip())}
    numbers = {name: text for name, text in filled.items() if is_number(text)}
    words = [text for name, text in filled.items() if name not in numbers]
    if not (numbers and len(words) == 1 and (total := _TOTAL.fullmatch(words[0]))):
        return ""
    # "Average" may be a review. Its label is then one that other rows have too.
    is_label = any(numbers.items() <= cells.items() for _, cells in records[:-1])
    return "" if total["mean"] and is_label else words[0]
