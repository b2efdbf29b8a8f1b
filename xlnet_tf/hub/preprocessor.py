"""From raw strings to the classifier's inputs."""

from typing import Any

import keras
import keras_nlp
import tensorflow as tf

from xlnet_tf.config.task import TaskSettings
from xlnet_tf.errors import XLNetError
from xlnet_tf.hub.backbone import XLNetBackbone
from xlnet_tf.hub.tokenizer import XLNetTokenizer
from xlnet_tf.text import packing


@keras.saving.register_keras_serializable("xlnet_tf.hub")
class XLNetTextClassifierPreprocessor(keras_nlp.models.TextClassifierPreprocessor):
    """Packs texts, or a tuple of first and second texts, as `A <sep> B <sep> <cls>`.

    Args:
        tokenizer: An `xlnet_tf.hub.XLNetTokenizer`.
        sequence_length: Rows are cut, the longer text first, and padded to this length.
    """

    backbone_cls = XLNetBackbone
    tokenizer_cls = XLNetTokenizer

    def __init__(
        self,
        tokenizer: XLNetTokenizer,
        sequence_length: int = TaskSettings.max_seq_length,
        **kwargs: Any,
    ) -> None:
        TaskSettings.check_values({"max_seq_length": sequence_length})
        super().__init__(tokenizer, sequence_length, **kwargs)
        if self.truncate != "round_robin":
            raise XLNetError(f"XLNet truncates by round_robin only, not by {self.truncate}.")

    def build(self, input_shape: Any) -> None:
        """keras-nlp's packer, which the base class makes here, would put `<cls>` first."""

    def call(self, x: Any, y: Any = None, sample_weight: Any = None) -> Any:
        texts = x if isinstance(x, tuple) else (x,)
        if len(texts) > 2:
            raise XLNetError(f"A row holds one text or two, not {len(texts)}.")
        with tf.device("CPU:0"):
            inputs = self._pack([self.tokenizer.encode(text) for text in texts])
        if tf.convert_to_tensor(texts[0]).shape.rank == 0:
            inputs = {name: rows[0] for name, rows in inputs.items()}
        return keras.utils.pack_x_y_sample_weight(inputs, y, sample_weight)

    def _pack(self, texts: list[tf.RaggedTensor]) -> dict[str, tf.Tensor]:
        lengths = [ids.row_lengths() for ids in texts]
        kept = packing.kept_lengths(lengths, self.sequence_length, tf.minimum, tf.maximum)
        cut = [
            tf.ragged.boolean_mask(ids, tf.ragged.range(length) < limit[:, None])
            for ids, length, limit in zip(texts, lengths, kept, strict=True)
        ]
        runs = packing.layout(cut, lambda special_id: tf.fill([texts[0].nrows(), 1], special_id))
        token_ids = tf.concat([run for run, _ in runs], 1)
        inputs = {
            "token_ids": token_ids,
            "segment_ids": tf.concat([tf.zeros_like(run) + segment for run, segment in runs], 1),
            "padding_mask": tf.ones_like(token_ids, tf.bool),
        }
        shape = [None, self.sequence_length]
        return {name: rows.to_tensor(shape=shape) for name, rows in inputs.items()}
