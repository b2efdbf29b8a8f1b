"""Matrices as small integers, with a scale for each row."""

from typing import NamedTuple

import numpy as np


class Int8(NamedTuple):
    """Stands for `values * scales[:, None]`."""

    values: np.ndarray  # int8 [rows, columns]
    scales: np.ndarray  # float32 [rows]


def quantized(matrix: np.ndarray, largest: int = 127) -> Int8:
    """Rounds each row to integers up to `largest`, so that an outlier coarsens its own row only."""
    peaks = np.abs(matrix).max(1)
    scales = np.where(peaks > 0, peaks / largest, 1).astype(np.float32)
    return Int8(np.round(matrix / scales[:, None]).astype(np.int8), scales)
