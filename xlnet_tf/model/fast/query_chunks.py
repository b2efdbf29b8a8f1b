"""Attention over long rows, a chunk of queries at a time, so that memory grows with the length.

A graph that serves all lengths decides as it runs. One trace of that serves every block.
"""

import functools

import tensorflow as tf
from keras import ops

from xlnet_tf.model.base import Fuse, Fusible, Size, Tensor
from xlnet_tf.model.fast.fusion import recomputed_gradients, with_own_gradient
from xlnet_tf.model.fast.positions import shift_in_order
from xlnet_tf.model.transformer import AttentionMask, Keys, attend

MOST_AT_ONCE = 512
"""Rows of up to so many tokens are not split."""
_CHUNK = 128


def in_query_chunks(fuse: Fuse, function: Fusible, *inputs: Tensor, **given: Tensor) -> tf.Tensor:
    """Does as `fuse` does, but splits the content stream's queries when there is no dropout."""
    if function is not attend or given["seed"] is not None:
        return fuse(function, *inputs, **given)
    (q, keys), mask = inputs, given["mask"]
    is_short = q.shape[2] is not None and q.shape[2] <= MOST_AT_ONCE
    if is_short or mask.shift is not shift_in_order:
        return _at_once(fuse, q, keys, mask)
    # A gradient, which prediction seldom needs, is that of all the queries at once.
    at_once = functools.partial(_at_once, fuse)
    return with_own_gradient(
        lambda inputs: (_by_length(fuse, *inputs, mask),),
        lambda inputs, upstream: recomputed_gradients(at_once, inputs, {"mask": mask}, upstream),
        inputs,
    )


def _at_once(fuse: Fuse, q: Tensor, keys: Keys, mask: AttentionMask) -> tf.Tensor:
    return fuse(attend, q, keys, mask=mask, rate=0.0, seed=None)


@tf.function(autograph=False)
def _by_length(fuse: Fuse, q: Tensor, keys: Keys, mask: AttentionMask) -> tf.Tensor:
    heads = tf.cond(
        tf.shape(q)[2] <= MOST_AT_ONCE,
        lambda: _at_once(fuse, q, keys, mask),
        lambda: _in_chunks(fuse, q, keys, mask),
    )
    return tf.ensure_shape(heads, q.shape)


def _in_chunks(fuse: Fuse, q: Tensor, keys: Keys, mask: AttentionMask) -> tf.Tensor:
    """The last chunk overlaps the one before it, so that all have one shape to compile."""
    n_head, batch, length, d_head = tf.unstack(tf.shape(q), 4)
    count = (length + _CHUNK - 1) // _CHUNK

    def advance(index: tf.Tensor, chunks: tf.TensorArray) -> tuple:
        start = tf.minimum(index * _CHUNK, length - _CHUNK)
        return index + 1, chunks.write(index, _at_once(fuse, *_chunk(start, q, keys, mask)))

    first = (0, tf.TensorArray(q.dtype, count))
    _, chunks = tf.while_loop(lambda index, _: index < count, advance, first, parallel_iterations=1)
    by_chunk = tf.transpose(chunks.stack(), (1, 2, 0, 3, 4))  # [N, B, count, _CHUNK, H]
    heads = tf.reshape(by_chunk, (n_head, batch, count * _CHUNK, d_head))
    return tf.concat([heads[:, :, : length - _CHUNK], heads[:, :, -_CHUNK:]], 2)


def _chunk(
    start: Size, q: Tensor, keys: Keys, mask: AttentionMask
) -> tuple[Tensor, Keys, AttentionMask]:
    """Cuts all three down to the queries from `start` on, which span K + `_CHUNK` distances."""
    length, num_keys = ops.shape(q)[2], ops.shape(keys.content)[2]
    position = _rows(keys.position, length - _CHUNK - start, num_keys + _CHUNK)
    if mask.penalty is not None and mask.penalty.shape[1] != 1:
        mask = mask._replace(penalty=_rows(mask.penalty, start, _CHUNK))
    if mask.segments is not None:
        mask = mask._replace(segments=(_rows(mask.segments[0], start, _CHUNK), mask.segments[1]))
    return _rows(q, start, _CHUNK), keys._replace(position=position), mask


def _rows(x: Tensor, start: Size, size: Size) -> Tensor:
    """[..., rows, columns] to [..., size, columns]."""
    *leading, _, columns = ops.shape(x)
    return ops.slice(x, [*[0] * len(leading), start, 0], [*leading, size, columns])
