"""Dropout without state: a mask follows from a seed, [2] integers, and None turns dropout off.

So replicas can differ, a recomputed layer draws the same mask again, and a resumed run needs no
random state but its step. The mask is a hash of the seed and the place. On a CPU, XLA's own random
numbers cost more than all of a layer's matrix products.

A site's name is hashed too: after a rename, a stopped run would resume with other masks.
"""

import math

import numpy as np
from keras import ops

from xlnet_tf.model.base import Size, Tensor, name_hash

_MULTIPLIERS = np.array([0x7FEB352D, 0x846CA68B], np.uint32)
_SHIFT = np.uint32(16)


def scrambled(seed: Tensor) -> Tensor:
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
    shape = ops.shape(x)
    keys: Tensor = fork(seed, site)  # Indexed, since a GPU cannot unstack uint32.
    rows = _hashed(_count(math.prod(shape[:-1])) + keys[0])
    columns = _hashed(_count(shape[-1]) + keys[1])
    draws = _hashed(ops.expand_dims(rows, 1) + columns)  # Uniform below 2^32.
    kept = ops.reshape(draws >= np.uint32(rate * 2**32), shape)
    return x * (ops.cast(kept, x.dtype) * (1 / (1 - rate)))


def _count(size: Size) -> Tensor:
    return ops.cast(ops.arange(size, dtype="int32"), "uint32")


def _hashed(numbers: Tensor) -> Tensor:
    for multiplier in _MULTIPLIERS:
        numbers = ops.bitwise_xor(numbers, ops.right_shift(numbers, _SHIFT)) * multiplier
    return numbers
