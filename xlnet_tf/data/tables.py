"""Any source's records, as a stream."""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from xlnet_tf import files
from xlnet_tf.data import folders, json_lines
from xlnet_tf.data.columns import Columns, MissingColumn, Record
from xlnet_tf.data.delimited import read_delimited
from xlnet_tf.data.grid import MOST_TITLE_LINES
from xlnet_tf.data.lines import PARQUET, WORKBOOK, Oddities, is_text, read_lines, suffix_of
from xlnet_tf.data.objects import Objects, read_objects
from xlnet_tf.data.options import TableOptions
from xlnet_tf.data.sources import Source
from xlnet_tf.errors import XLNetError
from xlnet_tf.options import InMemory

DELIMITER_OF_SUFFIX = {".csv": ",", ".tsv": "\t"}

_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_JSON_START = re.compile(r'(\[\s*)?\{\s*"[^"]*"\s*:')
_BETWEEN_HEADINGS = re.compile(r"\t|[,;](?! )")  # In prose, a space follows a comma.


def count_rows(path: Source, rows: Callable[[Oddities], Iterable[object]]) -> int:
    """Reads a file through, so that a fault in its last row shows before any work on its first."""
    oddities = Oddities(path)
    count = sum(1 for _ in rows(oddities))
    oddities.report()
    if not count:
        raise XLNetError(f"{path} has no texts.")
    return count


def read_table(
    source: Source, columns: Columns, options: TableOptions, oddities: Oddities
) -> Iterator[Record]:
    """Yields the rows of a source in any of the formats, which its name or its start tells."""
    if isinstance(source, InMemory):
        records = read_objects(source, enumerate(source.rows), columns, oddities)
    elif suffix_of(source) in WORKBOOK:
        from xlnet_tf.data.workbook import read_sheet

        records = read_sheet(source, columns, options, oddities)
    elif not is_text(source) or is_json(source, options.encoding):
        objects, oddities.layout = _objects(source, columns, options.encoding, oddities)
        records = read_objects(source, objects, columns, oddities)
    elif _is_plain_text(source, columns, options):
        oddities.layout = "plain text, with an example a line"
        yield from _read_plain(source, columns, options.encoding, oddities)
        return
    else:
        records = read_delimited(source, columns, options, oddities)
    for first in itertools.islice(records, 1):
        if oddities.layout:
            oddities.layout += f", taking the columns {', '.join(first.cells)}"
        yield first
    yield from records


def first_row(source: Source, columns: Columns, options: TableOptions) -> dict[str, Any] | None:
    """Returns the cells of a table's first row; None if the source is no table with `columns`."""
    if is_text(source) and _is_plain_text(source, columns, options):
        return None
    try:
        return next((row for _, row in read_table(source, columns, options, Oddities(source))), {})
    except MissingColumn:
        return None


def is_json(path: files.Path, encoding: str) -> bool:
    if suffix_of(path) in _JSON_SUFFIXES:
        return True
    return bool(_JSON_START.match("".join(_start(path, encoding, 3))))


def is_json_lines(path: files.Path, encoding: str) -> bool:
    """Tells them from one JSON document, whose own reader names any fault in it."""
    with contextlib.suppress(XLNetError):
        lines = filter(None, map(str.strip, read_lines(path, encoding)))
        if _JSON_START.match(first := next(lines, "")) and first.endswith("}"):
            return next(lines, "").startswith("{") and first.startswith("{")
    return False


def _objects(
    path: files.Path, columns: Columns, encoding: str, oddities: Oddities
) -> tuple[Objects, str]:
    """Returns the objects of a format that has such, and its name."""
    if is_text(path):
        if _start(path, encoding, 1)[0].startswith("["):
            return json_lines.list_items(path, encoding), "a JSON list"
        return json_lines.line_values(path, encoding, oddities), "JSON Lines"
    shards = folders.shards_in(path) if files.is_folder(path) else [path]
    if not shards:
        return enumerate(folders.class_rows(path, encoding)), "a folder for each class"
    from xlnet_tf.data.arrow import arrow_rows  # Its library is slow to load.

    rows = (row for shard in shards for row in arrow_rows(shard, columns))
    return enumerate(rows), "Parquet" if suffix_of(shards[0]) in PARQUET else "Arrow"


def _is_plain_text(path: files.Path, columns: Columns, options: TableOptions) -> bool:
    """Whether each line is a text, since nothing marks the file as a table with `columns`."""
    if is_json(path, options.encoding) or suffix_of(path) in DELIMITER_OF_SUFFIX:
        return False
    is_numbered = not options.header and columns.required[0].isdecimal()
    if options.delimiter or is_numbered or len(columns.required) > 1:
        return False
    rows = [_BETWEEN_HEADINGS.split(line) for line in _start(path, options.encoding)]
    for index, headings in enumerate(rows):
        if len(headings) > 1 and not columns.missing(headings):
            # Below the first line, a text may look like a header by chance.
            fits = [len(cells) >= len(headings) for cells in rows[index + 1 :]]
            if index == 0 or 2 * sum(fits) > len(fits):
                return False
    return True


def _start(path: files.Path, encoding: str, count: int = MOST_TITLE_LINES + 1) -> list[str]:
    """Returns the first lines that are not blank."""
    filled = filter(None, map(str.strip, read_lines(path, encoding, cut_long=True)))
    if lines := list(itertools.islice(filled, count)):
        return lines
    raise XLNetError(f"{path} is empty.")


def _read_plain(
    path: files.Path, columns: Columns, encoding: str, oddities: Oddities
) -> Iterator[Record]:
    [name], start = columns.required, _start(path, encoding)
    is_table_like = len(start) > 1 and all(map(_BETWEEN_HEADINGS.search, start))
    for number, line in enumerate(read_lines(path, encoding), 1):
        if not line.strip():
            oddities.add("Empty lines skipped", number)
            continue
        if is_table_like:
            kind = "Lines that look like a table's, each read as one text"
            oddities.add(kind, number, line.strip(), columns.hints.get(name, ""))
        yield Record(number, {name: line.rstrip("\r\n")})
