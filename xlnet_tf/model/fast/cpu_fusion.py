"""Fusion on a CPU, where a list's length depends on the data and XLA's own products are slow."""

from collections.abc import Mapping

import tensorflow as tf

from xlnet_tf.model.base import Fusible, Tensor
from xlnet_tf.model.fast.fusion import compiled, fused, tensors_in, with_own_gradient
from xlnet_tf.model.transformer import Keys, Terms, attend, dropped_weights, score_terms

_LIST_LENGTHS = [size << shift for size in (32, 48) for shift in range(20)]
"""32, 48, 64, 96, ...: padding to the next adds less than a half to a long list."""


def fused_on_a_cpu(function: Fusible, *inputs: Tensor, **given: Tensor) -> tf.Tensor:
    """A `Fuse`, whose results are those of `fused`."""
    if function is not attend:
        return _at_few_lengths(function, inputs, given)
    return with_own_gradient(
        lambda inputs: compiled(attend, inputs, given),
        lambda inputs, upstream: _attention_gradients(*inputs, given, upstream),
        inputs,
    )


def _at_few_lengths(function: Fusible, inputs: tuple, given: Mapping[str, Tensor]) -> tf.Tensor:
    """Each entry of a list [S, D] is treated by itself, so zeros can be added and cut off again."""
    length, width = tf.shape(inputs[0])[0], inputs[0].shape[1]
    longer = tf.reduce_min(tf.where(length <= _LIST_LENGTHS, _LIST_LENGTHS, tf.int32.max))
    padding = [(0, longer - length), (0, 0)]
    padded = [x if x is None or len(x.shape) != 2 else tf.pad(x, padding) for x in inputs]
    return tf.slice(fused(function, *padded, **given), (0, 0), (length, width))


@tf.function(autograph=False)
def _attention_gradients(
    q: tf.Tensor, keys: Keys, given: Mapping[str, Tensor], upstream: tf.Tensor
) -> list[tf.Tensor]:
    """Recomputes `attend` with the library's products. XLA's would first transpose the scores."""
    inputs = tensors_in((q, keys))
    # Without the wait, every block's terms would be computed early, and held until their turn.
    with tf.GradientTape() as tape, tf.control_dependencies([upstream]):
        tape.watch(inputs)
        terms = score_terms(q, keys, given["mask"])
    of_weights = tf.matmul(upstream, keys.values, transpose_b=True)  # [N, B, Q, K]
    weights, of_terms = _weights_and_gradients(terms, given, of_weights)
    of_values = tf.matmul(weights, upstream, transpose_a=True)  # [N, B, K, H]
    return tape.gradient([*tensors_in(terms), keys.values], inputs, [*of_terms, of_values])


@tf.function(jit_compile=True, autograph=False)
def _weights_and_gradients(
    terms: Terms, given: Mapping[str, Tensor], upstream: tf.Tensor
) -> tuple[tf.Tensor, list[tf.Tensor]]:
    with tf.GradientTape() as tape:
        tape.watch(tensors_in(terms))
        weights = dropped_weights(terms, **given)
    return weights, tape.gradient(weights, tensors_in(terms), upstream)
