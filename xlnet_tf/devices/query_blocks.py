"""Attention over long rows, a block of queries at a time, so that memory grows with the length.

A graph that serves all lengths decides as it runs. One trace of that serves every layer.
"""

import functools

import tensorflow as tf

from xlnet_tf.devices.fusion import recomputed_gradients, with_own_gradient
from xlnet_tf.model.attention import Biases, Keys, attend, attend_from
from xlnet_tf.model.base import Fuse, Tensor
from xlnet_tf.model.masks import AttentionMask

MOST_AT_ONCE = 512
"""Rows of up to so many tokens are not split."""
_BLOCK = 128


def in_query_blocks(
    fuse: Fuse, q: Tensor, keys: Keys, biases: Biases, mask: AttentionMask
) -> tf.Tensor:
    """Returns what `attend` does, for queries [N, B, T, H] that are the tokens in order."""
    if q.shape[2] is not None and q.shape[2] <= MOST_AT_ONCE:
        return attend(fuse, q, keys, biases, mask)
    # The gradient, which only explanations take, is that of all the queries at once.
    at_once = functools.partial(attend, fuse)
    return with_own_gradient(
        lambda inputs: _by_length(fuse, *inputs, mask),
        lambda inputs, upstream: recomputed_gradients(at_once, inputs, {"mask": mask}, upstream),
        (q, keys, biases),
    )


@tf.function(autograph=False)
def _by_length(fuse: Fuse, q: Tensor, keys: Keys, biases: Biases, mask: AttentionMask) -> tf.Tensor:
    heads = tf.cond(
        tf.shape(q)[2] <= MOST_AT_ONCE,
        lambda: attend(fuse, q, keys, biases, mask),
        lambda: _in_blocks(fuse, q, keys, biases, mask),
    )
    return tf.ensure_shape(heads, q.shape)


def _in_blocks(fuse: Fuse, q: Tensor, keys: Keys, biases: Biases, mask: AttentionMask) -> tf.Tensor:
    """The last block overlaps the one before it, so that all have one shape to compile."""
    n_head, batch, length, d_head = tf.unstack(tf.shape(q), 4)
    count = (length + _BLOCK - 1) // _BLOCK

    def advance(index: tf.Tensor, blocks: tf.TensorArray) -> tuple:
        start = tf.minimum(index * _BLOCK, length - _BLOCK)
        heads = attend_from(start, _BLOCK, fuse, q, keys, biases, mask)
        return index + 1, blocks.write(index, heads)

    first = (0, tf.TensorArray(q.dtype, count))
    _, blocks = tf.while_loop(lambda index, _: index < count, advance, first, parallel_iterations=1)
    by_block = tf.transpose(blocks.stack(), (1, 2, 0, 3, 4))  # [N, B, count, _BLOCK, H]
    heads = tf.reshape(by_block, (n_head, batch, count * _BLOCK, d_head))
    return tf.concat([heads[:, :, : length - _BLOCK], heads[:, :, -_BLOCK:]], 2)
