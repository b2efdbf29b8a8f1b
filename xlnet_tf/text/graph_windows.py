"""`windows.cut_windows` and `windows.best_windows` for a batch, in TensorFlow ops."""

import tensorflow as tf

from xlnet_tf.text.graph_packing import cut, lengths_of, row_ids
from xlnet_tf.text.windows import context_score, window_count, window_step


class Windows:
    """The W windows of a batch of texts, in order. Each text has from one to `most`.

    Args:
        ids: [B, None].
        room: The most tokens in a window: a number, or [B].
        stride: How far apart windows start.
        most: A text that needs more windows is refused.
    """

    def __init__(self, ids: tf.RaggedTensor, room: tf.Tensor | int, stride: int, most: int):
        num_tokens = lengths_of(ids)
        self._room = room + tf.zeros_like(num_tokens)
        self._step = window_step(self._room, stride, tf.minimum)
        counts = window_count(num_tokens, self._room, self._step, tf.maximum)  # [B]
        rule = (
            f"a text may fill at most {most} windows. For more, export the model with a larger "
            "max_windows"
        )
        fits = tf.raw_ops.Assert(condition=tf.reduce_all(counts <= most), data=[rule])
        with tf.control_dependencies([fits]):
            self._numbers = tf.ragged.range(tf.identity(counts), row_splits_dtype=tf.int32)
        self.rows = row_ids(self._numbers.row_splits)
        """[W]: the text of each window."""
        self.starts = self._numbers.values * tf.gather(self._step, self.rows)  # [W]
        left = tf.gather(num_tokens, self.rows) - self.starts
        self.lengths = tf.minimum(left, tf.gather(self._room, self.rows))  # [W]
        self.ids = cut(ids, self.starts, self.lengths, self.rows)  # [W, None]

    def best_for(self, tokens: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        """Returns the best of the W windows for each of `tokens` [n], in the texts `rows` [n]."""
        room, step = (tf.gather(value, rows) for value in (self._room, self._step))
        first, stop = (tf.gather(self._numbers.row_splits, rows + i) for i in (0, 1))
        earliest = first + tf.maximum((tokens - room) // step + 1, 0)
        overlapping = tf.minimum((self._room - 1) // self._step + 1, self._numbers.row_lengths())
        rivals = earliest[:, None] + tf.range(tf.maximum(tf.reduce_max(overlapping), 1))
        rivals = tf.minimum(rivals, stop[:, None] - 1)
        starts, lengths = tf.gather(self.starts, rivals), tf.gather(self.lengths, rivals)
        scores = context_score(tokens[:, None], starts, lengths, tf.minimum)
        scores = tf.where(starts <= tokens[:, None], scores, 0)
        return tf.gather(rivals, first_greatest(scores), batch_dims=1)

    def by_text(self, values: tf.Tensor, fill: float) -> tf.Tensor:
        """[W, ...] to [B, most windows of any text, ...]."""
        return self._numbers.with_values(values).to_tensor(fill)


def first_greatest(values: tf.Tensor) -> tf.Tensor:
    """Like `argmax` of the last axis, which makes no promise for ties."""
    return tf.math.top_k(values).indices[..., 0]
