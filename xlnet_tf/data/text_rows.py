"""A table's rows of one or two texts with a label, for any task that learns from those."""

from collections.abc import Mapping, Sequence

from xlnet_tf.data.cells import FAILED, Cell, Missing
from xlnet_tf.data.columns import Columns, Record
from xlnet_tf.data.formats import has_types
from xlnet_tf.data.lines import ReadWarnings, error_at
from xlnet_tf.data.options import ExampleOptions, TextColumns
from xlnet_tf.data.sources import Source
from xlnet_tf.data.tables import read_whole_table
from xlnet_tf.data.weights import with_weights
from xlnet_tf.errors import XLNetError, flag

_NO_TEXT = {"NA", "NaN", "nan", "NULL"}
"""How R, NumPy and databases write a missing text into a CSV."""


def read_rows(
    source: Source,
    columns: TextColumns,
    options: ExampleOptions,
    need_labels: bool,
    keep_empty_labels: bool = False,
    others: Mapping[str, str] | None = None,
    label_columns: Sequence[str] = (),
    optional: Sequence[str] = (),
) -> list[Record]:
    """Returns the usable rows. One without a label has no such cell, or is skipped if it needs one.

    `others` maps further options to the text columns that they name. `label_columns` are several
    that stand in for the label's. `optional` are any further ones to take.
    """
    texts = {"text_column": columns.text_column, "text_pair_column": columns.text_pair_column}
    texts = {option: name for option, name in (texts | dict(others or {})).items() if name}
    labels = list(label_columns) or [columns.label_column]
    hints = {name: f"Set {flag(option)}." for option, name in texts.items()}
    hints |= dict.fromkeys(labels, f"Set {flag('label_column')}.")
    required, optional = (labels, optional) if need_labels else ([], [*labels, *optional])
    wanted = Columns([*texts.values(), *required], optional, hints, every_row=not need_labels)
    no_text = set() if has_types(source, options.encoding) else _NO_TEXT
    warnings, records = ReadWarnings(source), []
    for line, cells in read_whole_table(source, with_weights(wanted, options), options, warnings):
        for name in texts.values():
            if not isinstance(cells[name], str):
                raise error_at(source, line, f"{name!r} must be a string, not {cells[name]!r:.40}.")
        own = [cells[name] for name in columns.text_columns]
        if any(_is_no_label(cells.get(name, ""), keep_empty_labels) for name in labels):
            cells.pop(labels[0], None)
        if need_labels and labels[0] not in cells:
            warnings.add("Rows without a label skipped", line, own[0])
        elif need_labels and any(not text.strip() or text in no_text for text in own):
            warnings.add("Rows without a text skipped", line, own[0])
        else:
            if any(isinstance(text, Missing) for text in own):
                warnings.add("Rows without a text, which get no answer", line)
            records.append(Record(line, cells))
    warnings.report()
    if not records:
        raise XLNetError(f"{source} holds no {'labelled ' if need_labels else ''}examples.")
    return records


def _is_no_label(cell: Cell, keep_empty: bool) -> bool:
    return cell is FAILED or (not keep_empty and str(cell).strip() in ("", "[]"))
