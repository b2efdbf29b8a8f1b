"""Watches the float model at work, to learn how its matrices are best rounded to int8."""

import collections
import re
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from xlnet_tf.exports.portable.precision import quantized

_ROWS_KEPT = 256
_TINY = 1e-12
_WORTH_SMOOTHING = 0.7
"""Smoothing the widest inputs takes 2% of the time, so it must cut their error to this share."""


class Input(NamedTuple):
    """What a matrix is given. The defaults are for one that nobody has watched."""

    factors: np.ndarray | None = None
    """[inputs], which divide the input and multiply the matrix's columns."""
    mean: np.ndarray | None = None
    """[inputs], after that division."""
    negative_share: float = 0.5
    """How much of a token's range then lies below zero, as a rule. After GELU it is little."""


class Calibration:
    """Its `lookup` and `product` stand in for a backbone's, eagerly, and note their inputs."""

    def __init__(self) -> None:
        self._tables: dict[str, np.ndarray] = {}  # [V, D]
        self._matrices: dict[str, np.ndarray] = {}  # [outputs, inputs]
        self._inputs: dict[str, np.ndarray] = {}  # Some of the latest, [S, inputs].
        self._peaks: dict[str, np.ndarray] = {}  # [inputs]
        self._sums: dict[str, np.ndarray] = {}  # [inputs]
        self._counts = collections.Counter[str]()

    def lookup(self, name: str, table: np.ndarray, ids: tf.Tensor) -> tf.Tensor:
        self._tables[name] = table
        return tf.constant(table[ids.numpy()])

    def product(self, name: str, matrix: np.ndarray, x: tf.Tensor) -> tf.Tensor:
        rows = x.numpy()
        self._matrices[name] = matrix
        self._peaks[name] = np.maximum(self._peaks.get(name, 0), np.abs(rows).max(0))
        self._sums[name] = self._sums.get(name, 0) + rows.sum(0)
        self._counts[name] += len(rows)
        earlier = self._inputs.get(name, rows[:0])
        self._inputs[name] = np.concatenate([rows, earlier])[:_ROWS_KEPT].copy()
        return tf.constant(rows @ matrix.T)

    def inputs(self) -> dict[str, Input]:
        """Returns them by their matrices' names."""
        by_input = collections.defaultdict(list)  # q, k and v round their one input once.
        for name in self._matrices:
            by_input[re.sub("/[qkv]$", "", name)].append(name)
        found = {}
        for names in by_input.values():
            factors = self._smoothing(names)
            divisor = 1 if factors is None else factors
            for name in names:
                x, mean = self._inputs[name] / divisor, self._sums[name] / self._counts[name]
                shares = -x.min(1, initial=0) / (x.max(1, initial=0) - x.min(1, initial=0) + _TINY)
                found[name] = Input(factors, mean / divisor, float(shares.mean()))
        return found

    def most_sensitive_first(self) -> list[str]:
        """Orders the matrices by how much rounding changes their own outputs."""
        errors = {name: _error(_rounded(table), table) for name, table in self._tables.items()}
        errors |= {name: self._error_of(name, x.factors) for name, x in self.inputs().items()}
        return sorted(errors, key=lambda name: -errors[name])

    def _smoothing(self, names: list[str]) -> np.ndarray | None:
        """Returns `Input.factors` for the matrices that share one input.

        They leave the product as it is, and share each channel's range evenly between the two, so
        that no channel is rounded away beside an outlier (SmoothQuant, arXiv 2211.10438).
        """
        # Sinusoids have no outliers, and LiteRT would store a scaled copy for each layer.
        if names[0].endswith("/r"):
            return None
        weights = np.max([_column_peaks(self._matrices[name]) for name in names], 0) + _TINY
        inputs = np.max([self._peaks[name] for name in names], 0) + _TINY
        # A channel that was quiet on these texts may not be on others.
        inputs = np.maximum(inputs, np.median(inputs * weights) / weights)
        factors = np.sqrt(inputs / weights)
        if not names[0].endswith("ff/layer_2"):
            return factors
        smoothed, plain = (self._error_of(names[0], each) for each in (factors, None))
        return factors if smoothed < _WORTH_SMOOTHING * plain else None

    def _error_of(self, name: str, factors: np.ndarray | None) -> float:
        x, matrix = self._inputs[name], self._matrices[name]
        if factors is not None:
            x, matrix = x / factors, matrix * factors
        return _error(_rounded(x) @ _rounded(matrix).T, x @ matrix.T)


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
