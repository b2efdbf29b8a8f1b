"""Rows of features: kept unpadded, and padded only when they meet in a batch."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

Row = dict[str, np.ndarray]
"""The features of one input: int32, float32 or bool."""
Batch = dict[str, np.ndarray]
"""Rows stacked along a new first axis."""
Axes = Mapping[str, str]
"""A letter for each axis of each feature of a row. T is the tokens; a scalar has ""."""

_SMALLEST_BUCKET = 32


@dataclasses.dataclass(frozen=True)
class Padding:
    """How long each axis of a batch is: by default, as long as in its longest row."""

    axes: Axes
    max_length: int
    rounded: Callable[[int], int] = int
    """Rounds T up, so that few shapes are compiled."""
    at_least: Mapping[str, int] = dataclasses.field(default_factory=dict)

    def collate(self, rows: Sequence[Row]) -> Batch:
        """Stacks rows, with zeros after the end of each axis."""
        sizes = longest(rows, self.axes, self.at_least)
        sizes["T"] = max(sizes["T"], min(self.rounded(sizes["T"]), self.max_length))
        batch: Batch = {}
        for name, first in rows[0].items():
            shape = [sizes[axis] for axis in self.axes[name]]
            batch[name] = np.zeros((len(rows), *shape), first.dtype)
            for index, row in enumerate(rows):
                place: tuple = (index, *map(slice, row[name].shape))
                batch[name][place] = row[name]
        return batch


def longest(rows: Iterable[Row], axes: Axes, at_least: Mapping[str, int]) -> dict[str, int]:
    """Returns the greatest size that any of `rows` has along each axis."""
    sizes = dict(at_least)
    for name, shape in {(name, value.shape) for row in rows for name, value in row.items()}:
        for axis, size in zip(axes[name], shape, strict=True):
            sizes[axis] = max(sizes.get(axis, 1), size)
    return sizes


def small_bucket(length: int) -> int:
    """Returns the next multiple of 8, or of 16 beyond 64, of 32 beyond 128, and so on."""
    step = max(8, (1 << (length - 1).bit_length()) // 8)
    return length + -length % step


def bucket(length: int) -> int:
    """Returns the first of 32, 64, 128, 192, 256, 384, 512, 768... that holds `length`."""
    power = max(_SMALLEST_BUCKET, 1 << (length - 1).bit_length())
    between = power * 3 // 4
    return between if power > 128 and length <= between else power
