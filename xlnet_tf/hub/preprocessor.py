"""From raw strings to the classifier's inputs."""

from typing import Self

import keras
import keras_nlp
import tensorflow as tf

from xlnet_tf import files
from xlnet_tf.checkpoints.folder import PRETRAINING
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.errors import XLNetError
from xlnet_tf.hub.backbone import XLNetBackbone
from xlnet_tf.hub.tokenizer import Texts, XLNetTokenizer
from xlnet_tf.model.base import Tensor
from xlnet_tf.text import tokenizer as plain
from xlnet_tf.text.graph_packing import pack_to_fit
from xlnet_tf.text.options import PRETRAINED_LENGTH, RowOptions


@keras.saving.register_keras_serializable("xlnet_tf.hub")
class XLNetTextClassifierPreprocessor(keras_nlp.models.TextClassifierPreprocessor):
    """Packs texts, or a tuple of first and second texts, as `A <sep> B <sep> <cls>`.

    >>> preprocessor = XLNetTextClassifierPreprocessor(tokenizer, sequence_length=64)
    >>> inputs = preprocessor(["A fine film.", "A waste."])
    >>> inputs, labels = preprocessor((["A man sings."], ["Someone sings."]), y=[1])

    The inputs are `token_ids`, `segment_ids` and `padding_mask`, each [B, sequence_length], as
    `xlnet_tf.XLNetTokenizer` gives them. Any `y` and `sample_weight` are passed on.

    Args:
        tokenizer: An `xlnet_tf.hub.XLNetTokenizer`.
        sequence_length: Rows are cut, the longer text first, and padded to this length.
    """

    backbone_cls = XLNetBackbone
    tokenizer_cls = XLNetTokenizer

    def __init__(
        self,
        tokenizer: XLNetTokenizer,
        sequence_length: int = RowOptions.max_seq_length,
        **kwargs: object,
    ) -> None:
        if isinstance(tokenizer, plain.XLNetTokenizer):
            raise XLNetError("This needs an xlnet_tf.hub.XLNetTokenizer, which is a Keras layer.")
        RowOptions(max_seq_length=sequence_length)  # Refuses one that is out of range.
        super().__init__(tokenizer, sequence_length, **kwargs)
        if self.truncate != "round_robin":
            raise XLNetError(f"XLNet truncates by round_robin only, not by {self.truncate}.")

    @classmethod
    def from_checkpoint(
        cls,
        path: files.Path,
        tokenizer: XLNetTokenizer | None = None,
        sequence_length: int | None = None,
        **kwargs: object,
    ) -> Self:
        """Returns the preprocessor of a model, with its vocabulary, casing and length.

        Args:
            path: Any name of a model, such as "xlnet-base-cased" or a training folder.
            tokenizer, sequence_length: In place of the model's own.
            **kwargs: Keras's arguments, such as `name`.
        """
        source = ModelSource.open(path)
        has_head = source.task and source.task.kind != PRETRAINING
        usual = PRETRAINED_LENGTH if has_head else RowOptions.max_seq_length
        length = sequence_length or source.settings.get("max_seq_length", usual)
        return cls(tokenizer or XLNetTokenizer.from_checkpoint(path), length, **kwargs)

    def build(self, input_shape: object) -> None:
        """keras-nlp's packer, which the base class makes here, would put `<cls>` first."""

    def call(
        self, x: Texts | tuple[Texts, ...], y: Tensor = None, sample_weight: Tensor = None
    ) -> dict[str, tf.Tensor] | tuple:
        texts = x if isinstance(x, tuple) else (x,)
        if len(texts) > 2:
            raise XLNetError(f"A row holds one text or two, not {len(texts)}.")
        with tf.device("CPU:0"):
            ids = [self.tokenizer.encode(text) for text in texts]
            if len(counts := {rows.shape[0] for rows in ids} - {None}) > 1:
                raise XLNetError(f"Pairs need as many second texts as first, not {sorted(counts)}.")
            packed, _ = pack_to_fit(ids, self.sequence_length)
            inputs = {name: self._padded(rows) for name, rows in packed.items()}
        if tf.convert_to_tensor(texts[0]).shape.rank == 0:
            inputs = {name: rows[0] for name, rows in inputs.items()}
        return keras.utils.pack_x_y_sample_weight(inputs, y, sample_weight)

    def _padded(self, rows: tf.Tensor) -> tf.Tensor:
        """Gives every batch one shape, since `fit` compiles a step for each."""
        padded = tf.pad(rows, [[0, 0], [0, self.sequence_length - tf.shape(rows)[1]]])
        return tf.ensure_shape(padded, [None, self.sequence_length])
