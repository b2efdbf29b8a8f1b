"""Records as objects: JSON Lines, one JSON list, or dicts in memory."""

import functools
import io
import json
import numbers
import re
from collections.abc import Iterable, Iterator
from typing import Any

from xlnet_tf import files
from xlnet_tf.config.options import InMemory
from xlnet_tf.data.columns import Columns, Record
from xlnet_tf.data.lines import MAX_LINE_LENGTH, TOO_LONG, Oddities, error_at, read_lines
from xlnet_tf.data.sources import Source
from xlnet_tf.errors import XLNetError

# Numbers stay as they were written, so that a record reads the same from JSON as from CSV.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda name: "")
_LIST_START = re.compile(r"\s*\[\s*")
_LIST_GAP = re.compile(r"\s*(?:,\s*|(?=\]))")
_SHAPES = "one JSON list of objects, or an object a line."


def read_json_lines(
    path: files.Path, columns: Columns, encoding: str, oddities: Oddities, as_list: bool = False
) -> Iterator[Record]:
    """Yields each object's wanted values. Null is an empty cell; lists stay lists."""
    values = _list_items(path, encoding) if as_list else _line_values(path, encoding, oddities)
    return _wanted(path, values, columns, oddities)


def read_in_memory(source: InMemory, columns: Columns, oddities: Oddities) -> Iterator[Record]:
    """Yields the wanted values of a caller's records, as a file of them would give those."""
    rows = ({key: _as_written(value) for key, value in row.items()} for row in source.rows)
    return _wanted(source, enumerate(rows), columns, oddities)


def _as_written(value: Any) -> Any:
    if isinstance(value, list):
        return [_as_written(item) for item in value]
    return str(value) if isinstance(value, numbers.Number) else value


def _wanted(
    path: Source, values: Iterable[tuple[int, Any]], columns: Columns, oddities: Oddities
) -> Iterator[Record]:
    find = functools.lru_cache(maxsize=16)(columns.find)
    for index, (line, value) in enumerate(values):
        try:
            if not isinstance(value, dict):
                raise XLNetError(f"expected an object with the key {columns.required[0]!r}.")
            if index == 0:
                columns.require(tuple(value))
            contents = list(value.values())
            cells = {name: _cell(contents[place]) for name, place in find(tuple(value)).items()}
        except XLNetError as error:
            raise error_at(path, line, error) from None
        for name in columns.required:
            if name not in cells:
                oddities.add(f"Objects without {name!r}", line)
                cells[name] = ""
        yield Record(line, cells)


def _cell(value: Any) -> Any:
    return "" if value is None else json.dumps(value) if isinstance(value, bool) else value


def _line_values(path: files.Path, encoding: str, oddities: Oddities) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(map(str.strip, read_lines(path, encoding)), 1):
        if not line:
            oddities.add("Empty rows skipped", number)
            continue
        if line == "{":
            raise error_at(path, number, f"an object spans several lines. Give {_SHAPES}")
        value, end = _decode(line, 0, path, number)
        if end < len(line):
            raise error_at(path, number, "more text follows the object. Write one object a line.")
        yield number, value


def _list_items(path: files.Path, encoding: str) -> Iterator[tuple[int, Any]]:
    """Takes a list's items one by one, from a window that holds the longest item allowed."""
    pieces = read_lines(path, encoding, cut_long=True)
    text, start, line = _take(pieces), 0, 1
    gap = _LIST_START.match(text)
    while gap and not text.startswith("]", gap.end()):
        line += text.count("\n", start, gap.end())
        start = gap.end()
        if len(text) - start < MAX_LINE_LENGTH and (more := _take(pieces)):
            text, start = text[start:] + more, 0
        value, end = _decode(text, start, path, line)
        yield line, value
        gap = _LIST_GAP.match(text, end)
    if not gap or text[gap.end() :].strip() != "]" or any(map(str.strip, pieces)):
        raise error_at(path, line, f"expected {_SHAPES}")


def _take(pieces: Iterator[str]) -> str:
    """Returns at least the longest line's worth of text, or all that is left."""
    taken = io.StringIO(newline="")
    for piece in pieces:
        taken.write(piece)
        if taken.tell() >= MAX_LINE_LENGTH:
            break
    return taken.getvalue()


def _decode(text: str, start: int, path: files.Path, line: int) -> tuple[Any, int]:
    try:
        return _DECODER.raw_decode(text, start)
    except RecursionError:
        raise error_at(path, line, "nested too deeply to be read as JSON.") from None
    except json.JSONDecodeError as error:
        reached = len(text) if error.msg.startswith("Unterminated") else error.pos
        if reached - start >= MAX_LINE_LENGTH:
            raise error_at(path, line, TOO_LONG) from None
        line += text.count("\n", start, error.pos)
        raise error_at(path, line, f"not valid JSON. {error.msg}: column {error.colno}.") from None
