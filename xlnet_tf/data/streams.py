"""Taking a caller's inputs a few at a time."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from xlnet_tf.data.sources import cells_of, is_table
from xlnet_tf.errors import XLNetError

Item = TypeVar("Item")


def several(inputs: Iterable[Any], method: str, *columns: Sequence[str]) -> list[Any]:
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
