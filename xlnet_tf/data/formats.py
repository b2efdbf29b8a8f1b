"""Which format a source has, as its name or its start tells, and its rows in that format."""

import dataclasses
import os
import re
from collections.abc import Iterable, Iterator

from xlnet_tf import files
from xlnet_tf.data import folders, grid, json_lines, layouts
from xlnet_tf.data.cells import Cell
from xlnet_tf.data.columns import Columns
from xlnet_tf.data.delimited import looks_like_a_table, read_delimited
from xlnet_tf.data.lines import (
    ARROW,
    DELIMITER_OF_SUFFIX,
    WORKBOOK,
    ReadWarnings,
    check_unpacked_size,
    first_lines,
    is_text,
    read_lines,
    suffix_of,
)
from xlnet_tf.data.options import NO_DELIMITER, TableOptions
from xlnet_tf.data.sources import Source
from xlnet_tf.options import InMemory

PLAIN, DELIMITED = "plain text, with an example a line", "a table"
JSON_LINES, JSON_LIST = "JSON Lines", "a JSON list"

_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_JSON_START = re.compile(r'(\[\s*)?\{\s*"[^"]*"\s*:')
_LIST_START = re.compile(r"\[\s*([\[\]{]|$)")


def text_format(path: files.Path, columns: Columns, options: TableOptions) -> str:
    """Returns one of the names above, or the `text_unit` of a layout."""
    if options.delimiter == NO_DELIMITER:
        return PLAIN
    if is_json(path, options.encoding):
        is_list = _LIST_START.match(first_lines(path, options.encoding, 1)[0])
        return JSON_LIST if is_list else JSON_LINES
    if options.delimiter or (not options.header and columns.required[0].isdecimal()):
        return DELIMITED
    start = first_lines(path, options.encoding, grid.MOST_TITLE_LINES)
    is_table = suffix_of(path) in DELIMITER_OF_SUFFIX or len(columns.required) > 1
    usual = DELIMITED if is_table or looks_like_a_table(start, columns) else PLAIN
    return layouts.text_unit(start) or usual


def is_json(path: files.Path, encoding: str) -> bool:
    if suffix_of(path) in _JSON_SUFFIXES:
        return True
    return bool(_JSON_START.match("".join(first_lines(path, encoding, 3))))


def has_types(source: Source, encoding: str) -> bool:
    """Whether a source tells numbers from strings, as all do but text that is not JSON."""
    if isinstance(source, InMemory) or not files.is_folder(source):
        return not is_text(source) or is_json(source, encoding)
    return all(suffix_of(part.path) not in DELIMITER_OF_SUFFIX for part in _parts(source))


def rows_of(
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
    if parts := _parts(source):
        return enumerate(_rows_of_parts(parts, columns, options, warnings))
    warnings.layout = "a folder for each class"
    return enumerate(folders.class_rows(source, options.encoding))


def check_size(source: Source, columns: Columns) -> None:
    """Refuses compressed data that is too large to hold. A workbook's reader has its own limit."""
    if isinstance(source, InMemory) or suffix_of(source) in WORKBOOK:
        return
    if is_text(source):
        check_unpacked_size(source)
    elif paths := [part.path for part in _parts(source) if not part.is_text]:
        from xlnet_tf.data import arrow

        wanted = [*columns.required, *columns.optional]  # A folder's name may give any of them.
        arrow.check_size(source, paths, dataclasses.replace(columns, required=(), optional=wanted))


def _text_rows(
    path: files.Path, columns: Columns, options: TableOptions, warnings: ReadWarnings
) -> Iterable[tuple[int, Cell]]:
    warnings.layout = found = text_format(path, columns, options)
    if found == DELIMITED:
        return read_delimited(path, columns, options, warnings)
    if found == JSON_LIST:
        return json_lines.list_items(path, options.encoding)
    if found == JSON_LINES:
        return json_lines.line_values(path, options.encoding, warnings)
    lines = read_lines(path, options.encoding)
    if found == PLAIN:
        rows = enumerate(([line.rstrip("\r\n")] for line in lines), 1)
        return grid.read_grid(
            path, grid.Header(0, "", columns.required[:1]), columns, rows, warnings
        )
    warnings.layout = "text"
    return layouts.text_rows(lines, found, columns.every_row)


def _parts(path: files.Path) -> list[folders.Part]:
    return folders.parts_in(path) if files.is_folder(path) else [folders.Part(os.fspath(path), {})]


def _rows_of_parts(
    parts: list[folders.Part], columns: Columns, options: TableOptions, warnings: ReadWarnings
) -> Iterator[Cell]:
    for part in parts:
        own = dataclasses.replace(columns, required=columns.missing(list(part.cells)))
        if not part.is_text:
            from xlnet_tf.data.arrow import arrow_rows  # Its library is slow to load.

            warnings.layout = "Arrow" if suffix_of(part.path) in ARROW else "Parquet"
            rows = arrow_rows(part.path, own)
        else:  # Spark writes an empty file for a partition without rows.
            rows = _text_rows(part.path, own, options, warnings) if files.size(part.path) else ()
        yield from ({**row, **part.cells} if isinstance(row, dict) else row for _, row in rows)
