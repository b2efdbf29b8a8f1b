"""Which format a source has, as its name or its start tells."""

import re

from xlnet_tf import files
from xlnet_tf.data import folders, grid, layouts
from xlnet_tf.data.columns import Columns
from xlnet_tf.data.delimited import looks_like_a_table
from xlnet_tf.data.lines import (
    DELIMITER_OF_SUFFIX,
    first_lines,
    is_text,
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
    return all(suffix_of(part.path) not in DELIMITER_OF_SUFFIX for part in folders.parts_in(source))
