"""The model's own layers, traced with a hole wherever a large matrix is read.

A format's converter sees all but those matrices, and the format then fills the holes with its own
ops, in float32 or int8. Given the matrices too, tf2onnx takes over 15 GB for Base.
"""

import abc
import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
import tensorflow as tf

from xlnet_tf.checkpoints.weights import BACKBONE_SCOPE
from xlnet_tf.data.rows import Axes
from xlnet_tf.exports.portable.precision import Precision
from xlnet_tf.inference.runner import Step
from xlnet_tf.model.adapting import large_matrices
from xlnet_tf.model.backbone import XLNetBackbone
from xlnet_tf.model.base import Fusible
from xlnet_tf.task import TOKEN_AXES

Filling = TypeVar("Filling")

HOLE = "PyFunc"
"""The op that marks a hole. It takes any inputs, and no converter looks into it or runs it."""
_TABLE = "word_embedding"

_DTYPES = {"token_ids": tf.int32, "segment_ids": tf.int32, "padding_mask": tf.bool}


class Graph(abc.ABC, Generic[Filling]):
    """Writes a model in one format."""

    def __init__(self, precision: Precision) -> None:
        self.precision = precision
        self.fillings: list[Filling] = []
        """What goes into each hole, by the hole's `token`."""

    def attach(self, backbone: XLNetBackbone) -> None:
        """Makes a backbone leave its large matrices to this graph. It can then only be traced."""
        prefix = f"{BACKBONE_SCOPE}/"
        matrices = {m.scope.path.removeprefix(prefix): m for m in large_matrices(backbone)}
        sizes = {name: math.prod(matrix.kernel.shape) for name, matrix in matrices.items()}
        self.precision.check({_TABLE: math.prod(backbone.embeddings.table.shape), **sizes})
        embeddings = backbone.embeddings
        embeddings.stand_in = functools.partial(self.lookup, _TABLE, embeddings.table.numpy())
        for name, matrix in matrices.items():
            kernel = matrix.kernel.numpy().reshape(matrix.kernel.shape[0], -1)
            matrix.stand_in = functools.partial(self._product, name, kernel)

    def fuse(self, function: Fusible, *inputs: Any, **given: Any) -> tf.Tensor:
        """A `Fuse`, by which a format may put its own op in place of a `Fusible`."""
        return function(*inputs, **given)

    def hole(self, filling: Filling, inputs: Sequence[tf.Tensor], width: int) -> tf.Tensor:
        """Returns float32 [S, width], for inputs of which the first is [S, ...]."""
        token = str(len(self.fillings))
        self.fillings.append(filling)
        [output] = getattr(tf.raw_ops, HOLE)(input=inputs, token=token, Tout=[tf.float32])
        return tf.reshape(output, [inputs[0].shape[0] or -1, width])  # Tells converters its shape.

    @abc.abstractmethod
    def lookup(self, name: str, table: np.ndarray, ids: tf.Tensor) -> tf.Tensor:
        """Returns the rows `ids` [S] of `table` [V, D]."""

    @abc.abstractmethod
    def product(self, name: str, matrix: np.ndarray, x: tf.Tensor) -> tf.Tensor:
        """Returns [S, outputs], for `x` [S, inputs] and `matrix` [outputs, inputs]."""

    @abc.abstractmethod
    def serialized(self, step: Step, axes: Axes, max_length: int) -> bytes:
        """Returns the file of a function of batches, which calls the attached backbone."""

    def _product(self, name: str, kernel: np.ndarray, x: tf.Tensor, transposed: bool) -> tf.Tensor:
        return self.product(name, kernel if transposed else kernel.T, x)


def input_specs(axes: Axes, sizes: Mapping[str, int]) -> dict[str, tf.TensorSpec]:
    """Returns the inputs of a task's model. An axis that `sizes` leaves out is open."""
    return {
        name: tf.TensorSpec([sizes.get(axis) for axis in f"B{axes[name]}"], _DTYPES[name], name)
        for name in TOKEN_AXES
    }
