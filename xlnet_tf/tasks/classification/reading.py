"""A user's own table of texts, with a class, several classes or a number for each."""

import contextlib
import logging
import re
from collections.abc import Sequence
from itertools import compress
from typing import Literal, NamedTuple

from xlnet_tf.data.cells import Unquoted, as_cell
from xlnet_tf.data.columns import Columns, MissingColumn
from xlnet_tf.data.formats import has_types
from xlnet_tf.data.labels import label_key
from xlnet_tf.data.lines import ReadWarnings
from xlnet_tf.data.numbers import read_numbers
from xlnet_tf.data.options import LabelledTableOptions, TableOptions, TextColumns
from xlnet_tf.data.sources import Source
from xlnet_tf.data.tables import read_table
from xlnet_tf.data.text_rows import read_rows
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.tasks.classification.classes import spell_names
from xlnet_tf.tasks.classification.label_cells import Cells, one_name, several_names, ticked_names

_log = logging.getLogger(__name__)

LabelKind = Literal["class", "classes", "number"]
LabelType = Literal["str", "int", "bool"]

PAIR_COLUMN = "text_pair"

_SPELLING_OF_TYPE: dict[LabelType, re.Pattern[str]] = {
    "int": re.compile(r"0|-?[1-9][0-9]{0,17}"),
    "bool": re.compile("true|false", re.IGNORECASE),
}


class TextExample(NamedTuple):
    """One text or a pair."""

    text: str
    text_pair: str | None = None
    label: str | float | tuple[str, ...] | None = None
    """A class's name, a number for regression, or names where several classes may apply."""


class Labelled(NamedTuple):
    examples: list[TextExample]
    labels: tuple[str, ...]
    """The classes in their order; none for numbers."""
    label_type: LabelType = "str"
    """What the classes were in the source. Here they are always strings."""


def read_labelled(
    source: Source,
    columns: TextColumns,
    kind: LabelKind = "class",
    options: LabelledTableOptions | None = None,
    labels: Sequence[str] | None = None,
    need_labels: bool = True,
) -> Labelled:
    """Returns the examples of a source, with their classes.

    Args:
        source: The table. Plain text will do where neither labels nor pairs are needed.
        columns: Where the texts and the labels are.
        kind: What a label is. For `classes`, an empty cell means that none applies.
        options: What the source does not say about itself.
        labels: The only classes that may occur. By default, those of `options`, or else those
            that are found, none of which may be doubtful.
        need_labels: If false, every row is kept and no label is read: they may be placeholders.
    """
    options, name = options or LabelledTableOptions(), columns.label_column
    if kind == "number" and options.labels:
        raise XLNetError(f"{flag('labels')} lists classes, and this task predicts a number.")
    labels = labels or options.labels or None
    by_class = _class_columns(name) if kind == "classes" and "," in name else []
    records = read_rows(source, columns, options, need_labels, kind == "classes", by_class=by_class)
    examples = [
        TextExample(row[columns.text_column], row.get(columns.text_pair_column))
        for _, row in records
    ]
    if not need_labels:
        return Labelled(examples, tuple(labels or ()))
    cells: Cells = [(line, row.get(name)) for line, row in records]
    if kind == "class":
        cells = one_name(source, cells, labels)
    elif by_class:
        cells, labels = ticked_names(source, records, by_class), labels or by_class
    elif kind == "classes":
        cells, labels = several_names(source, cells, options.label_separator, labels)
    kept = _kept(source, cells, options.skip_labels)
    examples, cells = list(compress(examples, kept)), list(compress(cells, kept))
    if kind == "number":
        numbers = zip(examples, read_numbers(source, cells, options.decimal_mark), strict=True)
        return Labelled([example._replace(label=number) for example, number in numbers], ())
    lists, labels = spell_names(source, cells, labels, several=kind == "classes")
    return Labelled(
        [
            example._replace(label=names if kind == "classes" else names[0])
            for example, names in zip(examples, lists, strict=True)
        ],
        labels,
        _label_type(labels, cells, has_types(source, options.encoding)),
    )


def find_pair_column(source: Source, columns: TextColumns, options: TableOptions) -> str:
    """Returns `text_pair` if that column holds second texts, and else nothing."""
    if PAIR_COLUMN in (columns.text_column, columns.label_column):
        return ""
    wanted, filled, total = Columns([columns.text_column, PAIR_COLUMN]), 0, 0
    with contextlib.suppress(MissingColumn):
        for _, cells in read_table(source, wanted, options, ReadWarnings(source)):
            filled, total = filled + bool(str(cells[PAIR_COLUMN]).strip()), total + 1
    if 0 < filled < total / 2:
        raise XLNetError(
            f"Only {filled} of the {total} rows of {source} have a {PAIR_COLUMN}. To read those as "
            f"pairs and skip the others, pass {flag('text_pair_column', PAIR_COLUMN)}. To read one "
            f"text of every row, pass {flag('text_pair_column', '')}."
        )
    return PAIR_COLUMN if filled else ""


def check_learnable(source: Source, kind: LabelKind, found: Labelled) -> None:
    """Refuses training data with too few classes."""
    if kind == "number":
        return
    if len(found.labels) < (2 if kind == "class" else 1):
        raise XLNetError(
            f"{source} has too few classes to learn from: {list(found.labels)}. "
            f"Check {flag('label_column')}."
        )
    _log.info("Found %d classes: %.300s", len(found.labels), ", ".join(found.labels))


def _class_columns(listed: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, listed.split(",")))))


def _kept(source: Source, cells: Cells, skip_labels: Sequence[object]) -> list[bool]:
    """Returns whether each row's label, or list of labels, is free of `skip_labels`."""
    skipped = {label_key(as_cell(label)) for label in skip_labels}
    warnings, kept = ReadWarnings(source), []
    for line, cell in cells:
        names = cell if isinstance(cell, list) else [str(cell)]
        kept.append(not skipped or skipped.isdisjoint(map(label_key, names)))
        if not kept[-1]:
            warnings.add(f"Rows left out by {flag('skip_labels')}", line)
    warnings.report()
    if not any(kept):
        raise XLNetError(f"{flag('skip_labels')} leaves nothing of {source}.")
    return kept


def _label_type(labels: Sequence[str], cells: Cells, is_typed: bool) -> LabelType:
    """Where a source has types, "1" is a string. In a CSV, only its spelling can tell."""
    if is_typed and not all(isinstance(name, Unquoted) for _, names in cells for name in names):
        return "str"
    fitting = (
        t for t, spelling in _SPELLING_OF_TYPE.items() if all(map(spelling.fullmatch, labels))
    )
    return next(fitting, "str")
