"""Any source's records: its format gives rows, and a reader picks its columns from them."""

import collections
import contextlib
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping

from xlnet_tf import files
from xlnet_tf.data import folders, grid, json_lines
from xlnet_tf.data.cells import NULL, Cell, as_cell
from xlnet_tf.data.columns import Columns, MissingColumn, Record
from xlnet_tf.data.delimited import looks_like_a_table, read_delimited
from xlnet_tf.data.lines import (
    PARQUET,
    WORKBOOK,
    ReadWarnings,
    error_at,
    is_text,
    place_in,
    read_lines,
    suffix_of,
)
from xlnet_tf.data.numbers import is_number
from xlnet_tf.data.options import NO_DELIMITER, TableOptions
from xlnet_tf.data.sources import Source
from xlnet_tf.errors import XLNetError
from xlnet_tf.options import InMemory

DELIMITER_OF_SUFFIX = {".csv": ",", ".tsv": "\t"}

_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_JSON_START = re.compile(r'(\[\s*)?\{\s*"[^"]*"\s*:')
_MOST_INCOMPLETE_AT_THE_START = 1000
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|(?P<mean>average|mean)):?", re.IGNORECASE)


def read_table(
    source: Source, columns: Columns, options: TableOptions, warnings: ReadWarnings
) -> Iterator[Record]:
    """Yields the wanted cells of each row, from a source in any of the formats."""
    rows = _rows(source, columns, options, warnings)
    for first in itertools.islice(records := _picked(source, rows, columns, warnings), 1):
        if warnings.layout:
            warnings.layout += f", taking the columns {', '.join(first.cells)}"
        yield first
    yield from records


def read_whole_table(
    source: Source, columns: Columns, options: TableOptions, warnings: ReadWarnings
) -> list[Record]:
    """Returns all of `read_table`'s records but a spreadsheet's last rows of totals."""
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
    if not is_plain_text(source, columns, options):
        with contextlib.suppress(MissingColumn):
            records = read_table(source, columns, options, ReadWarnings(source))
            return next((cells for _, cells in records), {})
    return None


def is_plain_text(source: Source, columns: Columns, options: TableOptions) -> bool:
    """Whether each line is a text, since nothing marks the file as a table."""
    if not is_text(source) or options.delimiter:
        return is_text(source) and options.delimiter == NO_DELIMITER
    if is_json(source, options.encoding) or suffix_of(source) in DELIMITER_OF_SUFFIX:
        return False
    if len(columns.required) > 1 or (not options.header and columns.required[0].isdecimal()):
        return False
    return not looks_like_a_table(first_lines(source, options.encoding), columns)


def has_types(source: Source, encoding: str) -> bool:
    """Whether a source tells numbers from strings, as all do but text that is not JSON."""
    return not is_text(source) or is_json(source, encoding)


def is_json(path: files.Path, encoding: str) -> bool:
    if suffix_of(path) in _JSON_SUFFIXES:
        return True
    return bool(_JSON_START.match("".join(first_lines(path, encoding, 3))))


def is_json_lines(path: files.Path, encoding: str) -> bool:
    """Tells them from one JSON document, whose own reader names any fault in it."""
    with contextlib.suppress(XLNetError):
        lines = filter(None, map(str.strip, read_lines(path, encoding)))
        if _JSON_START.match(first := next(lines, "")) and first.endswith("}"):
            return next(lines, "").startswith("{") and first.startswith("{")
    return False


def first_lines(path: files.Path, encoding: str, count: int = grid.MOST_TITLE_LINES) -> list[str]:
    """Returns the first lines that are not blank, stripped."""
    filled = filter(None, map(str.strip, read_lines(path, encoding, cut_long=True)))
    if lines := list(itertools.islice(filled, count)):
        return lines
    raise XLNetError(f"{path} is empty.")


def _rows(
    source: Source, columns: Columns, options: TableOptions, warnings: ReadWarnings
) -> Iterable[tuple[int, Cell]]:
    """Returns each row as its format holds it, after its number. The name tells the format."""
    encoding = options.encoding
    if isinstance(source, InMemory):
        return enumerate(source.rows)
    if suffix_of(source) in WORKBOOK:
        from xlnet_tf.data.workbook import read_sheet

        return read_sheet(source, columns, options, warnings)
    if not is_text(source):
        shards = folders.shards_in(source) if files.is_folder(source) else [source]
        if not shards:
            warnings.layout = "a folder for each class"
            return enumerate(folders.class_rows(source, encoding))
        from xlnet_tf.data.arrow import arrow_rows  # Its library is slow to load.

        warnings.layout = "Parquet" if suffix_of(shards[0]) in PARQUET else "Arrow"
        return enumerate(row for shard in shards for row in arrow_rows(shard, columns))
    if is_plain_text(source, columns, options):
        warnings.layout = "plain text, with an example a line"
        lines = enumerate(([line.rstrip("\r\n")] for line in read_lines(source, encoding)), 1)
        header = grid.Header(0, "", columns.required[:1])
        return grid.read_grid(source, header, columns, lines, warnings)
    if not is_json(source, encoding):
        return read_delimited(source, columns, options, warnings)
    is_list = first_lines(source, encoding, 1)[0].startswith("[")
    warnings.layout = "a JSON list" if is_list else "JSON Lines"
    if is_list:
        return json_lines.list_items(source, encoding)
    return json_lines.line_values(source, encoding, warnings)


def _picked(
    source: Source, rows: Iterable[tuple[int, Cell]], columns: Columns, warnings: ReadWarnings
) -> Iterator[Record]:
    """Yields each row's wanted cells. Any row may lack one, but not all of the first rows."""
    held, lacking = collections.deque[Record](), list(columns.required)
    headings: dict[str, None] = {}
    for line, row in rows:
        try:
            if not isinstance(row, Mapping):
                raise XLNetError(f"expected an object with the key {columns.required[0]!r}.")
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
