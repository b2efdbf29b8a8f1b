"""The content stream's attention, written for ONNX so that its scores are read few times."""

import tensorflow as tf

from xlnet_tf.model.fast.positions import shift_in_order
from xlnet_tf.model.transformer import AttentionMask, Keys

DOMAIN = "xlnet"

_AT_ONCE = """
AtOnce (content_queries, content_keys, position_queries, position_keys, values, scale) => (heads) {
    zero = Constant <value_ints = [0]> ()
    one = Constant <value_ints = [1]> ()
    last = Constant <value_ints = [-1]> ()
    rows = Constant <value_ints = [2]> ()
    columns = Constant <value_ints = [3]> ()
    same_leading = Constant <value_ints = [0, 0]> ()
    flat_shape = Constant <value_ints = [0, 0, -1]> ()

    # A runtime transposes and scales within the product.
    key_columns = Transpose <perm = [0, 1, 3, 2]> (content_keys)
    content_product = MatMul (content_queries, key_columns)
    content = Mul (content_product, scale)
    distance_columns = Transpose <perm = [0, 1, 3, 2]> (position_keys)
    position_product = MatMul (position_queries, distance_columns)
    by_distance = Mul (position_product, scale)

    # As `shift_in_order` does.
    size = Shape <start = 2, end = 3> (content_queries)
    num_keys = Shape <start = 2, end = 3> (values)
    flat = Reshape (by_distance, flat_shape)
    skipped = Sub (size, one)
    cut = Slice (flat, skipped, last, rows)
    shifted_shape = Concat <axis = 0> (same_leading, size, last)
    shifted = Reshape (cut, shifted_shape)
    position = Slice (shifted, zero, num_keys, columns)

    scores = Add (content, position)
    weights = Softmax (scores)
    heads = MatMul (weights, values)
}
"""
_IN_CHUNKS = """
InChunks (content_queries, content_keys, position_queries, position_keys, values, scale, most)
=> (heads) {
    zero = Constant <value_ints = [0]> ()
    one = Constant <value_ints = [1]> ()
    rows = Constant <value_ints = [2]> ()

    length = Shape <start = 2, end = 3> (content_queries)
    num_distances = Shape <start = 2, end = 3> (position_keys)
    last_query = Sub (length, one)
    last_chunk = Div (last_query, most)
    counts = Add (last_chunk, one)
    count = Squeeze (counts)
    always = Constant <value = bool {1}> ()
    none_yet = Slice (values, zero, zero, rows)

    heads = Loop (count, always, none_yet) <body = chunk (
        int64 index, bool goes_on, float[?, ?, ?, ?] earlier
    ) => (bool still_goes_on, float[?, ?, ?, ?] so_far) {
        still_goes_on = Identity (goes_on)
        start = Mul (index, most)
        full_end = Add (start, most)
        end = Min (full_end, length)
        for_content = Slice (content_queries, start, end, rows)
        for_position = Slice (position_queries, start, end, rows)

        # These C queries span only K + C distances.
        first_distance = Sub (length, end)
        end_distance = Sub (num_distances, start)
        window = Slice (position_keys, first_distance, end_distance, rows)
        attended = xlnet.AtOnce (for_content, content_keys, for_position, window, values, scale)
        so_far = Concat <axis = 2> (earlier, attended)
    }>
}
"""
_ATTEND = """
Attend (content_queries, content_keys, position_queries, position_keys, values, scale) => (heads) {
    most = Constant <value_ints = [128]> ()
    length = Shape <start = 2, end = 3> (content_queries)
    is_long = Greater (length, most)
    heads = If (is_long) <then_branch = long () => (float[?, ?, ?, ?] in_chunks) {
        in_chunks = xlnet.InChunks (
            content_queries, content_keys, position_queries, position_keys, values, scale, most
        )
    }, else_branch = short () => (float[?, ?, ?, ?] at_once) {
        at_once = xlnet.AtOnce (
            content_queries, content_keys, position_queries, position_keys, values, scale
        )
    }>
}
"""
FUNCTIONS = _AT_ONCE, _IN_CHUNKS, _ATTEND
"""`Attend` takes `operands`, and returns [N, B, T, H]. A chunk's scores stay in the caches."""


def fits(keys: Keys, mask: AttentionMask) -> bool:
    """Whether the queries are all the tokens, and only padding is hidden."""
    hides_padding = mask.penalty is not None and mask.penalty.shape[1] == 1
    is_plain = mask.has_keys is None and len(keys.position.shape) == 3
    return mask.shift is shift_in_order and hides_padding and is_plain


def operands(q: tf.Tensor, keys: Keys, mask: AttentionMask) -> list[tf.Tensor]:
    """Returns the inputs of `Attend`: five [N, B or 1, rows, columns], and the scores' scale.

    The penalty and the segment term become further columns of the content term's product.
    """
    biases, (n_head, d_head) = keys.biases, keys.biases.content.shape

    def for_heads(x: tf.Tensor) -> tf.Tensor:  # The same in every layer, so a graph has it once.
        return tf.tile(x[None], (n_head, 1, 1, 1))

    def by_head(vectors: tf.Tensor) -> tf.Tensor:
        return tf.reshape(vectors, (n_head, 1, 1, d_head))

    penalty = tf.transpose(mask.penalty, (0, 2, 1))  # [B, K, 1]
    ones = for_heads(tf.ones_like(penalty))  # Without memory, K is T.
    of_queries, of_keys = [q + by_head(biases.content), ones], [keys.content, for_heads(penalty)]
    if mask.segments is not None:
        own, of_others = mask.segments[0], tf.transpose(mask.segments[1], (0, 2, 1))
        # Every id in use, [S]. OpenVINO's op for the distinct ones loses some.
        segments = tf.range(tf.reduce_min(of_others), tf.reduce_max(of_others) + 1)
        same, other = tf.unstack(biases.segment_keys)
        difference = by_head(other - same)
        of_bias = tf.reduce_sum(by_head(biases.segment) * difference, 3, keepdims=True)
        segment = tf.matmul(q, tf.transpose(difference, (0, 1, 3, 2))) + of_bias  # [N, B, T, 1]
        of_queries.append(segment * tf.cast(tf.not_equal(own, segments), tf.float32))
        of_keys.append(for_heads(tf.cast(tf.equal(of_others, segments), tf.float32)))
    content = tf.concat(of_queries, 3), tf.concat(of_keys, 3)
    position = q + by_head(biases.position), tf.expand_dims(keys.position, 1)
    return [*content, *position, keys.values, tf.constant(d_head**-0.5)]
