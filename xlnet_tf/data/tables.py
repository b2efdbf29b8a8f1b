"""Users' files of records, in and out: CSV, TSV, JSON Lines and plain text. Both ways stream."""

import csv
import itertools
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TextIO

from xlnet_tf import files
from xlnet_tf.config.options import InMemory
from xlnet_tf.config.tables import TableOptions
from xlnet_tf.data.columns import Columns, Record
from xlnet_tf.data.delimited import MOST_TITLE_LINES, read_delimited
from xlnet_tf.data.json_lines import read_in_memory, read_json_lines
from xlnet_tf.data.lines import Oddities, read_lines, suffix_of
from xlnet_tf.data.sources import Source
from xlnet_tf.errors import XLNetError

_DELIMITER_OF_SUFFIX = {".csv": ",", ".tsv": "\t"}
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_NOT_WRITTEN = (".gz", ".zip", ".xls", ".xlsx", ".parquet")
_JSON_OBJECT = re.compile(r'\{\s*"[^"]*"\s*:')
_BETWEEN_HEADINGS = re.compile(r"\t|[,;](?! )")  # In prose, a space follows a comma.
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_SIGNED_NUMBER = re.compile(r"[+-]\d+([.,]\d+)?")


def count_rows(path: files.Path, rows: Callable[[Oddities], Iterable[object]]) -> int:
    """Reads a file through, so that a fault in its last row shows before any work on its first."""
    oddities = Oddities(path)
    count = sum(1 for _ in rows(oddities))
    oddities.report()
    if not count:
        raise XLNetError(f"{path} has no texts.")
    return count


def read_table(
    path: Source, columns: Columns, options: TableOptions, oddities: Oddities
) -> Iterator[Record]:
    """Yields the rows of a file in any of the formats, which its name or its start tells."""
    if isinstance(path, InMemory):
        return read_in_memory(path, columns, oddities)
    if is_plain_text(path, columns, options):
        return _read_plain(path, columns.required[0], options.encoding, oddities)
    first = next(_filled_lines(path, options))
    if suffix_of(path) in _JSON_SUFFIXES or _JSON_OBJECT.match(first):
        return read_json_lines(path, columns, options.encoding, oddities, first.startswith("["))
    return read_delimited(path, columns, options, oddities)


def is_plain_text(path: files.Path, columns: Columns, options: TableOptions) -> bool:
    """Whether each line is a text, since nothing marks the file as a table with `columns`."""
    lines = _filled_lines(path, options)
    if (first := next(lines, None)) is None:
        raise XLNetError(f"{path} is empty.")
    is_named = suffix_of(path) in (*_JSON_SUFFIXES, *_DELIMITER_OF_SUFFIX)
    if is_named or _JSON_OBJECT.match(first) or options.delimiter or len(columns.required) > 1:
        return False
    start = [first, *itertools.islice(lines, MOST_TITLE_LINES)]
    rows = [_BETWEEN_HEADINGS.split(line) for line in start]
    for index, headings in enumerate(rows):
        if len(headings) > 1 and not columns.missing(headings):
            # Below the first line, a text may look like a header by chance.
            fits = [len(cells) >= len(headings) for cells in rows[index + 1 :]]
            if index == 0 or 2 * sum(fits) > len(fits):
                return False
    return True


def _filled_lines(path: files.Path, options: TableOptions) -> Iterator[str]:
    return filter(None, map(str.strip, read_lines(path, options.encoding, cut_long=True)))


def _read_plain(path: files.Path, name: str, encoding: str, oddities: Oddities) -> Iterator[Record]:
    for number, line in enumerate(read_lines(path, encoding), 1):
        if line.strip():
            yield Record(number, {name: line.rstrip("\r\n")})
        else:
            oddities.add("Empty lines skipped", number)


def write_records(path: files.Path, records: Iterable[Mapping[str, Any]]) -> None:
    """Writes a table to `.csv` or `.tsv`, a list to `.json`, and JSON Lines to any other name.

    A table's columns are the first record's keys, and its lists are written as JSON. Text that a
    spreadsheet would run as a formula gets an apostrophe in front.
    """
    if os.fspath(path).lower().endswith(_NOT_WRITTEN):
        raise XLNetError(f"{path} would hold plain text. End its name in .csv, .tsv or .jsonl.")
    suffix = suffix_of(path)
    with files.writing_text(path) as text:
        if suffix in _DELIMITER_OF_SUFFIX:
            _write_delimited(text, records, _DELIMITER_OF_SUFFIX[suffix])
        elif suffix == ".json":
            text.write("[")
            for index, record in enumerate(records):
                text.write((",\n" if index else "\n") + _as_json(record))
            text.write("\n]\n")
        else:
            for record in records:
                text.write(_as_json(record) + "\n")


def _write_delimited(text: TextIO, records: Iterable[Mapping[str, Any]], delimiter: str) -> None:
    # All text is quoted: a spreadsheet may also split at semicolons, whatever the file's name.
    writer = csv.writer(
        text, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n"
    )
    names: list[str] = []
    for record in records:
        if not names:
            names = list(record)
            writer.writerow(map(_as_cell, names))
        writer.writerow(_as_cell(record[name]) for name in names)


def _as_cell(value: Any) -> Any:
    if isinstance(value, list | tuple | dict):
        return _as_json(value)
    if isinstance(value, str) and _FORMULA.match(value) and not _SIGNED_NUMBER.fullmatch(value):
        return "'" + value
    return value


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
