"""How much each example counts in training, as `weight_column` gives it."""

import dataclasses
from collections.abc import Iterable, Sequence

from xlnet_tf.data.columns import Columns, Record
from xlnet_tf.data.lines import error_at
from xlnet_tf.data.numbers import read_numbers
from xlnet_tf.data.options import ExampleOptions
from xlnet_tf.data.sources import Source
from xlnet_tf.errors import XLNetError, flag

Weights = Sequence[float] | None
"""One for each example, or None if all count the same."""


def with_weights(columns: Columns, options: ExampleOptions) -> Columns:
    """Adds the weights' column, if there is one, to those that a reader needs."""
    if not (name := options.weight_column):
        return columns
    hints = {**columns.hints, name: f"Check {flag('weight_column')}."}
    return dataclasses.replace(columns, required=[*columns.required, name], hints=hints)


def weights_in(source: Source, records: Iterable[Record], options: ExampleOptions) -> Weights:
    """Returns each record's weight, a finite number from 0 up."""
    if not (name := options.weight_column):
        return None
    cells = [(line, row.get(name, "")) for line, row in records]
    for line in (line for line, cell in cells if not str(cell).strip()):
        raise error_at(source, line, f"{name!r} holds no weight. Write 1 for an ordinary row.")
    weights = read_numbers(source, cells, options.decimal_mark)
    for (line, cell), weight in zip(cells, weights, strict=True):
        if weight < 0:
            raise error_at(source, line, f"the weight {cell} is below 0.")
    if not any(weights):
        raise XLNetError(f"Every weight in {source} is 0, so there is nothing to learn.")
    return weights


def shared_weight(source: Source, rows: Sequence[tuple[int, float]], example: str) -> float:
    """Returns the weight of an `example` of several rows, each given as (line, weight)."""
    first = rows[0][1]
    for line, weight in rows:
        if weight != first:
            problem = f"a {example} has one weight, and this one has {first:g} and {weight:g}."
            raise error_at(source, line, problem)
    return first
