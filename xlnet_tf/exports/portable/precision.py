"""Which matrices are stored as int8, and how they are rounded."""

import dataclasses
import fnmatch
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from xlnet_tf.errors import XLNetError, flag

_MOST_BYTES = 2_000_000_000
_MOST_NUDGE = 0.49
"""A weight is rounded by less than 1, so that it stays within the limits on its size."""


@dataclasses.dataclass(frozen=True)
class Precision:
    """Matrices have names such as `word_embedding` and `layer_0/rel_attn/q`."""

    quantize: str | None
    float_matrices: tuple[str, ...]

    def is_int8(self, name: str) -> bool:
        return bool(self.quantize) and not any(_names(p, name) for p in self.float_matrices)

    def check(self, sizes: Mapping[str, int]) -> None:
        """Refuses what does not fit a model, given the number of weights in each matrix."""
        if sum(n * (1 if self.is_int8(name) else 4) for name, n in sizes.items()) > _MOST_BYTES:
            raise XLNetError(
                "The model would not fit this format's file of 2 GB. Export it with "
                f"{flag('quantize', 'int8')}, or leave {flag('format')} out."
            )
        for pattern in self.float_matrices:
            if not any(_names(pattern, name) for name in sizes):
                first = (name for name in sizes if "/" not in name or name.startswith("layer_0/"))
                raise XLNetError(
                    f"{flag('float_matrices')} has {pattern!r}, which names no matrix. Give whole "
                    f"parts of these names, or of the other layers': {', '.join(first)}."
                )


def _names(pattern: str, name: str) -> bool:
    """Whether `pattern` is whole parts of `name`, as `layer_0`, `rel_attn/q` or `layer_1?/ff`."""
    is_a_block = pattern.startswith("layer_")  # The feed-forward matrices are layer_1 and layer_2.
    return fnmatch.fnmatchcase(f"/{name}/", f"{'' if is_a_block else '*'}/{pattern}/*")


class Int8(NamedTuple):
    """Stands for `values * scales[:, None]`."""

    values: np.ndarray  # int8 [rows, columns]
    scales: np.ndarray  # float32 [rows]


def quantized(
    matrix: np.ndarray, mean_input: np.ndarray | None = None, in_pairs: bool = False
) -> Int8:
    """Rounds each row to integers up to 127, so that an outlier coarsens its own row only.

    Args:
        matrix: [outputs, inputs].
        mean_input: [inputs]. If it is given, a row's rounding errors cancel for this input.
        in_pairs: No two neighbours add up to more than 128 either. An x86 processor without VNNI
            adds their products with inputs of up to 255 in 16 bits, which would else overflow.
    """
    peaks = np.abs(matrix).max(1)
    if in_pairs:
        peaks = np.maximum(peaks, np.abs(matrix[:, 1:] + matrix[:, :-1]).max(1, initial=0))
    scales = np.where(peaks > 0, peaks / 127, 1).astype(np.float32)
    exact = np.clip(matrix / scales[:, None], -127, 127)
    values = np.round(exact) if mean_input is None else _balanced(exact, mean_input)
    return Int8(values.astype(np.int8), scales)


def _balanced(matrix: np.ndarray, mean_input: np.ndarray) -> np.ndarray:
    """Rounds each weight up or down, so as to make up for the errors of the columns before it.

    Tokens share much of their input, so plain rounding moves all their outputs the same way, and
    that adds up over a text. This is GPTQ (arXiv 2210.17323) for the one direction of the mean.
    """
    columns = matrix.T.copy()
    order = np.argsort(-np.abs(mean_input))
    remaining = np.cumsum(np.square(mean_input[order])[::-1])[::-1]
    shares = mean_input[order] / (remaining + remaining.mean() / len(order) + 1e-30)
    owed = np.zeros(len(matrix), np.float32)  # What each output lacks so far.
    for index, share in zip(order, shares, strict=True):
        rounded = np.round(columns[index] + np.clip(owed * share, -_MOST_NUDGE, _MOST_NUDGE))
        owed += (columns[index] - rounded) * mean_input[index]
        columns[index] = rounded
    return columns.T
