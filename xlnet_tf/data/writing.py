"""Records out, as CSV, TSV or JSON, a row at a time."""

import csv
import json
import os
import re
from collections.abc import Iterable, Mapping
from typing import TextIO

from xlnet_tf import files
from xlnet_tf.data.lines import ARROW, DELIMITER_OF_SUFFIX, PARQUET, WORKBOOK, suffix_of
from xlnet_tf.errors import XLNetError

_NOT_WRITTEN = (".gz", ".zip", ".xls", *PARQUET, *ARROW, *WORKBOOK)
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_SIGNED_NUMBER = re.compile(r"[+-]\d+([.,]\d+)?")


def check_name_to_write(path: files.Path) -> None:
    if os.fspath(path).lower().endswith(_NOT_WRITTEN):
        raise XLNetError(f"{path} would hold plain text. End its name in .csv, .tsv or .jsonl.")


def write_records(path: files.Path, records: Iterable[Mapping[str, object]]) -> None:
    """Writes a table to `.csv` or `.tsv`, a list to `.json`, and JSON Lines to any other name.

    A table's columns are the first record's keys, and its lists are written as JSON. Text that a
    spreadsheet would run as a formula gets an apostrophe in front.
    """
    check_name_to_write(path)
    files.remove_drafts(path)
    suffix = suffix_of(path)
    with files.writing_text(path) as text:
        if suffix in DELIMITER_OF_SUFFIX:
            _write_delimited(text, records, DELIMITER_OF_SUFFIX[suffix])
        elif suffix == ".json":
            text.write("[")
            for index, record in enumerate(records):
                text.write((",\n" if index else "\n") + _as_json(record))
            text.write("\n]\n")
        else:
            for record in records:
                text.write(_as_json(record) + "\n")


def _write_delimited(text: TextIO, records: Iterable[Mapping[str, object]], delimiter: str) -> None:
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


def _as_cell(value: object) -> object:
    if isinstance(value, list | tuple | dict):
        return _as_json(value)
    if isinstance(value, str) and _FORMULA.match(value) and not _SIGNED_NUMBER.fullmatch(value):
        return "'" + value
    return value


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
