"""`packing.pack` for a batch in TensorFlow ops, and the ops on ragged rows [B, None] that it needs.

TensorFlow's own forms of those take up to a hundred each, mostly to validate what is valid by
construction. A server pays for them when it loads each signature, and in every request.
"""

from collections.abc import Sequence

import tensorflow as tf

from xlnet_tf.text.packing import kept_lengths, layout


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


def lengths_of(ids: tf.RaggedTensor) -> tf.Tensor:
    return tf.cast(ids.row_lengths(), tf.int32)


def cut(
    ids: tf.RaggedTensor, starts: tf.Tensor, lengths: tf.Tensor, rows: tf.Tensor | None = None
) -> tf.RaggedTensor:
    """Returns a run of `lengths` from `starts` of each row of `ids`, or of each of `rows`."""
    offsets = tf.cast(ids.row_starts(), tf.int32)
    firsts = starts + (offsets if rows is None else tf.gather(offsets, rows))
    places = tf.ragged.range(firsts, firsts + lengths)
    return places.with_values(tf.gather(ids.values, places.values))


def pack(*texts: tf.RaggedTensor) -> dict[str, tf.Tensor]:
    """Returns the backbone's inputs, padded at the end to the longest row, for ids [B, None]."""
    ones = tf.ones_like(texts[0].row_lengths())
    runs = layout(texts, lambda special_id: repeated(special_id, ones))
    ids = joined(*(run for run, _ in runs))
    run_ends = tf.cumsum(tf.stack([lengths_of(run) for run, _ in runs], axis=1), axis=1)
    token_ids = ids.to_tensor()
    places = tf.broadcast_to(tf.range(tf.shape(token_ids)[1]), tf.shape(token_ids))
    run_of_place = tf.searchsorted(run_ends, places, side="right")  # Padding is one more run.
    return {
        "token_ids": token_ids,
        "segment_ids": tf.gather([*(segment for _, segment in runs), 0], run_of_place),
        "padding_mask": run_of_place < len(runs),
    }


def pack_to_fit(
    texts: Sequence[tf.RaggedTensor], max_length: int
) -> tuple[dict[str, tf.Tensor], tf.Tensor]:
    """Packs what `kept_lengths` leaves of the texts. Also returns which rows lost tokens, [B]."""
    lengths = [lengths_of(ids) for ids in texts]
    kept = kept_lengths(lengths, max_length, tf.minimum, tf.maximum)
    batch = pack(*(cut(ids, 0, length) for ids, length in zip(texts, kept, strict=True)))
    return batch, tf.add_n(kept) < tf.add_n(lengths)
