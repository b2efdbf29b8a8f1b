"""`packing.pack` for a batch, in TensorFlow ops."""

from collections.abc import Sequence

import tensorflow as tf

from xlnet_tf.text.graph_ragged import joined, repeated
from xlnet_tf.text.packing import kept_lengths, layout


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
