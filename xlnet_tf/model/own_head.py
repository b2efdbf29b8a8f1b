"""A head that is made of Keras's own layers, on the backbone."""

import random
from collections.abc import Callable, Mapping

import keras
from keras import ops

from xlnet_tf.errors import XLNetError
from xlnet_tf.model.backbone import XLNetBackbone
from xlnet_tf.model.base import Tensor
from xlnet_tf.model.inputs import TEXT_INPUTS


class WithOwnHead(keras.Model):
    """Maps a batch to the outputs of a task's head, in float32.

    Args:
        backbone: The model below the head.
        head_scope: In a checkpoint, the head's n-th weight is `model/<head_scope>/<n>/<its name>`.
        build_head: Makes the head for the backbone's width.
        head_input: Picks what the head reads from the hidden states [B, T, D] and the batch.
    """

    def __init__(
        self,
        backbone: XLNetBackbone,
        head_scope: str,
        build_head: Callable[[int], keras.Layer],
        head_input: Callable[[Tensor, Mapping[str, Tensor]], Tensor],
    ) -> None:
        super().__init__(autocast=False)
        scope, callers_state = backbone.scope / f"model/{head_scope}", random.getstate()
        random.seed(scope.seed)  # Keras's initializers draw their seeds from there.
        try:
            head = _checked(build_head(backbone.config.d_model))
        finally:
            random.setstate(callers_state)
        for number, weight in enumerate(head.weights):  # Keras's names are not distinct.
            weight.checkpoint_name = (scope / f"{number}/{weight.name}").path
        self.backbone, self.head, self._head_input = backbone, head, head_input
        self.built = True

    def call(self, batch: Mapping[str, Tensor], seed: Tensor | None = None) -> Tensor:
        text = {name: batch[name] for name in TEXT_INPUTS if name in batch}
        hidden = ops.cast(self.backbone(text, seed=seed)["hidden"], "float32")
        return self.head(self._head_input(hidden, batch))


def _checked(head: object) -> keras.Layer:
    if not (isinstance(head, keras.Layer) and head.built and head.weights):
        raise XLNetError(
            "`build_head` must return a Keras layer that has its weights, such as "
            "keras.Sequential([keras.Input([width]), keras.layers.Dense(2)])."
        )
    if head.non_trainable_variables:
        raise XLNetError(
            "A head can keep no state beside its weights, as Dropout and BatchNormalization do. "
            "The hidden states that it reads have been through dropout already."
        )
    return head
