"""Ragged tensors [B, None] in few ops.

TensorFlow's own forms of these take up to a hundred each, mostly to validate what is valid by
construction. A server pays for them when it loads each signature, and in every request.
"""

import tensorflow as tf


def row_ids(row_splits: tf.Tensor) -> tf.Tensor:
    """Returns the row of each value, like `value_rowids`."""
    places = tf.range(row_splits[-1])
    return tf.searchsorted(row_splits, places, side="right", out_type=row_splits.dtype) - 1


def joined(*runs: tf.RaggedTensor) -> tf.RaggedTensor:
    """Returns each row of the first run, followed by that of the second, and so on."""
    splits = tf.stack([run.row_splits for run in runs], axis=1)  # [B + 1, runs]
    in_all = splits + tf.cumsum(splits[-1], exclusive=True)
    places = tf.ragged.range(tf.reshape(in_all[:-1], [-1]), tf.reshape(in_all[1:], [-1]))
    values = tf.gather(tf.concat([run.values for run in runs], 0), places.values)
    return tf.RaggedTensor.from_row_splits(values, tf.reduce_sum(splits, 1), validate=False)


def merged(rows: tf.RaggedTensor, parts: tf.RaggedTensor) -> tf.RaggedTensor:
    """Returns `rows` with each of its n values replaced by a row of `parts` [n, None]."""
    splits = tf.gather(parts.row_splits, rows.row_splits)
    return tf.RaggedTensor.from_row_splits(parts.values, splits, validate=False)


def repeated(value: int, counts: tf.Tensor) -> tf.RaggedTensor:
    """Returns int32 rows that hold `value` as often as `counts` [B] says."""
    splits = tf.pad(tf.cumsum(tf.cast(counts, tf.int64)), [[1, 0]])
    return tf.RaggedTensor.from_row_splits(tf.fill(splits[-1:], value), splits, validate=False)
