"""Compiles what lies between a block's matrix products with XLA.

The products are left to the device's library. One compiled function serves every block, so a new
shape costs a fraction of a whole step's compile time. Its gradient recomputes it, so it keeps
nothing but its inputs for the backward pass.
"""

from collections.abc import Callable, Mapping

import tensorflow as tf

from xlnet_tf.model.base import Fusible, Tensor


def fused(function: Fusible, *inputs: Tensor, **given: object) -> tf.Tensor:
    """A `Fuse`. `inputs` are tensors, or nests of tensors and None."""
    return with_own_gradient(
        lambda inputs: (_compiled(function, inputs, given),),
        lambda inputs, upstream: _backward(function, inputs, given, upstream),
        inputs,
    )


def with_own_gradient(
    forward: Callable[[tuple], tuple[tf.Tensor, ...]],
    backward: Callable[..., list[tf.Tensor]],
    inputs: tuple,
) -> tf.Tensor:
    """Returns the first result of `forward(inputs)`, and keeps any others for its gradients.

    Those are `backward(inputs, upstream, *kept)`.
    """
    flat = tf.nest.flatten(inputs)

    @tf.custom_gradient
    def run(*tensors: tf.Tensor) -> tuple:
        # Hidden from the tape, which would have `forward` return all its intermediate values.
        unwatched = map(tf.stop_gradient, tensors)
        nested = tf.nest.pack_sequence_as(
            inputs, [x if x is None else next(unwatched) for x in flat]
        )
        output, *kept = forward(nested)
        return output, lambda upstream: backward(nested, tf.convert_to_tensor(upstream), *kept)

    return run(*(tf.convert_to_tensor(x) for x in tensors_in(inputs)))


@tf.function(jit_compile=True, autograph=False)
def _compiled(function: Fusible, inputs: tuple, given: Mapping[str, object]) -> tf.Tensor:
    return function(*inputs, **given)


def tensors_in(nest: object) -> list[tf.Tensor]:
    return [x for x in tf.nest.flatten(nest) if x is not None]


def recomputed_gradients(
    function: Fusible, inputs: tuple, given: Mapping[str, object], upstream: tf.Tensor
) -> list[tf.Tensor]:
    """Runs `function` again, for the gradient of each tensor among the `inputs`."""
    tensors = tensors_in(inputs)
    with tf.GradientTape() as tape:
        tape.watch(tensors)
        output = function(*inputs, **given)
    return tape.gradient(output, tensors, upstream)


_backward = tf.function(recomputed_gradients, jit_compile=True, autograph=False)
