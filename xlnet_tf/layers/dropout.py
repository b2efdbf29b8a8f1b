"""Dropout without state: a mask follows from a seed, [2] integers, and None turns dropout off.

So replicas can differ, a recomputed layer draws the same mask again, and a resumed run needs no
random state but its step.
"""

import keras
from keras import ops

from xlnet_tf.layers.base import Tensor, name_hash


def fork(seed: Tensor | None, site: str) -> Tensor | None:
    """Returns an independent seed for the part of a model that `site` names."""
    if seed is None:
        return None
    return ops.bitwise_xor(seed, ops.convert_to_tensor([name_hash(site), 0], seed.dtype))


def dropout(x: Tensor, rate: float, seed: Tensor | None, site: str) -> Tensor:
    if seed is None or not rate:
        return x
    return keras.random.dropout(x, rate, seed=_GivenSeed(fork(seed, site)))


class _GivenSeed(keras.random.SeedGenerator):
    """Keras takes a seed that is a tensor only from a generator."""

    def __init__(self, seed: Tensor) -> None:
        self._seed = seed  # Not the base's constructor, which would make a variable.

    def next(self, ordered: bool = True) -> Tensor:
        return self._seed
