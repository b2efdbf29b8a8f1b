"""Layers whose weights bear the names that they have in a checkpoint."""

import dataclasses
import zlib
from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from xlnet_tf.model.options import WeightOptions

Tensor = Any
"""A tensor of whichever backend Keras runs on."""
Size = int | Tensor
"""The length of an axis: a scalar tensor where a graph does not know it."""
Fusible = Callable[..., Tensor]
"""A pure function between two large matrix products, which a device may run in one pass."""
Fuse = Callable[..., Tensor]
"""Runs a `Fusible` as `function(*inputs, **given)`. Gradients flow to the `inputs` alone."""


def op_by_op(function: Fusible, *inputs: object, **given: object) -> Tensor:
    """The default `Fuse`, and all that is needed where a whole step is compiled."""
    return function(*inputs, **given)


@dataclasses.dataclass(frozen=True)
class Scope:
    """A place among a checkpoint's names, such as `root / "model/transformer"`."""

    options: WeightOptions
    dtype: str = "float32"
    """The name of a Keras dtype policy."""
    fuse: Fuse = op_by_op
    stored: Callable[[str, tuple[int, ...]], Tensor | None] | None = None
    """Gives a weight's first value by its name and shape, if it is not to be drawn."""
    path: str = ""

    def __truediv__(self, name: str) -> "Scope":
        return dataclasses.replace(self, path=f"{self.path}/{name}".lstrip("/"))

    @property
    def keras_name(self) -> str:
        return self.path.replace("/", ".")  # Keras allows no slash in a name.

    @property
    def seed(self) -> int:
        """Depends only on the options' seed and this name, so all replicas draw the same values."""
        return self.options.seed ^ name_hash(self.path)

    def first_value(self, shape: tuple[int, ...], dtype: str) -> Tensor:
        value = self.stored(self.path, tuple(shape)) if self.stored else None
        return self._initializer()(shape, dtype=dtype) if value is None else value

    def _initializer(self) -> keras.Initializer:
        options, seed = self.options, self.seed
        if options.init == "uniform":
            return keras.initializers.RandomUniform(-options.init_range, options.init_range, seed)
        return keras.initializers.RandomNormal(0.0, options.init_std, seed)


def name_hash(name: str) -> int:
    """Returns a number that fits an int32 and is the same in every process."""
    return zlib.crc32(name.encode()) >> 1


class ScopedLayer(keras.layers.Layer):
    """Makes its weights at once, in float32, and casts them itself where it uses them.

    A `.keras` file finds layers by their attribute and class names, so those must not change.
    """

    def __init__(self, scope: Scope) -> None:
        super().__init__(name=scope.keras_name, dtype=scope.dtype, autocast=False)
        self.scope = scope
        self.built = True

    def weight(
        self, name: str, shape: tuple[int, ...], initializer: str | keras.Initializer = ""
    ) -> keras.Variable:
        scope = self.scope / name
        return self.add_weight(
            name=scope.keras_name,
            shape=shape,
            initializer=initializer or scope.first_value,
            autocast=False,
        )

    def cast(self, value: Tensor) -> Tensor:
        return ops.cast(value, self.compute_dtype)
