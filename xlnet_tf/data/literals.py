"""A list or a dict in one cell of a table, as JSON, Python and NumPy write it."""

import ast
import contextlib
import json
import re
import warnings
from typing import Any

_ITEM = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|-?\d++(?:\.\d*+)?|True|False)"""
_SPACED = re.compile(rf"\[\s*+(?:{_ITEM}\s*+)++\]")
_NUMPY_SCALAR = re.compile(rf"\bnp\.\w+\(({_ITEM})\)")
_NOT_A_LITERAL = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)


def parsed(cell: Any) -> Any:
    """Returns the list or the dict that a cell spells, and any other cell as it is."""
    if not isinstance(cell, str) or not (text := cell.strip()).startswith(("[", "(", "{", "set()")):
        return list(cell) if isinstance(cell, tuple) else cell
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text)
    if _SPACED.fullmatch(text):  # NumPy writes no commas, and Python would join its strings.
        text = f"[{','.join(re.findall(_ITEM, text))}]"
    with contextlib.suppress(*_NOT_A_LITERAL), warnings.catch_warnings(action="ignore"):
        value = ast.literal_eval(_NUMPY_SCALAR.sub(r"\1", text))
        if isinstance(value, list | tuple | set | dict):
            return value if isinstance(value, dict) else list(value)
    return cell
