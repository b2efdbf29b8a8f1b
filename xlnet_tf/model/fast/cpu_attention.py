"""Attention on a CPU, where its weights cost less to keep for the gradient than to recompute.

The gradient's products are the library's. XLA's own would first transpose the scores.
"""

import tensorflow as tf

from xlnet_tf.model import transformer
from xlnet_tf.model.fast.fusion import tensors_in, with_own_gradient
from xlnet_tf.model.fast.positions import shift_in_order
from xlnet_tf.model.transformer import AttentionMask, Keys, Terms, score_terms

_Dropout = tuple[float, tf.Tensor | None]
"""Its rate and its seed."""


def attend_and_keep_weights(
    q: tf.Tensor, keys: Keys, mask: AttentionMask, rate: float, seed: tf.Tensor | None
) -> tf.Tensor:
    """Does as `attend` does."""
    dropout = rate, seed
    return with_own_gradient(
        lambda inputs: _heads_and_weights(*inputs, mask, dropout),
        lambda inputs, upstream, weights: _gradients(*inputs, mask, dropout, weights, upstream),
        (q, keys),
    )


@tf.function(jit_compile=True, autograph=False)
def _heads_and_weights(
    q: tf.Tensor, keys: Keys, mask: AttentionMask, dropout: _Dropout
) -> tuple[tf.Tensor, tf.Tensor]:
    weights = transformer.attention_weights(score_terms(q, keys, mask), mask)
    return transformer.weighted_values(weights, keys, *dropout), weights


@tf.function(autograph=False)
def _gradients(
    q: tf.Tensor,
    keys: Keys,
    mask: AttentionMask,
    dropout: _Dropout,
    weights: tf.Tensor,
    upstream: tf.Tensor,
) -> list[tf.Tensor]:
    """Returns one for each tensor in `q` and `keys`."""
    inputs = tensors_in((q, keys))
    # The terms' values are never read, so a graph leaves their products out.
    with tf.GradientTape() as tape, tf.control_dependencies([upstream]):
        tape.watch(inputs)
        terms = score_terms(q, keys, mask)
    of_dropped = tf.matmul(upstream, keys.values, transpose_b=True)  # [N, B, Q, K]
    dropped, of_terms = _through_softmax(q, keys, mask, dropout, weights, of_dropped)
    if mask.shift is shift_in_order:
        of_terms = of_terms._replace(by_distance=_unshifted(of_terms.content))
    of_values = tf.matmul(dropped, upstream, transpose_a=True)  # [N, B, K, H]
    return tape.gradient(
        [*tensors_in(terms), keys.values], inputs, [*tensors_in(of_terms), of_values]
    )


@tf.function(jit_compile=True, autograph=False)
def _through_softmax(
    q: tf.Tensor,
    keys: Keys,
    mask: AttentionMask,
    dropout: _Dropout,
    weights: tf.Tensor,
    of_dropped: tf.Tensor,
) -> tuple[tf.Tensor, Terms]:
    """Returns the weights after dropout, and the terms' gradients."""
    weighted = weights * tf.cast(transformer.drop_weights(of_dropped, *dropout), weights.dtype)
    of_scores = weighted - weights * tf.reduce_sum(weighted, -1, keepdims=True)
    terms = score_terms(q, keys, mask)  # For their shapes alone, since a score is linear in them.
    with tf.GradientTape() as tape:
        tape.watch(tensors_in(terms))
        scores = transformer.attention_scores(terms, mask)
    of_terms = Terms(*tape.gradient(scores, tensors_in(terms), of_scores))
    if mask.shift is shift_in_order:
        of_terms = of_terms._replace(by_distance=None)  # Left to `_unshifted`.
    return transformer.drop_weights(tf.cast(weights, of_dropped.dtype), *dropout), of_terms


def _unshifted(by_key: tf.Tensor) -> tf.Tensor:
    """The gradient of `shift_in_order`: [N, B, T, K] to [N, B, T, K + T]. XLA pads slowly."""
    n_head, batch, length, num_keys = tf.unstack(tf.shape(by_key), 4)
    rows = tf.concat([tf.zeros((n_head, batch, length, length - 1), by_key.dtype), by_key], 3)
    end = tf.zeros((n_head, batch, length), by_key.dtype)
    flat = tf.concat([tf.reshape(rows, (n_head, batch, -1)), end], 2)
    return tf.reshape(flat, (n_head, batch, length, num_keys + length))
