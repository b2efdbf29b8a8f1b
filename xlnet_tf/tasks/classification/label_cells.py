"""The classes in a table's cells: one name, several, or a column of 0 and 1 for each class."""

import collections
import re
from collections.abc import Sequence
from typing import Any

from xlnet_tf.data.columns import Record
from xlnet_tf.data.labels import LabelSet
from xlnet_tf.data.lines import Oddities, error_at
from xlnet_tf.data.literals import parsed
from xlnet_tf.data.objects import as_cell
from xlnet_tf.data.sources import Source
from xlnet_tf.errors import XLNetError

Cells = Sequence[tuple[int, Any]]
"""Labels as they are written, each after its line's number."""

_SEPARATORS = ",;|"
_LIST_ITEM = re.compile(r""" "([^"]*)" | '([^']*)' | ([^\s,][^,]*) """, re.VERBOSE)
_BIT = re.compile(r"\s*([01](\.0*)?|true|false)\s*", re.IGNORECASE)
_TICKED = re.compile(r"\s*(1([.,]0*)?|true|yes|x)\s*", re.IGNORECASE)
_UNTICKED = re.compile(r"\s*((0([.,]0+)?|false|no)\s*)?", re.IGNORECASE)
# As R, Excel, pandas, databases, SNLI and IMDB write it.
_NO_VALUE = {"na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", "-1", "unsup"}


def one_name(path: Source, cells: Cells) -> Cells:
    for line, cell in cells:
        if not isinstance(cell, str):
            problem = f"the label {cell!r:.40} is not one name. For lists, pass --multi_label."
            raise error_at(path, line, problem)
    return [(line, [cell]) for line, cell in cells]


def several_names(
    path: Source, cells: Cells, separator: str | None, labels: Sequence[str] | None
) -> tuple[Cells, Sequence[str] | None]:
    """Splits `a,b` and `a|b`, and reads lists. Returns `labels` too, or those of a vector."""
    cells = [(line, _as_list(cell)) for line, cell in cells]
    joined = [(line, cell) for line, cell in cells if isinstance(cell, str)]
    separator = separator or _find_separator(path, joined)
    lists = []
    for line, cell in cells:
        names = cell.split(separator) if isinstance(cell, str) else cell
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise error_at(path, line, f"the labels {cell!r:.40} are not a list of names.")
        lists.append((line, [name for name in names if name.strip()]))
    return _from_vectors(path, lists, labels)


def _from_vectors(
    path: Source, lists: Cells, labels: Sequence[str] | None
) -> tuple[Cells, Sequence[str] | None]:
    """Equally long lists of 0 and 1 have a class for each position, named by it, from 0."""
    filled = [(line, names) for line, names in lists if names]
    vectors = [(line, names) for line, names in filled if all(map(_BIT.fullmatch, names))]
    width = len(vectors[0][1]) if vectors else 0
    positions = [str(position) for position in range(width)]
    is_even = len(vectors) == len(filled) and all(len(names) == width for _, names in vectors)
    if width > 1 and is_even and set(labels or positions) == set(positions):
        ticked = [
            (line, [str(place) for place, bit in enumerate(bits) if _TICKED.fullmatch(bit)])
            for line, bits in lists
        ]
        return ticked, labels or positions
    for line, names in vectors:
        if len(names) > 2:
            raise error_at(
                path,
                line,
                f"the labels {names!r:.40} are a 0 or 1 for each class, unlike those of other rows "
                "or of the model. Write the classes' names, or give each class a column and list "
                "those in --label_column.",
            )
    return lists, labels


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


def _as_list(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    if isinstance(listed := parsed(text := cell.strip()), list):
        return as_cell(listed)
    if text.startswith("[") and text.endswith("]"):  # Names without quotes.
        return ["".join(groups) for groups in _LIST_ITEM.findall(text[1:-1])]
    return text.split() if text and all(map(_BIT.fullmatch, text.split())) else cell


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
            raise error_at(
                path, line, f"{error} To leave its rows out, see --skip_labels."
            ) from None
        for name, label in zip(names, row, strict=True):
            if name.strip() != label:
                oddities.add("Labels respelled", line, f"{name} as {label}")
        spelled.append(tuple(sorted(set(row))))
    if labels is None:
        _note_doubtful([line for line, _ in lists], spelled, oddities)
    oddities.report()
    return spelled, known.names


def _note_doubtful(lines: Sequence[int], rows: Sequence[Sequence[str]], oddities: Oddities) -> None:
    """Notes the classes that are more likely a slip of the keyboard, or of an export."""
    counts = collections.Counter(label for row in rows for label in row)
    by_number = collections.Counter(label.lstrip("0") for label in counts if label.isdecimal())
    for line, row in zip(lines, rows, strict=True):
        for label in row:
            if label.lower() in _NO_VALUE:
                advice = (
                    f"It is in {counts[label]} of {len(rows)} rows. "
                    f"To leave those out, pass --skip_labels={label}."
                )
                oddities.add("Labels that may mean no value, taken as a class", line, label, advice)
            if label.startswith("0") and by_number[label.lstrip("0")] > 1:
                kind = "Labels that differ from another only in leading zeros"
                oddities.add(
                    kind, line, label, "Each is a class. If they are one, write it one way."
                )
            if counts[label] == 1:
                oddities.add("Labels with only one example", line, label)
