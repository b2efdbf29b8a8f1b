"""Which matrices are stored as int8, and how they are rounded."""

import dataclasses
import fnmatch
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from xlnet_tf.errors import XLNetError, flag

_MOST_BYTES = 2_000_000_000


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


def quantized(matrix: np.ndarray, in_pairs: bool = False) -> Int8:
    """Rounds each row to integers up to 127, so that an outlier coarsens its own row only.

    With `in_pairs`, no two neighbours add up to more than 128 either. An x86 processor without VNNI
    adds their products with inputs of up to 255 in 16 bits, which would else overflow.
    """
    peaks = np.abs(matrix).max(1)
    if in_pairs:
        peaks = np.maximum(peaks, np.abs(matrix[:, 1:] + matrix[:, :-1]).max(1, initial=0))
    scales = np.where(peaks > 0, peaks / 127, 1).astype(np.float32)
    return Int8(np.round(matrix / scales[:, None]).astype(np.int8), scales)
