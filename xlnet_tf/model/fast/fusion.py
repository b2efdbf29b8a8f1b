"""Compiles what lies between a block's matrix products with XLA.

The products are left to the device's library. One compiled function serves every block, so a new
shape costs a fraction of a whole step's compile time. Its gradient recomputes it, so it keeps
nothing but its inputs for the backward pass.
"""

from collections.abc import Callable, Mapping

import tensorflow as tf

from xlnet_tf.model.base import Fusible, Tensor

_LIST_LENGTHS = [size << shift for size in (32, 48) for shift in range(20)]
"""32, 48, 64, 96, ...: padding to the next adds less than a half to a long list."""


def fused(function: Fusible, *inputs: Tensor, **given: object) -> tf.Tensor:
    """A `Fuse`. `inputs` are tensors, or nests of tensors and None."""
    return with_own_gradient(
        lambda inputs: _forward(function, inputs, given),
        lambda inputs, upstream: _backward(function, inputs, given, upstream),
        inputs,
    )


def with_own_gradient(
    forward: Callable[[tuple], tf.Tensor],
    backward: Callable[[tuple, tf.Tensor], list[tf.Tensor]],
    inputs: tuple,
) -> tf.Tensor:
    """Returns `forward(inputs)`, whose gradients are `backward(inputs, upstream)`."""
    flat = tf.nest.flatten(inputs)

    @tf.custom_gradient
    def run(*tensors: tf.Tensor) -> tuple:
        # Hidden from the tape, which would have `forward` return all its intermediate values.
        unwatched = map(tf.stop_gradient, tensors)
        nested = tf.nest.pack_sequence_as(
            inputs, [x if x is None else next(unwatched) for x in flat]
        )
        return forward(nested), lambda upstream: backward(nested, tf.convert_to_tensor(upstream))

    return run(*(tf.convert_to_tensor(x) for x in flat if x is not None))


def fused_at_few_lengths(function: Fusible, *inputs: Tensor, **given: object) -> tf.Tensor:
    """`fused`, for lists [S, ...] whose length depends on the data.

    Each entry of a list is treated by itself, so zeros can be added and then cut off again.
    """
    if inputs[0].shape.rank != 2:
        return fused(function, *inputs, **given)
    length, width = tf.shape(inputs[0])[0], inputs[0].shape[1]
    longer = tf.reduce_min(tf.where(length <= _LIST_LENGTHS, _LIST_LENGTHS, tf.int32.max))
    padding = [(0, longer - length), (0, 0)]
    padded = [x if x is None or len(x.shape) != 2 else tf.pad(x, padding) for x in inputs]
    return tf.slice(fused(function, *padded, **given), (0, 0), (length, width))


@tf.function(jit_compile=True, autograph=False)
def _forward(function: Fusible, inputs: tuple, given: Mapping[str, object]) -> tf.Tensor:
    return function(*inputs, **given)


def recomputed_gradients(
    function: Fusible, inputs: tuple, given: Mapping[str, object], upstream: tf.Tensor
) -> list[tf.Tensor]:
    """Runs `function` again, for the gradient of each tensor among the `inputs`."""
    tensors = [x for x in tf.nest.flatten(inputs) if x is not None]
    with tf.GradientTape() as tape:
        tape.watch(tensors)
        output = function(*inputs, **given)
    return tape.gradient(output, tensors, upstream)


_backward = tf.function(recomputed_gradients, jit_compile=True, autograph=False)
