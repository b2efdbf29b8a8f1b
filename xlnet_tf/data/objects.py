"""Rows of typed values by name, as JSON, Parquet, Arrow and a caller's records have them."""

import datetime
import functools
import itertools
import json
import numbers
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from xlnet_tf.data.columns import Columns, MissingColumn, Record
from xlnet_tf.data.lines import Oddities, error_at, place_in
from xlnet_tf.data.sources import Source
from xlnet_tf.errors import XLNetError

Objects = Iterable[tuple[int, Any]]
"""Each object, after the number of its line or row."""

_MOST_INCOMPLETE_AT_THE_START = 1000


def read_objects(
    source: Source, objects: Objects, columns: Columns, oddities: Oddities
) -> Iterator[Record]:
    """Yields each object's wanted values, as a CSV of them would hold those. Lists stay lists."""
    find = functools.lru_cache(maxsize=16)(columns.find)
    for line, value in _with_columns(source, _only_objects(source, objects, columns), columns):
        try:
            places, contents = find(tuple(value)), list(value.values())
        except XLNetError as error:
            raise error_at(source, line, error) from None
        cells = {name: as_cell(contents[place]) for name, place in places.items()}
        for name in columns.required:
            if name not in cells:
                oddities.add(f"Objects without {name!r}", line)
                cells[name] = ""
        yield Record(line, cells)


def as_cell(value: Any) -> Any:
    if isinstance(value, list):
        return [item if isinstance(item, list) else as_cell(item) for item in value]
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, numbers.Number | datetime.date | datetime.time | datetime.timedelta):
        return str(value)
    return "" if value is None else value


def _only_objects(source: Source, objects: Objects, columns: Columns) -> Iterator[tuple[int, Any]]:
    for line, value in objects:
        if not isinstance(value, Mapping):
            problem = f"expected an object with the key {columns.required[0]!r}."
            raise error_at(source, line, problem)
        yield line, value


def _with_columns(source: Source, objects: Iterator[tuple[int, Any]], columns: Columns) -> Objects:
    """Refuses objects of which none at the start has a required key. Any one may lack it."""
    start, keys = [], dict[str, None]()
    for line, value in itertools.islice(objects, _MOST_INCOMPLETE_AT_THE_START):
        start.append((line, value))
        keys |= dict.fromkeys(value)
        if not columns.missing(list(keys)):
            break
    try:
        if start:
            columns.require(list(keys))
    except MissingColumn as error:
        raise MissingColumn(f"{place_in(source, start[0][0])}: {error}") from None
    return itertools.chain(start, objects)
