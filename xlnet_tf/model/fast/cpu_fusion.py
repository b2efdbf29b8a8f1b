"""Fusion on a CPU, where a list's length depends on the data and XLA's own products are slow."""

from collections.abc import Mapping

import tensorflow as tf

from xlnet_tf.model.base import Fusible, Tensor
from xlnet_tf.model.fast.cpu_attention import attend_and_keep_weights
from xlnet_tf.model.fast.fusion import fused
from xlnet_tf.model.transformer import attend

_LIST_LENGTHS = [size << shift for size in (32, 48) for shift in range(20)]
"""32, 48, 64, 96, ...: padding to the next adds less than a half to a long list."""


def fused_on_a_cpu(function: Fusible, *inputs: Tensor, **given: Tensor) -> tf.Tensor:
    """A `Fuse`, whose results are those of `fused`."""
    if function is not attend:
        return _at_few_lengths(function, inputs, given)
    return attend_and_keep_weights(*inputs, **given)


def _at_few_lengths(function: Fusible, inputs: tuple, given: Mapping[str, Tensor]) -> tf.Tensor:
    """Each entry of a list [S, D] is treated by itself, so zeros can be added and cut off again."""
    length, width = tf.shape(inputs[0])[0], inputs[0].shape[1]
    longer = tf.reduce_min(tf.where(length <= _LIST_LENGTHS, _LIST_LENGTHS, tf.int32.max))
    padding = [(0, longer - length), (0, 0)]
    padded = [x if x is None or len(x.shape) != 2 else tf.pad(x, padding) for x in inputs]
    return tf.slice(fused(function, *padded, **given), (0, 0), (length, width))
