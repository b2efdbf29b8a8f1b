"""The classes in a table's cells: one name, several, or a column of 0 and 1 for each class."""

import re
from collections.abc import Mapping, Sequence
from itertools import compress

from xlnet_tf.data.cells import Cell, as_cell, parsed
from xlnet_tf.data.columns import Record
from xlnet_tf.data.lines import error_at
from xlnet_tf.data.numbers import parse_number
from xlnet_tf.data.sources import Source
from xlnet_tf.errors import flag

Cells = Sequence[tuple[int, Cell]]
"""Labels as they are written, each after its line's number."""

SEPARATORS = ",;|#"

_LIST_ITEM = re.compile(r""" "([^"]*)" | '([^']*)' | ([^\s,][^,]*) """, re.VERBOSE)
_BIT = re.compile(r"\s*([01](\.0*)?|true|false)\s*", re.IGNORECASE)
_MARKS = dict.fromkeys(("true", "yes", "x"), 1.0) | dict.fromkeys(("false", "no", ""), 0.0)


def one_name(source: Source, cells: Cells, labels: Sequence[str] | None) -> Cells:
    """Returns a list of one name for each cell. Some tools write such lists themselves."""
    known, lists = set(labels or ()), []
    for line, cell in cells:
        names = cell if isinstance(cell, str) and cell in known else _as_list(source, line, cell)
        if isinstance(names, list) and len(names) != 1:
            raise error_at(
                source,
                line,
                f"the label {cell!r:.40} is not one name. If it is a class, list it in "
                f"{flag('labels')}. For lists, pass {flag('multi_label', True)}.",
            )
        lists.append((line, names if isinstance(names, list) else [names]))
    return lists


def several_names(
    source: Source, cells: Cells, separator: str | None, labels: Sequence[str] | None
) -> tuple[Cells, Sequence[str] | None]:
    """Splits `a,b` and `a|b`, and reads lists. Returns `labels` too, or those of a vector."""
    cells = [(line, _as_list(source, line, _unspaced(cell))) for line, cell in cells]
    joined = {cell: line for line, cell in reversed(cells) if isinstance(cell, str)}
    if not separator:  # A tool that writes lists may leave a lone name bare, commas and all.
        known = {name for _, c in cells if isinstance(c, list) for name in c} | {*(labels or ())}
        cells = [(line, [c] if isinstance(c, str) and c in known else c) for line, c in cells]
        separator = _separator(source, {c: n for c, n in joined.items() if c not in known}, known)
    lists = [
        (line, [*filter(str.strip, cell.split(separator) if isinstance(cell, str) else cell)])
        for line, cell in cells
    ]
    return _from_vectors(source, lists, labels)


def ticked_names(source: Source, records: Sequence[Record], columns: Sequence[str]) -> Cells:
    """Returns the names of those `columns` in which each row has a 1."""
    return [(line, _ticked(source, line, {c: row[c] for c in columns})) for line, row in records]


def _ticked(source: Source, line: int, marks: Mapping[str, Cell]) -> list[str]:
    values = {str(name): _value(mark) for name, mark in marks.items()}
    for name in (name for name in marks if values[str(name)] not in (0, 1)):
        raise error_at(source, line, f"{name!r} must be 0 or 1, not {str(marks[name])!r:.40}.")
    return [name for name, value in values.items() if value]


def _value(mark: Cell) -> float | None:
    text = str(as_cell(mark)).strip().lower()
    return _MARKS[text] if text in _MARKS else parse_number(text.replace(",", "."), ".")


def _as_list(source: Source, line: int, cell: Cell) -> list[str] | str:
    """Returns the names that a cell lists, or else its text."""
    match value := parsed(cell):
        case {"choices": list(names)} | list(names):
            if all(isinstance(name, str) for name in as_cell(names)):
                return as_cell(names)
        case dict():
            return _ticked(source, line, value)
        case str():
            return value
    raise error_at(source, line, f"the labels {cell!r:.40} are not a list of names.")


def _unspaced(cell: Cell) -> Cell:
    """Reads `[a, b]`, which has no quotes, and `0 1 0`."""
    if not isinstance(parsed(cell), str):
        return cell
    if (text := cell.strip()).startswith("[") and text.endswith("]"):
        return ["".join(groups) for groups in _LIST_ITEM.findall(text[1:-1])]
    return text.split() if " " in text and all(map(_BIT.fullmatch, text.split())) else cell


def _separator(source: Source, lines: Mapping[str, int], known: set[str]) -> str:
    """`lines` has the first line of each cell. `#` is also in names such as C# and FOOD#PRICE."""
    marks = [mark for mark in SEPARATORS[:-1] if any(mark in cell for cell in lines)]
    hashed, alone = [cell for cell in lines if all(cell.partition("#"))], known | lines.keys()
    is_joined = any(part in alone for cell in hashed for part in cell.split("#") if part)
    if len(marks := marks + ["#"] * is_joined) > 1 or (hashed and not marks):
        first, second = [*marks, ",", "#"][:2]
        raise error_at(
            source,
            min(line for cell, line in lines.items() if second in cell),
            f"{second!r} may separate labels, or be a part of one. For the first, pass "
            f"{flag('label_separator', second)}, and else {flag('label_separator', first)}.",
        )
    return marks[0] if marks else ","


def _from_vectors(
    source: Source, lists: Cells, labels: Sequence[str] | None
) -> tuple[Cells, Sequence[str] | None]:
    """Equally long lists of 0 and 1 have a class for each position, named by it, from 0."""
    filled = [(line, names) for line, names in lists if names]
    vectors = [(line, names) for line, names in filled if all(map(_BIT.fullmatch, names))]
    width = len(vectors[0][1]) if vectors else 0
    classes: Sequence[str] = [as_cell(position) for position in range(width)]
    if labels and len(labels) == width and not any(map(_BIT.fullmatch, labels)):
        classes = labels
    is_even = len(vectors) == len(filled) and all(len(names) == width for _, names in vectors)
    if width > 1 and is_even and set(labels or classes) == set(classes):
        ticked = [(n, [*compress(classes, map(_value, bits))]) for n, bits in lists]
        return ticked, labels or [*map(str, classes)]
    for line, names in vectors:
        if len(names) > 2:
            raise error_at(
                source,
                line,
                f"the labels {names!r:.40} are a 0 or 1 for each class, unlike those of other rows "
                "or of the model. Write the classes' names, or give each class a column and list "
                f"those in {flag('label_column')}.",
            )
    return lists, labels
