"""The outputs of chosen layers, side by side."""

from collections.abc import Mapping, Sequence

from keras import ops

from xlnet_tf.layers.base import Tensor
from xlnet_tf.layers.grid import pick
from xlnet_tf.models.backbone import XLNetBackbone
from xlnet_tf.models.summary import mean_of_real


def with_vectors(
    backbone: XLNetBackbone,
    inputs: Mapping[str, Tensor],
    layers: Sequence[int],
    pooling: str | None,
) -> dict[str, Tensor]:
    """Returns the backbone's outputs and float32 `vectors`: [B, T, ...], or [B, ...] if pooled.

    Args:
        backbone: The model.
        inputs: Its inputs, padded on the right.
        layers: Numbers from 0, the embeddings, to L. Each adds D to the vectors' width.
        pooling: mean, cls or None.
    """
    real, top = inputs["padding_mask"], backbone.config.n_layer
    last = ops.sum(ops.cast(real, "int32"), 1, keepdims=True) - 1 if pooling == "cls" else None
    outputs = backbone({**inputs, "output_positions": last}, layer_inputs=min(layers) < top)

    def of_layer(layer: int) -> Tensor:
        if layer == top:
            return outputs["hidden"]
        h = outputs["layer_inputs"][:, layer]
        return h if last is None else pick(h, last)

    vectors = ops.cast(ops.concatenate([of_layer(layer) for layer in layers], -1), "float32")
    if pooling == "mean":
        vectors = mean_of_real(vectors, real)
    elif pooling == "cls":
        vectors = vectors[:, 0]
    return {**outputs, "vectors": vectors}
