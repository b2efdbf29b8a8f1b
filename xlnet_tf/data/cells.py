"""What a cell holds, the same from every format: a text, a list, a dict, or no value."""

import ast
import contextlib
import datetime
import json
import numbers
import re
import warnings
from collections.abc import Sequence
from typing import Any

from xlnet_tf.errors import XLNetError

Cell = Any
"""A string, or a list or a dict as JSON has them."""


class Missing(str):
    """The empty text of a cell that holds no value."""


class Unquoted(str):
    """A number, or true or false, as text. Its source tells such values from strings."""


class ClassName(str):
    """The name of a class that a `Dataset` stores as its number."""

    names: Sequence[str] = ()
    """All of its column's, in their order."""


NULL = Missing()
"""Stands for null, None and NaN. pandas makes those of empty cells."""
FAILED = Missing()
"""Stands for a value that a spreadsheet's formula could not compute."""

_NO_VALUE = dict.fromkeys(("\\N", "<NA>"), NULL) | dict.fromkeys(
    ("#N/A", "#NAME?", "#VALUE!", "#REF!", "#DIV/0!", "#NULL!", "#NUM!", "#SPILL!", "#ERROR!"),
    FAILED,
)
_STRING = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_ITEM = rf"(?:{_STRING}|-?\d++(?:\.\d*+)?|True|False)"
_SPACED = re.compile(rf"\[\s*+(?:{_ITEM}\s*+)++\]")
_NUMPY = re.compile(rf"({_STRING})|\b(?:np\.\w+|array)(?=\()|,\s*dtype=[^)]+")
_NOT_A_LITERAL = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)


def as_cell(value: object) -> Cell:
    """Returns a value as a CSV would hold it, except that lists and dicts stay what they are."""
    if isinstance(value, str):
        return _NO_VALUE.get(value, value)
    if isinstance(value, list):
        return [item if isinstance(item, str | list) else as_cell(item) for item in value]
    if isinstance(value, bool):
        return Unquoted(json.dumps(value))
    if isinstance(value, numbers.Number | datetime.date | datetime.time | datetime.timedelta):
        return Unquoted(value)
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            raise XLNetError(f"{value!r:.40} is not UTF-8 text.") from None
    return NULL if value is None else value


def parsed(cell: Cell) -> Cell:
    """Returns the list or dict that a text spells in JSON, Python or NumPy; or else the cell."""
    if not isinstance(cell, str) or not (text := cell.strip()).startswith(("[", "(", "{", "set()")):
        return list(cell) if isinstance(cell, tuple) else cell
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text)
    if _SPACED.fullmatch(text):  # NumPy writes no commas, and Python would join its strings.
        text = f"[{','.join(re.findall(_ITEM, text))}]"
    with contextlib.suppress(*_NOT_A_LITERAL), warnings.catch_warnings(action="ignore"):
        value = ast.literal_eval(_NUMPY.sub(r"\1", text))  # `array([1], dtype=int)` is `([1])`.
        if isinstance(value, list | tuple | set | dict):
            return value if isinstance(value, dict) else list(value)
    return cell
