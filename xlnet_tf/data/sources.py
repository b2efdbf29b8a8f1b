"""What a caller holds in memory: a DataFrame, an Arrow table, a Hugging Face `Dataset`, or dicts.

Each is known by what it can do, so none of their libraries is imported.
"""

import collections
import itertools
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from xlnet_tf import files
from xlnet_tf.data.cells import Cell, ClassName
from xlnet_tf.data.columns import Columns
from xlnet_tf.errors import XLNetError
from xlnet_tf.options import InMemory

Item = TypeVar("Item")
Source = files.Path | InMemory
Data = files.Path | Iterable[Mapping[str, Cell]] | Mapping[str, Iterable[Cell]]
"""What a caller may give: a path, or records by row or by column."""


@dataclass(frozen=True, eq=False)
class DataSet(InMemory):
    """Several splits in memory, as in a `DatasetDict`. It has no rows of its own."""

    splits: Mapping[str, Data] = field(repr=False)


def as_source(data: object, name: str) -> str | InMemory:
    """Returns a path, or records of plain values. `name` is what messages call the latter."""
    if isinstance(data, str | os.PathLike):
        return os.path.expanduser(data)
    if isinstance(data, InMemory):
        return data
    if isinstance(data, Mapping) and data and all(map(is_table, data.values())):
        return DataSet(name, (), {str(split): table for split, table in data.items()})
    rows = []
    for number, row in enumerate(_rows(data, name)):
        if not isinstance(row := by_number(row), Mapping):
            raise XLNetError(f"{name}, row {number}: expected a dict of fields, not {row!r:.60}.")
        rows.append({str(key): plain(value) for key, value in row.items()})
    if not rows:
        raise XLNetError(f"{name} is empty.")
    return InMemory(name, rows)


def is_table(data: object) -> bool:
    """Whether `data` has named columns. Going through a DataFrame gives only their names."""
    return hasattr(type(data), "columns") or hasattr(type(data), "column_names")


def cells_of(table: Data, name: str, choices: Sequence[Sequence[str]]) -> list[tuple[Cell, ...]]:
    """Returns each row's cells in the first of the `choices` of columns that `table` has."""
    rows = [{str(key): plain(value) for key, value in row.items()} for row in _rows(table, name)]
    if not rows:
        return []
    headings = list(rows[0])
    wanted = next((c for c in choices if not Columns(c).missing(headings)), choices[0])
    hint = "Rename the table's columns, or give a list of inputs."
    columns = Columns(wanted, hints=dict.fromkeys(wanted, hint))
    for missing in columns.missing(headings):
        raise columns.error(missing, headings, name)
    return [tuple(map(columns.pick(row).get, wanted)) for row in rows]


def _rows(data: Any, name: str) -> Iterable[Any]:
    if hasattr(type(data), "itertuples"):
        return _frame_rows(data, name)
    if hasattr(type(data), "collect_schema"):  # polars, eager or lazy.
        return data.lazy().collect().iter_rows(named=True)
    if hasattr(type(data), "to_pylist") and is_table(data):
        names = stored_class_names((data.schema.metadata or {}).get(b"huggingface"))
        return (with_class_names(row, names) for row in data.to_pylist())
    if hasattr(type(data), "features"):
        if is_table(next(iter(data), None)):  # In the formats of Arrow, pandas and polars.
            data = data.with_format(None)
        names = class_names(data.features.to_dict() if data.features else {})
        return (with_class_names(plain(row), names) for row in data)
    if isinstance(data, Mapping):
        return _transposed(data, name)
    if is_table(data) or not isinstance(data, Iterable):
        raise XLNetError(
            f"{name} must be a path, a pandas or polars DataFrame, a Hugging Face Dataset or a "
            f"list of dicts, not {type(data).__name__}."
        )
    return data


def _frame_rows(frame: Any, name: str) -> Iterable[dict[object, Cell]]:
    for heading, count in collections.Counter(frame.columns).items():
        if count > 1:
            raise XLNetError(f"{name} has several columns named {heading!r}. Rename all but one.")
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def _transposed(columns: Mapping[str, Cell], name: str) -> Iterable[dict[str, Cell]]:
    if any(map(is_table, columns.values())):
        raise XLNetError(f"{name} holds several tables. Give one of: {', '.join(columns)}.")
    lists = [plain(column) for column in columns.values()]
    if not all(isinstance(cells, list) and len(cells) == len(lists[0]) for cells in lists):
        raise XLNetError(f"{name} must be a list of dicts, or a dict of equally long lists.")
    return (dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True))


def by_number(row: object) -> object:
    """The items of a row that is a list go by their numbers, as without a header."""
    if isinstance(row, list | tuple):
        return {str(number): item for number, item in enumerate(row, 1)}
    return row


def stored_class_names(metadata: bytes | None) -> dict[str, list[ClassName]]:
    """Like `class_names`, from what a `Dataset` leaves in an Arrow schema."""
    match json.loads(metadata or b"{}"):
        case {"info": {"features": dict(features)}}:
            return class_names(features)
    return {}


def class_names(features: Mapping[str, Cell]) -> dict[str, list[ClassName]]:
    """Returns the names of each column of classes, from a `Dataset`'s features as JSON."""
    found = {}
    for column, feature in features.items():
        match feature:
            case {"names": [*names]} | {"feature": {"names": [*names]}} | [{"names": [*names]}]:
                found[column] = [ClassName(name) for name in names]
                for name in found[column]:
                    name.names = names
    return found


def with_class_names(
    row: Mapping[str, Cell], names: Mapping[str, list[ClassName]]
) -> dict[str, Cell]:
    """A `Dataset` stores a class as its number, and -1 for none."""

    def named(value: Cell, column: str) -> Cell:
        if isinstance(value, list):
            return [named(item, column) for item in value]
        if not isinstance(value, int):
            return value
        if value >= len(names[column]):
            raise XLNetError(f"{column!r} holds {value}, and names {len(names[column])} classes.")
        return names[column][value] if value >= 0 else None

    return {key: named(value, key) if key in names else value for key, value in row.items()}


def plain(value: object) -> Cell:
    """Returns a value as JSON would hold it. NaN, NaT and pandas' NA are missing ones."""
    if type(value) is str:  # By far the commonest, and NumPy's is a subclass.
        return value
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [plain(item) for item in value]
    return value if (value != value) is False else None


def several(inputs: Iterable[Cell], method: str, *columns: Sequence[str]) -> list[Cell]:
    """Returns a call's inputs. Of a table, those are its `text`, or the first `columns` it has.

    Refuses a lone string, whose letters would each be taken for an input.
    """
    if is_table(inputs):
        rows = cells_of(inputs, f"The input of {method}", columns or [["text"]])
        return [row[0] if len(row) == 1 else row for row in rows]
    if isinstance(inputs, str | bytes | Mapping) or not isinstance(inputs, Iterable):
        raise XLNetError(f"{method} takes a list of inputs. For just one, write {method}([input]).")
    return list(inputs)


def chunks(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    stream = iter(items)
    return iter(lambda: list(itertools.islice(stream, size)), [])
