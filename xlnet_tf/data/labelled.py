"""A user's own table of texts, with a class, several classes or a number for each."""

import collections
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from xlnet_tf import files
from xlnet_tf.config.tables import LabelledTableOptions, TableOptions, TextColumns
from xlnet_tf.data.columns import Columns, Record
from xlnet_tf.data.examples import TextExample
from xlnet_tf.data.labels import LabelSet
from xlnet_tf.data.lines import Oddities, error_at
from xlnet_tf.data.numbers import read_numbers
from xlnet_tf.data.tables import read_table
from xlnet_tf.errors import XLNetError

LabelKind = Literal["class", "classes", "number"]

_Cells = Sequence[tuple[int, Any]]
"""Labels as they are written, each after its line's number."""

_SEPARATORS = ",;|"
_LIST_ITEM = re.compile(r""" "([^"]*)" | '([^']*)' | ([^\s,][^,]*) """, re.VERBOSE)


def read_labelled(
    path: files.Path,
    columns: TextColumns,
    kind: LabelKind = "class",
    options: LabelledTableOptions | None = None,
    labels: Sequence[str] | None = None,
    need_labels: bool = True,
) -> tuple[list[TextExample], tuple[str, ...]]:
    """Returns the examples of a CSV, TSV or JSON Lines file, and the classes in their order.

    Args:
        path: The file. Plain text will do where neither labels nor pairs are needed.
        columns: Where the texts and the labels are.
        kind: What a label is. For `classes`, an empty cell means that none applies.
        options: What the file does not say about itself.
        labels: The only classes that may occur; by default, those that are found.
        need_labels: If false, every row is kept and no label is read: they may be placeholders.
    """
    options, name = options or LabelledTableOptions(), columns.label_column
    records = read_rows(path, columns, options, need_labels, keep_empty_labels=kind == "classes")
    examples = [
        TextExample(row[columns.text_column], row.get(columns.text_pair_column))
        for _, row in records
    ]
    if not need_labels:
        return examples, tuple(labels or ())
    cells = [(line, row[name]) for line, row in records]
    values: Sequence[Any]
    if kind == "number":
        values, labels = read_numbers(path, cells, options.decimal_mark), ()
    elif kind == "class":
        lists, labels = _spelled(path, _single(path, cells), labels)
        values = [label for [label] in lists]
    else:
        values, labels = _spelled(path, _several(path, cells, options.label_separator), labels)
    return [example._replace(label=values[i]) for i, example in enumerate(examples)], labels


def read_rows(
    path: files.Path,
    columns: TextColumns,
    options: TableOptions,
    need_labels: bool,
    keep_empty_labels: bool = False,
    others: Mapping[str, str] | None = None,
) -> list[Record]:
    """Returns the usable rows. One without a label has no such cell, or is skipped if it needs one.

    `others` maps further flags to the text columns that they name.
    """
    label = columns.label_column
    texts = {"text_column": columns.text_column, "text_pair_column": columns.text_pair_column}
    texts = {flag: name for flag, name in (texts | dict(others or {})).items() if name}
    hints = {name: f"Set --{flag}." for flag, name in (texts | {"label_column": label}).items()}
    required, optional = ([label], []) if need_labels else ([], [label])
    oddities, records = Oddities(path), []
    wanted = Columns([*texts.values(), *required], optional, hints)
    for line, cells in read_table(path, wanted, options, oddities):
        for name in texts.values():
            if not isinstance(cells[name], str):
                raise error_at(path, line, f"{name!r} must be a string, not {cells[name]!r:.40}.")
        if not keep_empty_labels and not str(cells.get(label, "")).strip():
            cells.pop(label, None)
        if need_labels and label not in cells:
            oddities.add("Rows without a label skipped", line, cells[columns.text_column])
        elif need_labels and not all(cells[name].strip() for name in columns.text_columns):
            oddities.add("Rows without a text skipped", line)
        else:
            records.append(Record(line, cells))
    oddities.report()
    if not records:
        raise XLNetError(f"{path} holds no {'labelled ' if need_labels else ''}examples.")
    return records


def _single(path: files.Path, cells: _Cells) -> _Cells:
    for line, cell in cells:
        if not isinstance(cell, str):
            problem = f"the label {cell!r:.40} is not one name. For lists, pass --multi_label."
            raise error_at(path, line, problem)
    return [(line, [cell]) for line, cell in cells]


def _several(path: files.Path, cells: _Cells, separator: str | None) -> _Cells:
    """Splits `a,b`, `a|b` and the `['a', 'b']` that pandas writes. JSON's lists are kept."""
    cells = [(line, _unbracketed(cell)) for line, cell in cells]
    joined = [(line, cell) for line, cell in cells if isinstance(cell, str)]
    separator = separator or _find_separator(path, joined)
    lists = []
    for line, cell in cells:
        names = cell.split(separator) if isinstance(cell, str) else cell
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise error_at(path, line, f"the labels {cell!r:.40} are not a list of names.")
        lists.append((line, [name for name in names if name.strip()]))
    return lists


def _unbracketed(cell: Any) -> Any:
    if isinstance(cell, str) and (text := cell.strip()).startswith("[") and text.endswith("]"):
        return ["".join(groups) for groups in _LIST_ITEM.findall(text[1:-1])]
    return cell


def _find_separator(path: files.Path, cells: _Cells) -> str:
    found: list[str] = []
    for line, cell in cells:
        found += [mark for mark in _SEPARATORS if mark in cell and mark not in found]
        if len(found) > 1:
            problem = f"both {found[0]!r} and {found[1]!r} may separate the file's labels."
            raise error_at(path, line, f"{problem} Name the one that does with --label_separator.")
    return found[0] if found else _SEPARATORS[0]


def _spelled(
    path: files.Path, lists: _Cells, labels: Sequence[str] | None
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
        spelled.append(tuple(sorted(set(row))))
    if labels is None:  # Such a label is often a slip of the keyboard.
        counts = collections.Counter(label for row in spelled for label in row)
        for (line, _), names in zip(lists, spelled, strict=True):
            for label in (name for name in names if counts[name] == 1):
                oddities.add("Labels with only one example", line, label)
    oddities.report()
    return spelled, known.names
