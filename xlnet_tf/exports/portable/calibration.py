"""Watches the float model at work, to learn how its matrices are best rounded to int8."""

import collections
import re

import numpy as np
import tensorflow as tf

from xlnet_tf.exports.portable.precision import quantized

_ROWS_KEPT = 256
_TINY = 1e-12


class Calibration:
    """Its `lookup` and `product` stand in for a backbone's, eagerly, and note their inputs."""

    def __init__(self) -> None:
        self._tables: dict[str, np.ndarray] = {}  # [V, D]
        self._matrices: dict[str, np.ndarray] = {}  # [outputs, inputs]
        self._inputs: dict[str, np.ndarray] = {}  # Some of the latest, [S, inputs].
        self._peaks: dict[str, np.ndarray] = {}  # [inputs]

    def lookup(self, name: str, table: np.ndarray, ids: tf.Tensor) -> tf.Tensor:
        self._tables[name] = table
        return tf.constant(table[ids.numpy()])

    def product(self, name: str, matrix: np.ndarray, x: tf.Tensor) -> tf.Tensor:
        rows = x.numpy()
        self._matrices[name] = matrix
        self._peaks[name] = np.maximum(self._peaks.get(name, 0), np.abs(rows).max(0))
        earlier = self._inputs.get(name, rows[:0])
        self._inputs[name] = np.concatenate([rows, earlier])[:_ROWS_KEPT].copy()
        return tf.constant(rows @ matrix.T)

    def smoothing(self) -> dict[str, np.ndarray]:
        """Returns each matrix's factors [inputs] that divide its input and multiply its columns.

        That leaves the product as it is, and shares each channel's range evenly between the two, so
        that no channel is rounded away beside an outlier (SmoothQuant, arXiv 2211.10438).
        """
        by_input = collections.defaultdict(list)  # q, k and v round their one input once.
        for name in self._matrices:
            # Sinusoids have no outliers, and LiteRT would store a scaled copy for each layer.
            if not name.endswith("/r"):
                by_input[re.sub("/[qkv]$", "", name)].append(name)
        factors: dict[str, np.ndarray] = {}
        for names in by_input.values():
            weights = np.max([_column_peaks(self._matrices[name]) for name in names], 0) + _TINY
            inputs = np.max([self._peaks[name] for name in names], 0) + _TINY
            # A channel that was quiet on these texts may not be on others.
            inputs = np.maximum(inputs, np.median(inputs * weights) / weights)
            factors |= dict.fromkeys(names, np.sqrt(inputs / weights))
        return factors

    def most_sensitive_first(self) -> list[str]:
        """Orders the matrices by how much rounding changes their own outputs."""
        errors = {name: _error(_rounded(table), table) for name, table in self._tables.items()}
        for name, factors in (dict.fromkeys(self._matrices, np.ones(1)) | self.smoothing()).items():
            x, matrix = self._inputs[name] / factors, self._matrices[name] * factors
            errors[name] = _error(_rounded(x) @ _rounded(matrix).T, x @ matrix.T)
        return sorted(errors, key=lambda name: -errors[name])


def _column_peaks(matrix: np.ndarray) -> np.ndarray:
    """Each row has its own scale in int8, so it counts by its own size."""
    sizes = np.abs(matrix)
    return (sizes / (sizes.mean(1, keepdims=True) + _TINY)).max(0)


def _rounded(matrix: np.ndarray) -> np.ndarray:
    values, scales = quantized(matrix)
    return values * scales[:, None]


def _error(found: np.ndarray, exact: np.ndarray) -> float:
    """Of [S, channels]: each channel's error as a share of how much it varies, on average."""
    return float(np.mean(np.abs(found - exact).mean(0) / (exact.std(0) + _TINY)))
