"""Taking a caller's inputs a few at a time."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

from xlnet_tf.errors import XLNetError

Item = TypeVar("Item")


def several(inputs: Iterable[Item], method: str) -> list[Item]:
    """Refuses a lone string, whose letters would each be taken for an input."""
    if isinstance(inputs, str | bytes | Mapping) or not isinstance(inputs, Iterable):
        raise XLNetError(f"{method} takes a list of inputs. For just one, write {method}([input]).")
    return list(inputs)


def chunks(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    stream = iter(items)
    return iter(lambda: list(itertools.islice(stream, size)), [])
