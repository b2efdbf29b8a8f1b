"""A column of numbers, written with decimal points or with decimal commas."""

import re
from collections.abc import Sequence

import numpy as np

from xlnet_tf.data.lines import error_at
from xlnet_tf.data.sources import Source
from xlnet_tf.errors import flag

_LARGEST = float(np.finfo(np.float32).max)
_SPACES = re.compile(r"(?<=\d)[\s'’](?=\d{3}\b)")  # As in 1 234 and 1'234.


def _pattern(mark: str, grouping: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{grouping}]\d{{3}})+|\d+"
    return re.compile(rf"[+-]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?")


_GROUPING = {".": ",", ",": "."}
_PATTERNS = {mark: _pattern(mark, grouping) for mark, grouping in _GROUPING.items()}


def read_numbers(
    path: Source, cells: Sequence[tuple[int, object]], decimal_mark: str | None = None
) -> list[float]:
    """Returns the value of each (line, cell), under the one mark that fits the whole column.

    A column with no comma has decimal points. One that fits either mark, as `1,234` does, is
    refused.
    """
    texts = [_tidy(str(cell)) for _, cell in cells]
    with_comma = next((cell for cell in cells if "," in str(cell[1])), None)
    marks = decimal_mark or (".," if with_comma else ".")
    readings = [[parse_number(text, mark) for text in texts] for mark in marks]
    if with_comma and sum(None not in reading for reading in readings) > 1:
        line, cell = with_comma
        raise error_at(
            path,
            line,
            f"the comma in {cell!r} may mark decimals or thousands. "
            f"Pass {flag('decimal_mark', ',')} for the first, or {flag('decimal_mark', '.')}.",
        )
    mark, best = min(zip(marks, readings, strict=True), key=lambda pair: pair[1].count(None))
    numbers = []
    for (line, cell), number in zip(cells, best, strict=True):
        if number is None:
            raise error_at(
                path, line, f"{cell!r:.40} is not a finite number with the decimal mark {mark!r}."
            )
        numbers.append(number)
    return numbers


def parse_number(text: str, mark: str) -> float | None:
    """Returns what `text` means under a decimal mark; None unless that is a finite float32."""
    if not _PATTERNS[mark].fullmatch(text):
        return None
    number = float(text.replace(_GROUPING[mark], "").replace(mark, "."))
    return number if abs(number) <= _LARGEST else None


def is_number(text: str) -> bool:
    return any(parse_number(_tidy(text), mark) is not None for mark in _GROUPING)


def _tidy(text: str) -> str:
    return _SPACES.sub("", text.strip()).replace("−", "-")
