"""The classes in a table's cells: one name, several, or a column of 0 and 1 for each class."""

import collections
import re
from collections.abc import Sequence
from typing import Any

from xlnet_tf.data.columns import Record
from xlnet_tf.data.labels import LabelSet
from xlnet_tf.data.lines import Oddities, error_at
from xlnet_tf.data.sources import Source
from xlnet_tf.errors import XLNetError

Cells = Sequence[tuple[int, Any]]
"""Labels as they are written, each after its line's number."""

_SEPARATORS = ",;|"
_LIST_ITEM = re.compile(r""" "([^"]*)" | '([^']*)' | ([^\s,][^,]*) """, re.VERBOSE)
_BIT = re.compile(r"\s*[01](\.0*)?\s*")
_TICKED = re.compile(r"\s*(1([.,]0+)?|true|yes|x)\s*", re.IGNORECASE)
_UNTICKED = re.compile(r"\s*((0([.,]0+)?|false|no)\s*)?", re.IGNORECASE)
_NO_VALUE = {"na", "n/a", "#n/a", "nan", "null"}  # As R, Excel, pandas and databases write it.


def one_name(path: Source, cells: Cells) -> Cells:
    for line, cell in cells:
        if not isinstance(cell, str):
            problem = f"the label {cell!r:.40} is not one name. For lists, pass --multi_label."
            raise error_at(path, line, problem)
    return [(line, [cell]) for line, cell in cells]


def several_names(path: Source, cells: Cells, separator: str | None) -> Cells:
    """Splits `a,b`, `a|b` and the `['a', 'b']` that pandas writes. JSON's lists are kept."""
    cells = [(line, _unbracketed(cell)) for line, cell in cells]
    joined = [(line, cell) for line, cell in cells if isinstance(cell, str)]
    separator = separator or _find_separator(path, joined)
    lists = []
    for line, cell in cells:
        names = cell.split(separator) if isinstance(cell, str) else cell
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise error_at(path, line, f"the labels {cell!r:.40} are not a list of names.")
        if len(names) > 2 and all(map(_BIT.fullmatch, names)):
            raise error_at(
                path,
                line,
                f"the labels {cell!r:.40} are a 0 or 1 for each class. Write the classes' names, "
                "or give each class a column and list those in --label_column.",
            )
        lists.append((line, [name for name in names if name.strip()]))
    return lists


def ticked_names(path: Source, records: Sequence[Record], columns: Sequence[str]) -> Cells:
    """Returns the names of those `columns` in which each row has a 1."""
    for line, cells in records:
        for name in columns:
            if not (_TICKED.fullmatch(cell := str(cells[name])) or _UNTICKED.fullmatch(cell)):
                raise error_at(path, line, f"{name!r} must be 0 or 1, not {cell!r:.40}.")
    return [
        (line, [name for name in columns if _TICKED.fullmatch(cells[name])])
        for line, cells in records
    ]


def _unbracketed(cell: Any) -> Any:
    if isinstance(cell, str) and (text := cell.strip()).startswith("[") and text.endswith("]"):
        return ["".join(groups) for groups in _LIST_ITEM.findall(text[1:-1])]
    return cell


def _find_separator(path: Source, cells: Cells) -> str:
    found: list[str] = []
    for line, cell in cells:
        found += [mark for mark in _SEPARATORS if mark in cell and mark not in found]
        if len(found) > 1:
            problem = f"both {found[0]!r} and {found[1]!r} may separate the file's labels."
            raise error_at(path, line, f"{problem} Name the one that does with --label_separator.")
    return found[0] if found else _SEPARATORS[0]


def spell_names(
    path: Source, lists: Cells, labels: Sequence[str] | None
) -> tuple[list[tuple[str, ...]], tuple[str, ...]]:
    """Returns each list with its labels in their one spelling, and all the labels."""
    written = (name for _, names in lists for name in names)
    known = LabelSet.found_in(written) if labels is None else LabelSet(labels)
    oddities, spelled = Oddities(path), []
    for line, names in lists:
        try:
            row = [known.spell(name) for name in names]
        except XLNetError as error:
            raise error_at(path, line, error) from None
        for name, label in zip(names, row, strict=True):
            if name.strip() != label:
                oddities.add("Labels respelled", line, f"{name} as {label}")
            if label.lower() in _NO_VALUE:
                oddities.add("Labels that may mean no value, taken as a class", line, name)
        spelled.append(tuple(sorted(set(row))))
    if labels is None:  # Such a label is often a slip of the keyboard.
        counts = collections.Counter(label for row in spelled for label in row)
        for (line, _), names in zip(lists, spelled, strict=True):
            for label in (name for name in names if counts[name] == 1):
                oddities.add("Labels with only one example", line, label)
    oddities.report()
    return spelled, known.names
