"""The rows of a file of predictions: the inputs, the answer, and what helps to join and sort."""

import dataclasses
import heapq
import statistics
from collections.abc import Mapping, Sequence
from typing import Protocol, runtime_checkable

from xlnet_tf import files
from xlnet_tf.data.cells import Cell, Missing, parsed
from xlnet_tf.data.columns import Columns
from xlnet_tf.data.labels import label_key, typed_label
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


@runtime_checkable
class Labelling(Protocol):
    """The settings of a model that gives each input classes, or numbers."""

    labels: Sequence[str]
    label_type: str
    label_column: str
    multi_label: bool


class PredictionRows:
    """Makes the rows of the file at `path`, for a model with these `settings`."""

    def __init__(self, path: files.Path, settings: Options, options: PredictionColumns) -> None:
        self._options = options
        self._head = head = settings if isinstance(settings, Labelling) else None
        self._labels = head.labels if head else ()
        self._typed = [typed_label(name, head.label_type) for name in head.labels] if head else []
        if options.top_k and not self._labels:
            raise XLNetError(f"{flag('top_k')} is for a model that predicts classes.")
        self._place = {label_key(label): place for place, label in enumerate(self._labels)}
        is_table = suffix_of(path) in DELIMITER_OF_SUFFIX
        self._names_all = is_table and not options.top_k and len(self._labels) <= MOST_CLASS_COLUMNS

    def row(
        self, inputs: Mapping[str, Cell], answer: Mapping[str, Cell], cells: Mapping[str, Cell]
    ) -> dict[str, Cell]:
        """`cells` are those of the input's row. One that an answer would hide starts with gold_."""
        row = {**inputs, **answer}
        if self._labels:
            row |= self._by_class(answer["probabilities"])
        kept = {name: cells[name] for name in self._options.keep_columns if name not in inputs}
        head = self._head
        if kept and head and not head.multi_label and (gold := _gold(head.label_column, kept)):
            row["error"] = self._error(gold, answer)
        if lacks_a_text(inputs):
            given = {name: cell for name, cell in inputs.items() if not isinstance(cell, Missing)}
            row = dict.fromkeys(row) | given
        for name, cell in kept.items():
            while name in row or (name not in kept and name in cells):
                name = f"gold_{name}"
            row[name] = cell
        return row

    def _by_class(self, probabilities: Sequence[float]) -> dict[str, Cell]:
        if self._names_all:
            named = zip(self._labels, probabilities, strict=True)
            return {f"probability_{label}": probability for label, probability in named}
        columns: dict[str, Cell] = {}
        scored = zip(self._typed, probabilities, strict=True)
        best = heapq.nlargest(self._options.top_k or 0, scored, key=lambda pair: pair[1])
        for rank, (label, probability) in enumerate(best, 1):
            columns |= {f"top_{rank}": label, f"top_{rank}_probability": probability}
        return columns

    def _error(self, gold: list[str], answer: Mapping[str, Cell]) -> float | None:
        """Returns 1 less the true class's probability, or the mean distance from the numbers."""
        if self._labels:
            place = self._place.get(label_key(gold[0])) if len(gold) == 1 else None
            return None if place is None else 1 - answer["probabilities"][place]
        predicted = answer["label"] if isinstance(answer["label"], list) else [answer["label"]]
        numbers = [number for number in map(_number, gold) if number is not None]
        if not len(numbers) == len(gold) == len(predicted):
            return None
        return statistics.fmean(abs(a - b) for a, b in zip(predicted, numbers, strict=True))


def _gold(label_column: str, kept: Mapping[str, Cell]) -> list[str]:
    """Returns the true label's parts, from a list or from several columns, if all are kept."""
    for names in ([label_column], [name.strip() for name in label_column.split(",")]):
        if len(cells := list(Columns(names).pick(kept).values())) == len(names):
            is_list = str(cells[0]).startswith("[") and isinstance(parsed(cells[0]), list)
            return [*map(str, parsed(cells[0]) if is_list else cells)] or [""]
    return []


def _number(text: str) -> float | None:
    readings = {parse_number(text.strip(), mark) for mark in (".," if "," in text else ".")}
    return numbers.pop() if len(numbers := readings - {None}) == 1 else None
