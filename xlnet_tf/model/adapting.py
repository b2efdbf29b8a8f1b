"""Training less of a backbone: frozen layers, and LoRA on its large matrices."""

import numbers
import operator
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

import keras
from keras import ops

from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.checkpoints.weights import ADDED_ROWS, BACKBONE_SCOPE
from xlnet_tf.errors import XLNetError, unknown
from xlnet_tf.model.base import Tensor
from xlnet_tf.model.layers import Matrix
from xlnet_tf.model.transformer import AttentionBiases, Block, Embeddings

LORA_ATTENTION = {
    "query": "attention.q",
    "key": "attention.k",
    "value": "attention.v",
    "position": "attention.r",
    "output": "attention.o",
}
LORA_FEED_FORWARD = {"widen": "feed_forward.widen", "narrow": "feed_forward.narrow"}
"""The matrices that take adapters: their names for `enable_lora`, and places in a `Block`."""
_PLACES = LORA_ATTENTION | LORA_FEED_FORWARD


class FloatWeights:
    """A base of our Keras models, of which Keras's `quantize` would quietly change nothing."""

    def quantize(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise XLNetError(
            "XLNet is quantized when it is exported, not in Keras. Write a model folder with "
            'xlnet_tf.save, and call xlnet_tf.export with format="onnx" and quantize="int8".'
        )


class Adaptable(FloatWeights):
    """The methods of `XLNetBackbone` that choose which of its weights are trained."""

    config: ModelConfig
    embeddings: Embeddings
    biases: AttentionBiases
    blocks: list[Block]
    weights: list[keras.Variable]
    _frozen_layers = 0
    _has_adapters = False

    def freeze_layers(self, count: int) -> None:
        """Freezes the embeddings, the lowest layers, and attention's biases, which span all layers.

        >>> backbone.freeze_layers(1)

        Args:
            count: How many layers; 0 freezes nothing.
        """
        if not isinstance(count, numbers.Integral) or not 0 <= count <= len(self.blocks):
            raise XLNetError(
                f"freeze_layers must be from 0 to the model's {len(self.blocks)}, not {count!r}."
            )
        self._frozen_layers = max(self._frozen_layers, int(count))
        for layer in (self.embeddings, self.biases, *self.blocks[:count]) if count else ():
            layer.trainable = False

    def enable_lora(self, rank: int, target_layer_names: Sequence[str] | None = None) -> None:
        """Freezes the backbone, and adds LoRA adapters to the layers that `freeze_layers` left.

        Call it before training. Whatever saves the model merges the adapters into their matrices.

        >>> backbone.enable_lora(8)

        Args:
            rank: That of the change to each matrix.
            target_layer_names: The matrices to adapt. By default attention's: query, key, value,
                position and output. The feed-forward ones are widen and narrow.
        """
        blocks = self.blocks[self._frozen_layers :]
        names = dict.fromkeys(LORA_ATTENTION if target_layer_names is None else target_layer_names)
        if not isinstance(rank, numbers.Integral) or not 1 <= rank <= self.config.d_model:
            raise XLNetError(
                f"LoRA's rank must be from 1 to the model's width, {self.config.d_model}, "
                f"not {rank!r}."
            )
        for name in names.keys() - _PLACES.keys():
            raise unknown("matrix", name, _PLACES)
        if self._has_adapters:
            raise XLNetError("This backbone has its adapters already.")
        if not (blocks and names):
            raise XLNetError("LoRA has no matrix to adapt. Leave at least one layer unfrozen.")
        matrices = _matrices(blocks, names)
        self._add_adapters(int(rank), matrices)
        self._has_adapters = True

    def _add_adapters(self, rank: int, matrices: Sequence[Matrix]) -> None:
        self.trainable = True
        for weight in self.weights:
            weight.trainable = False
        for matrix in matrices:
            matrix.enable_lora(rank)


def train_added_rows(backbone: Adaptable, count: int) -> None:
    """Lets the last rows of frozen embeddings learn, as a weight that stands in for them."""
    if not count:
        return
    layer, first = backbone.embeddings, backbone.config.n_token - count
    name = ADDED_ROWS.removeprefix(f"{BACKBONE_SCOPE}/")
    layer._tracker.unlock()  # Keras takes no new weight into a built layer otherwise.
    rows = layer.weight(name, (count, backbone.config.d_model), "zeros")
    layer._tracker.lock()
    rows.trainable = True

    def look_up(ids: Tensor) -> Tensor:
        added = ops.take(rows, ops.maximum(ids - first, 0), axis=0)
        frozen = ops.take(layer.table, ids, axis=0)
        return layer.cast(ops.where(ops.expand_dims(ids >= first, -1), added, frozen))

    layer.stand_in = look_up


def large_matrices(backbone: Adaptable) -> list[Matrix]:
    return _matrices(backbone.blocks, _PLACES)


def _matrices(blocks: Iterable[Block], names: Iterable[str]) -> list[Matrix]:
    return [operator.attrgetter(_PLACES[name])(block) for block in blocks for name in names]
