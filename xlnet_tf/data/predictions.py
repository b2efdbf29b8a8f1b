"""The rows of a file of predictions: the inputs, the answer, and what helps to join and sort."""

import dataclasses
import heapq
from collections.abc import Mapping, Sequence
from typing import Any

from xlnet_tf import files
from xlnet_tf.data.cells import Missing
from xlnet_tf.data.columns import Columns
from xlnet_tf.data.labels import label_key
from xlnet_tf.data.lines import DELIMITER_OF_SUFFIX, suffix_of
from xlnet_tf.data.numbers import parse_number
from xlnet_tf.data.options import PredictionColumns
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.options import Options

MOST_CLASS_COLUMNS = 100


def with_kept(columns: Columns, options: PredictionColumns) -> Columns:
    """Returns `columns` and those to keep, of every row."""
    hints = dict.fromkeys(options.keep_columns, f"Check {flag('keep_columns')}.") | dict(
        columns.hints
    )
    required = list(dict.fromkeys([*columns.required, *options.keep_columns]))
    return dataclasses.replace(columns, required=required, hints=hints, every_row=True)


def lacks_a_text(inputs: Mapping[str, object]) -> bool:
    """Whether an input has null in place of a text. Its row is written without an answer."""
    return any(isinstance(cell, Missing) for cell in inputs.values())


class PredictionRows:
    """Makes the rows of the file at `path`, for a model with these `settings`."""

    def __init__(self, path: files.Path, settings: Options, options: PredictionColumns) -> None:
        self._options = options
        self._head: Any = settings if isinstance(settings, PredictionColumns) else None
        self._labels: Sequence[str] = getattr(self._head, "labels", ())
        if options.top_k and not self._labels:
            raise XLNetError(f"{flag('top_k')} is for a model that predicts classes.")
        self._place = {label_key(label): place for place, label in enumerate(self._labels)}
        is_table = suffix_of(path) in DELIMITER_OF_SUFFIX
        self._names_all = is_table and not options.top_k and len(self._labels) <= MOST_CLASS_COLUMNS

    def row(
        self, inputs: Mapping[str, Any], answer: Mapping[str, Any], cells: Mapping[str, Any]
    ) -> dict[str, Any]:
        """`cells` are those of the input's row. One that an answer would hide starts with gold_."""
        row = {**inputs, **answer}
        if self._labels:
            row |= self._by_class(answer["probabilities"])
        kept = {name: cells[name] for name in self._options.keep_columns if name not in inputs}
        if self._head and not self._head.multi_label:
            for place in Columns([self._head.label_column]).find(list(kept)).values():
                row["error"] = self._error(str(list(kept.values())[place]), answer)
        if lacks_a_text(inputs):
            given = {name: cell for name, cell in inputs.items() if not isinstance(cell, Missing)}
            row = dict.fromkeys(row) | given
        for name, cell in kept.items():
            while name in row or (name not in kept and name in cells):
                name = f"gold_{name}"
            row[name] = cell
        return row

    def _by_class(self, probabilities: Sequence[float]) -> dict[str, Any]:
        scored = zip(self._labels, probabilities, strict=True)
        if self._names_all:
            return {f"probability_{label}": probability for label, probability in scored}
        columns: dict[str, Any] = {}
        best = heapq.nlargest(self._options.top_k or 0, scored, key=lambda pair: pair[1])
        for rank, (label, probability) in enumerate(best, 1):
            columns |= {f"top_{rank}": label, f"top_{rank}_probability": probability}
        return columns

    def _error(self, gold: str, answer: Mapping[str, Any]) -> float | None:
        """Returns the distance from a number, or 1 less the true class's probability."""
        if self._labels:
            place = self._place.get(label_key(gold))
            return None if place is None else 1 - answer["probabilities"][place]
        readings = {parse_number(gold.strip(), mark) for mark in (".," if "," in gold else ".")}
        numbers = [number for number in readings if number is not None]
        return abs(answer["label"] - numbers[0]) if len(numbers) == 1 else None
