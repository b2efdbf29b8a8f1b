"""Dropout without state: a mask follows from a seed, [2] integers, and None turns dropout off.

So replicas can differ, a recomputed layer draws the same mask again, and a resumed run needs no
random state but its step. The mask is a hash of the seed and the place. On a CPU, XLA's own random
numbers cost more than all of a layer's matrix products.
"""

import math

import numpy as np
from keras import ops

from xlnet_tf.layers.base import Tensor, name_hash

_MULTIPLIERS = np.array([0x7FEB352D, 0x846CA68B], np.uint32)
_SHIFT = np.uint32(16)


def stirred(seed: Tensor) -> Tensor:
    """Makes seeds that are alike, such as a counter's, differ in all their bits."""
    seed = ops.cast(seed, "uint32")
    return _hashed(seed + _hashed(seed[::-1] + _MULTIPLIERS))


def fork(seed: Tensor | None, site: str) -> Tensor | None:
    """Returns an independent seed for the part of a model that `site` names."""
    if seed is None:
        return None
    offsets = np.array([name_hash(site), name_hash(site[::-1] + ".")], np.uint32)
    return ops.cast(seed, "uint32") + offsets


def dropout(x: Tensor, rate: float, seed: Tensor | None, site: str) -> Tensor:
    if seed is None or not rate:
        return x
    *leading, width = shape = ops.shape(x)
    rows, columns = (
        _hashed(ops.cast(ops.arange(count, dtype="int32"), "uint32") + key)
        for count, key in zip(
            (math.prod(leading), width), ops.unstack(fork(seed, site)), strict=True
        )
    )
    draws = _hashed(ops.expand_dims(rows, 1) + columns)  # Uniform below 2^32.
    kept = ops.reshape(draws >= np.uint32(rate * 2**32), shape)
    return x * (ops.cast(kept, x.dtype) * (1 / (1 - rate)))


def _hashed(numbers: Tensor) -> Tensor:
    for multiplier in _MULTIPLIERS:
        numbers = ops.bitwise_xor(numbers, ops.right_shift(numbers, _SHIFT)) * multiplier
    return numbers
