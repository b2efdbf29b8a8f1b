"""The model's own layers, traced with a placeholder wherever a large matrix is read.

A format's converter sees all but those matrices, and the format then replaces the placeholders with
its own ops, in float32 or int8. Given the matrices too, tf2onnx takes over 15 GB for Base.
"""

import abc
import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Generic, TypeVar

import numpy as np
import tensorflow as tf

from xlnet_tf.checkpoints.weights import BACKBONE_SCOPE
from xlnet_tf.data.rows import Axes, Batch
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.exports.portable.calibration import Input
from xlnet_tf.exports.portable.precision import Precision
from xlnet_tf.inference.runner import Step
from xlnet_tf.model.adapting import large_matrices
from xlnet_tf.model.backbone import XLNetBackbone
from xlnet_tf.model.base import Fusible
from xlnet_tf.model.layers import Matrix

Replacement = TypeVar("Replacement")
MatrixOp = Callable[[str, np.ndarray, tf.Tensor], tf.Tensor]
"""Takes a matrix's name, its values and an input, as `Graph.lookup` and `Graph.product` do."""

PLACEHOLDER = "PyFunc"
"""This op takes any inputs, and no converter looks into it or runs it."""
TABLE = "word_embedding"


class LargeWeights:
    """What an export may store as int8: a backbone's table, its matrices, and any `others`."""

    def __init__(self, backbone: XLNetBackbone, *others: Matrix) -> None:
        self._embeddings = backbone.embeddings
        self._matrices = {
            matrix.scope.path.removeprefix(f"{BACKBONE_SCOPE}/"): matrix
            for matrix in (*large_matrices(backbone), *others)
        }

    def sizes(self) -> dict[str, int]:
        """Returns the number of weights in each."""
        kernels = {name: matrix.kernel for name, matrix in self._matrices.items()}
        return {
            n: math.prod(w.shape) for n, w in {TABLE: self._embeddings.table, **kernels}.items()
        }

    @contextlib.contextmanager
    def left_to(self, lookup: MatrixOp, product: MatrixOp) -> Iterator[None]:
        """In this block, the layers call these two in place of their own ops."""

        def multiply(name: str, kernel: np.ndarray, x: tf.Tensor, transposed: bool) -> tf.Tensor:
            return product(name, kernel if transposed else kernel.T, x)

        self._embeddings.stand_in = functools.partial(lookup, TABLE, self._embeddings.table.numpy())
        for name, matrix in self._matrices.items():
            kernel = matrix.kernel.numpy().reshape(matrix.kernel.shape[0], -1)
            matrix.stand_in = functools.partial(multiply, name, kernel)
        try:
            yield
        finally:
            for layer in (self._embeddings, *self._matrices.values()):
                layer.stand_in = None


class Graph(abc.ABC, Generic[Replacement]):
    """Traces a model once, and then writes it in one format, at any precision.

    Args:
        axes: Those of each input, B among them.
        batch: Every input, each as wide as it can be along any axis but T.
        max_length: The most tokens in a row.
    """

    most_kept_keys = 0
    """Rows of up to so many tokens find their positions' keys in the file."""

    def __init__(self, axes: Axes, batch: Batch, max_length: int) -> None:
        self.axes, self.batch, self.max_length = axes, batch, max_length
        self._replacements: dict[str, Replacement] = {}
        """What takes each placeholder's place, by its `token`."""
        self.is_tracing = False

    def trace(self, weights: LargeWeights, step: Step, inputs: Mapping[str, Input]) -> None:
        """Converts a function of batches, which reads `weights`. `inputs` are a calibration's."""

        def product(name: str, matrix: np.ndarray, x: tf.Tensor) -> tf.Tensor:
            given = inputs.get(name, Input())
            if given.factors is not None:
                matrix, x = matrix * given.factors, x * (1 / given.factors)
            return self.product(name, matrix, x, given)

        self.is_tracing = True
        with weights.left_to(self.lookup, product):
            self.convert(step)
        self.is_tracing = False

    def fuse(self, function: Fusible, *inputs: tf.Tensor, **given: object) -> tf.Tensor:
        """A `Fuse`, by which a format may put its own op in place of a `Fusible` that it traces."""
        return function(*inputs, **given)

    def placeholder(
        self, own: Replacement, inputs: Sequence[tf.Tensor], *sizes: int | None
    ) -> tf.Tensor:
        """Returns float32 [S, *sizes], for inputs of which the first is [S, ...]."""
        self._replacements[token := f"xlnet_{len(self._replacements)}"] = own
        [output] = getattr(tf.raw_ops, PLACEHOLDER)(input=inputs, token=token, Tout=[tf.float32])
        return self.with_shape(output, [inputs[0].shape[0], *sizes])

    def with_shape(self, x: tf.Tensor, shape: Sequence[int | None]) -> tf.Tensor:
        """Tells the converter a placeholder's shape."""
        return tf.reshape(x, [size or -1 for size in shape])

    def replacement(self, token: str) -> Replacement:
        if token not in self._replacements:  # A head's own call of Python.
            raise unsupported(PLACEHOLDER)
        return self._replacements[token]

    def input_specs(self, size_of: Callable[[str, int], int | None]) -> Mapping[str, tf.TensorSpec]:
        """`size_of` gives an axis's size, or None to leave it open, by its letter and its width."""
        return {
            name: tf.TensorSpec(list(map(size_of, self.axes[name], x.shape)), x.dtype, name)
            for name, x in self.batch.items()
        }

    @abc.abstractmethod
    def lookup(self, name: str, table: np.ndarray, ids: tf.Tensor) -> tf.Tensor:
        """Returns the rows `ids` [S] of `table` [V, D]."""

    @abc.abstractmethod
    def product(self, name: str, matrix: np.ndarray, x: tf.Tensor, given: Input) -> tf.Tensor:
        """Returns [S, outputs], for `matrix` [outputs, inputs] and `x` [S, inputs]."""

    @abc.abstractmethod
    def convert(self, step: Step) -> None:
        """Runs the format's converter, and keeps its result."""

    @abc.abstractmethod
    def serialized(self, precision: Precision) -> bytes:
        """Returns the file of what was traced."""


def unsupported(op: str) -> XLNetError:
    return XLNetError(
        f"The model has the op {op}, which this format lacks. Write its head with other ops, or "
        f"export it with {flag('format', 'saved_model')}."
    )
