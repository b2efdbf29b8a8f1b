"""Compiles a layer's kernels with XLA, and leaves its matrix products to the device's library.

One compiled kernel serves every layer, so a new shape costs a fraction of a whole step's compile
time. Its gradient recomputes it, so it keeps nothing but its inputs for the backward pass.
"""

from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

_LIST_LENGTHS = [size << shift for size in (32, 48) for shift in range(20)]


def fused(kernel: Callable, *inputs: Any, **given: Any) -> tf.Tensor:
    """A `layers.fusion.Fuse`. `inputs` are tensors, or nests of tensors and None."""
    flat = tf.nest.flatten(inputs)

    @tf.custom_gradient
    def run(*tensors: tf.Tensor) -> tuple:
        # Hidden from the tape, which would have the kernel return all its intermediate values.
        unwatched = map(tf.stop_gradient, tensors)
        nested = tf.nest.pack_sequence_as(
            inputs, [x if x is None else next(unwatched) for x in flat]
        )
        return _forward(kernel, nested, given), lambda dy: _backward(kernel, nested, given, dy)

    return run(*(tf.convert_to_tensor(x) for x in flat if x is not None))


def fused_at_few_lengths(kernel: Callable, *inputs: Any, **given: Any) -> tf.Tensor:
    """`fused`, for lists [S, ...] whose length depends on the data.

    A kernel treats each entry of a list by itself, so zeros can be added and then cut off again.
    """
    if inputs[0].shape.rank != 2:
        return fused(kernel, *inputs, **given)
    length, width = tf.shape(inputs[0])[0], inputs[0].shape[1]
    longer = tf.reduce_min(tf.where(length <= _LIST_LENGTHS, _LIST_LENGTHS, tf.int32.max))
    padding = [(0, longer - length), (0, 0)]
    padded = [x if x is None or len(x.shape) != 2 else tf.pad(x, padding) for x in inputs]
    return tf.slice(fused(kernel, *padded, **given), (0, 0), (length, width))


@tf.function(jit_compile=True, autograph=False)
def _forward(kernel: Callable, inputs: tuple, given: Mapping[str, Any]) -> tf.Tensor:
    return kernel(*inputs, **given)


def _backward(kernel: Callable, inputs: tuple, given: Mapping[str, Any], upstream: Any) -> list:
    return _gradients(kernel, inputs, given, tf.convert_to_tensor(upstream))


@tf.function(jit_compile=True, autograph=False)
def _gradients(kernel: Callable, inputs: tuple, given: Mapping[str, Any], upstream: Any) -> list:
    tensors = [x for x in tf.nest.flatten(inputs) if x is not None]
    with tf.GradientTape() as tape:
        tape.watch(tensors)
        output = kernel(*inputs, **given)
    return tape.gradient(output, tensors, upstream)
