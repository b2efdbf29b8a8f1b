"""A user's own table of texts, with a class, several classes or a number for each."""

import re
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any, Literal

from xlnet_tf.data.columns import Columns, Record
from xlnet_tf.data.examples import TextExample
from xlnet_tf.data.labels import label_key
from xlnet_tf.data.lines import Oddities, error_at
from xlnet_tf.data.numbers import read_numbers
from xlnet_tf.data.options import LabelledTableOptions, TableOptions, TextColumns
from xlnet_tf.data.sources import Source
from xlnet_tf.data.tables import read_table
from xlnet_tf.errors import XLNetError
from xlnet_tf.tasks.classification.label_cells import (
    Cells,
    one_name,
    several_names,
    spell_names,
    ticked_names,
)

LabelKind = Literal["class", "classes", "number"]

_TOTAL = re.compile(r"\s*((grand |sub)?totals?|sum|average|mean):?\s*", re.IGNORECASE)
_LABEL_HINT = "Set --label_column. With --multi_label, it may list a 0/1 column for each class."


def read_labelled(
    path: Source,
    columns: TextColumns,
    kind: LabelKind = "class",
    options: LabelledTableOptions | None = None,
    labels: Sequence[str] | None = None,
    need_labels: bool = True,
) -> tuple[list[TextExample], tuple[str, ...]]:
    """Returns the examples of a source, and the classes in their order.

    Args:
        path: The file. Plain text will do where neither labels nor pairs are needed.
        columns: Where the texts and the labels are.
        kind: What a label is. For `classes`, an empty cell means that none applies.
        options: What the file does not say about itself.
        labels: The only classes that may occur; by default, those that are found.
        need_labels: If false, every row is kept and no label is read: they may be placeholders.
    """
    options, name = options or LabelledTableOptions(), columns.label_column
    by_class = _class_columns(name) if kind == "classes" and "," in name else []
    records = read_rows(path, columns, options, need_labels, kind == "classes", by_class=by_class)
    examples = [
        TextExample(row[columns.text_column], row.get(columns.text_pair_column))
        for _, row in records
    ]
    if not need_labels:
        return examples, tuple(labels or ())
    cells: Cells = [(line, row.get(name)) for line, row in records]
    if kind == "class":
        cells = one_name(path, cells)
    elif by_class:
        cells, labels = ticked_names(path, records, by_class), labels or by_class
    elif kind == "classes":
        cells, labels = several_names(path, cells, options.label_separator, labels)
    kept = _kept(path, cells, options.skip_labels)
    examples, cells = list(compress(examples, kept)), list(compress(cells, kept))
    values: Sequence[Any]
    if kind == "number":
        values, labels = read_numbers(path, cells, options.decimal_mark), ()
    else:
        lists, labels = spell_names(path, cells, labels)
        values = lists if kind == "classes" else [label for [label] in lists]
    return [example._replace(label=values[i]) for i, example in enumerate(examples)], labels


def _kept(path: Source, cells: Cells, skip_labels: Sequence[object]) -> list[bool]:
    """Returns whether each row's label, or list of labels, is free of `skip_labels`."""
    skipped, oddities, kept = {label_key(str(label)) for label in skip_labels}, Oddities(path), []
    for line, cell in cells:
        names = cell if isinstance(cell, list) else [str(cell)]
        kept.append(not skipped or skipped.isdisjoint(map(label_key, names)))
        if not kept[-1]:
            oddities.add("Rows left out by --skip_labels", line)
    oddities.report()
    if not any(kept):
        raise XLNetError(f"--skip_labels leaves nothing of {path}.")
    return kept


def _class_columns(listed: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, listed.split(",")))))


def read_rows(
    path: Source,
    columns: TextColumns,
    options: TableOptions,
    need_labels: bool,
    keep_empty_labels: bool = False,
    others: Mapping[str, str] | None = None,
    by_class: Sequence[str] = (),
) -> list[Record]:
    """Returns the usable rows. One without a label has no such cell, or is skipped if it needs one.

    `others` maps further flags to the text columns that they name. `by_class` are columns of 0
    and 1 that stand in for the label's.
    """
    label = columns.label_column
    texts = {"text_column": columns.text_column, "text_pair_column": columns.text_pair_column}
    texts = {flag: name for flag, name in (texts | dict(others or {})).items() if name}
    hints = {name: f"Set --{flag}." for flag, name in texts.items()}
    label_columns = list(by_class) or [label]
    hints |= dict.fromkeys(label_columns, _LABEL_HINT)
    required, optional = (label_columns, []) if need_labels else ([], label_columns)
    oddities, records = Oddities(path), []
    wanted = Columns([*texts.values(), *required], optional, hints)
    for line, cells in read_table(path, wanted, options, oddities):
        for name in texts.values():
            if not isinstance(cells[name], str):
                raise error_at(path, line, f"{name!r} must be a string, not {cells[name]!r:.40}.")
        if not keep_empty_labels and not str(cells.get(label, "")).strip():
            cells.pop(label, None)
        if need_labels and label_columns[0] not in cells:
            oddities.add("Rows without a label skipped", line, cells[columns.text_column])
        elif need_labels and not all(cells[name].strip() for name in columns.text_columns):
            oddities.add("Rows without a text skipped", line)
        else:
            records.append(Record(line, cells))
    if need_labels and records and _TOTAL.fullmatch(last := records[-1].cells[columns.text_column]):
        kind, advice = "Rows of totals read as examples", "Delete it if it is no example."
        oddities.add(kind, records[-1].line, last, advice)
    oddities.report()
    if not records:
        raise XLNetError(f"{path} holds no {'labelled ' if need_labels else ''}examples.")
    return records
