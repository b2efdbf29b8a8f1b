"""A user's own table of texts, with a class, several classes or a number for each."""

import contextlib
import logging
import re
from collections.abc import Sequence
from itertools import compress
from typing import Literal, NamedTuple

from xlnet_tf.data.cells import Cell, Unquoted, as_cell, parsed
from xlnet_tf.data.columns import Columns, MissingColumn
from xlnet_tf.data.formats import has_types
from xlnet_tf.data.labels import label_key
from xlnet_tf.data.lines import ReadWarnings, error_at
from xlnet_tf.data.numbers import read_numbers
from xlnet_tf.data.options import LabelledTableOptions, TableOptions, TextColumns
from xlnet_tf.data.sources import Source, chunks
from xlnet_tf.data.tables import first_row, read_table
from xlnet_tf.data.text_rows import read_rows
from xlnet_tf.data.weights import Weights, weights_in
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
    label: str | float | tuple[str, ...] | tuple[float, ...] | None = None
    """A class's name or a number; or the names of all classes that apply, or several numbers."""


class Labelled(NamedTuple):
    examples: list[TextExample]
    labels: tuple[str, ...]
    """The classes in their order; none for numbers."""
    label_type: LabelType = "str"
    """What the classes were in the source. Here they are always strings."""
    weights: Weights = None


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
    several = _listed_columns(source, name, options) if kind != "class" and need_labels else []
    records = read_rows(source, columns, options, need_labels, kind == "classes", {}, several)
    examples = [
        TextExample(row[columns.text_column], row.get(columns.text_pair_column))
        for _, row in records
    ]
    if not need_labels:
        return Labelled(examples, tuple(labels or ()))
    cells: Cells = [(line, row.get(name)) for line, row in records]
    if kind == "class":
        cells = one_name(source, cells, labels)
    elif kind == "number":
        cells = [(n, [row[c] for c in several] or _as_list(row[name])) for n, row in records]
    elif several:
        cells, labels = ticked_names(source, records, several), labels or several
    else:
        cells, labels = several_names(source, cells, options.label_separator, labels)
    kept = _kept(source, cells, options.skip_labels)
    examples, cells = list(compress(examples, kept)), list(compress(cells, kept))
    weights = weights_in(source, compress(records, kept), options)
    if kind == "number":
        targets = zip(examples, _targets(source, cells, options.decimal_mark), strict=True)
        return Labelled([e._replace(label=target) for e, target in targets], (), weights=weights)
    lists, labels = spell_names(source, cells, labels, several=kind == "classes")
    return Labelled(
        [
            example._replace(label=names if kind == "classes" else names[0])
            for example, names in zip(examples, lists, strict=True)
        ],
        labels,
        _label_type(labels, cells, has_types(source, options.encoding)),
        weights,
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


def _listed_columns(source: Source, listed: str, options: TableOptions) -> list[str]:
    """Returns the names between commas, unless a single column has that whole name."""
    if "," not in listed or first_row(source, Columns([listed]), options):
        return []
    return list(dict.fromkeys(filter(None, map(str.strip, listed.split(",")))))


def _as_list(cell: Cell) -> list[Cell]:
    """Accountants write a loss as `(1,5)`, which is no list."""
    listed = cell if str(cell).lstrip().startswith("(") else parsed(cell)
    return as_cell(listed) if isinstance(listed, list) else [cell]


def _targets(source: Source, cells: Cells, mark: str | None) -> list[float | tuple[float, ...]]:
    """Returns each row's number, or its numbers if rows have several."""
    width = len(cells[0][1])
    for line, own in cells:
        if len(own) != width:
            raise error_at(source, line, f"{len(own)} numbers, where the first row has {width}.")
    numbers = read_numbers(source, [(line, cell) for line, own in cells for cell in own], mark)
    return [tuple(own) if width > 1 else own[0] for own in chunks(numbers, width)]


def _kept(source: Source, cells: Cells, skip_labels: Sequence[object]) -> list[bool]:
    """Returns whether each row's list of labels is free of `skip_labels`."""
    skipped = {label_key(as_cell(label)) for label in skip_labels}
    warnings, kept = ReadWarnings(source), []
    for line, names in cells:
        kept.append(not skipped or skipped.isdisjoint(label_key(str(name)) for name in names))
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
