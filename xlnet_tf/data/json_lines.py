"""JSON Lines, and one JSON list of objects. Both stream."""

import io
import json
import re
from collections.abc import Iterator

from xlnet_tf import files
from xlnet_tf.data.cells import Cell, Unquoted
from xlnet_tf.data.lines import (
    MAX_LINE_LENGTH,
    TOO_LONG,
    ReadWarnings,
    check_unpacked_size,
    error_at,
    read_lines,
)
from xlnet_tf.errors import XLNetError

# Numbers stay as they were written, so that a record reads the same from JSON as from CSV.
_DECODER = json.JSONDecoder(parse_int=Unquoted, parse_float=Unquoted, parse_constant=lambda _: None)
_LIST_START = re.compile(r"\s*\[\s*")
_LIST_GAP = re.compile(r"\s*(?:,\s*|(?=\]))")
_SHAPES = "one JSON list of objects, or an object a line."


def line_values(
    path: files.Path, encoding: str, warnings: ReadWarnings
) -> Iterator[tuple[int, Cell]]:
    for number, line in enumerate(map(str.strip, read_lines(path, encoding)), 1):
        if not line:
            warnings.add("Empty rows skipped", number)
            continue
        if line == "{":
            raise error_at(path, number, f"an object spans several lines. Give {_SHAPES}")
        value, end = _decode(line, 0, path, number)
        if end < len(line):
            raise error_at(path, number, "more text follows the object. Write one object a line.")
        yield number, value


def list_items(path: files.Path, encoding: str) -> Iterator[tuple[int, Cell]]:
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


def whole_document(path: files.Path, encoding: str) -> object:
    """Returns the one JSON value that a file holds; None if it has more, as JSON Lines do."""
    check_unpacked_size(path)
    try:
        return json.loads("".join(read_lines(path, encoding, cut_long=True)))
    except RecursionError:
        raise XLNetError(f"{path} is nested too deeply to be read as JSON.") from None
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            return None
        problem = f"is not valid JSON: {error}" if error.doc.strip() else "is empty"
        raise XLNetError(f"{path} {problem}.") from None


def _take(pieces: Iterator[str]) -> str:
    """Returns at least the longest line's worth of text, or all that is left."""
    taken = io.StringIO(newline="")
    for piece in pieces:
        taken.write(piece)
        if taken.tell() >= MAX_LINE_LENGTH:
            break
    return taken.getvalue()


def _decode(text: str, start: int, path: files.Path, line: int) -> tuple[Cell, int]:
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
