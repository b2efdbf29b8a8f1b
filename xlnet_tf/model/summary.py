"""One vector for a row of tokens, and the vectors of chosen layers."""

from collections.abc import Mapping, Sequence

from keras import ops

from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.model.backbone import XLNetBackbone
from xlnet_tf.model.base import Scope, ScopedLayer, Tensor
from xlnet_tf.model.fast.grid import pick
from xlnet_tf.model.inputs import tokens_shape
from xlnet_tf.model.layers import Dense, LayerNorm, dropout
from xlnet_tf.model.masks import penalty
from xlnet_tf.model.options import SummaryOptions

SUMMARY_SCOPE = "model/sequnece_summary"  # So spelled in every checkpoint.


class Summary(ScopedLayer):
    """Reads the real tokens of each row, on whichever side the padding is.

    >>> vectors = summary.of(backbone, inputs, seed)  # [B, D]
    """

    def __init__(self, backbone: XLNetBackbone, summary_type: str, use_summ_proj: bool) -> None:
        SummaryOptions(summary_type)  # Refuses an unknown one.
        scope, config = backbone.scope / SUMMARY_SCOPE, backbone.config
        super().__init__(scope)
        self.summary_type = summary_type
        self.attention = _AttentionPooling(scope, config) if summary_type == "attn" else None
        width = config.d_model
        self.projection = Dense(scope / "summary", width, width) if use_summ_proj else None

    def of(
        self, backbone: XLNetBackbone, inputs: Mapping[str, Tensor], seed: Tensor | None
    ) -> Tensor:
        """Runs the backbone, its last layer only where it is read, and returns [B, D]."""
        real = real_tokens(inputs)
        hidden = backbone({**inputs, "output_positions": self.positions(real)}, seed=seed)["hidden"]
        return self(hidden, real, seed=seed)

    def positions(self, real: Tensor) -> Tensor | None:
        """Returns [B, 1], the one position of each row that is read; None if all are."""
        if self.summary_type == "last":
            return last_true(real)
        if self.summary_type == "first":
            length = ops.shape(real)[1]
            steps = ops.arange(length, dtype="int32")
            return ops.min(ops.where(real, steps, length - 1), 1, keepdims=True)
        return None

    def call(self, hidden: Tensor, real: Tensor, seed: Tensor | None = None) -> Tensor:
        """Turns the backbone's output at `positions(real)` into [B, D]."""
        if self.attention is not None:
            vector = self.attention(hidden, real, seed=seed)
        elif self.summary_type == "mean":
            vector = self.cast(mean_of_real(hidden, real))
        else:
            vector = hidden[:, 0]
        if self.projection is not None:
            vector = ops.tanh(self.projection(vector))
        return dropout(vector, self.scope.options.dropout, seed, "summary")


def real_tokens(inputs: Mapping[str, Tensor]) -> Tensor:
    """Returns the padding mask, [B, T]; all true if `inputs` has none."""
    real = inputs.get("padding_mask")
    return ops.ones(tokens_shape(inputs), "bool") if real is None else ops.cast(real, "bool")


def last_true(mask: Tensor) -> Tensor:
    """[B, T] to [B, 1]: the last position of each row that is true, or 0 if none is."""
    steps = ops.arange(ops.shape(mask)[1], dtype="int32")
    return ops.max(ops.where(mask, steps, 0), 1, keepdims=True)


def mean_of_real(hidden: Tensor, real: Tensor) -> Tensor:
    """[B, T, D] to [B, D], in float32."""
    weights = ops.cast(real, "float32")
    weights /= ops.maximum(ops.sum(weights, 1, keepdims=True), 1.0)
    return ops.einsum("bt,btd->bd", weights, ops.cast(hidden, "float32"))


class _AttentionPooling(ScopedLayer):
    """Ordinary attention from one learned query: [B, T, D] to [B, D]."""

    def __init__(self, scope: Scope, config: ModelConfig) -> None:
        super().__init__(scope)
        self.query = self.weight("summary_bias", (config.d_model,))
        shape = (config.d_model, config.n_head, config.d_head)
        self.q, self.k, self.v, self.o = (
            self.weight(f"abs_attn/{n}/kernel", shape) for n in "qkvo"
        )
        self.norm = LayerNorm(scope / "abs_attn/LayerNorm", config.d_model)

    def call(self, hidden: Tensor, real: Tensor, seed: Tensor | None = None) -> Tensor:
        options = self.scope.options
        query = self.cast(ops.einsum("d,dnh->nh", self.query, self.q) * self.q.shape[-1] ** -0.5)
        keys, values = (ops.einsum("btd,dnh->btnh", hidden, self.cast(w)) for w in (self.k, self.v))
        scores = ops.cast(ops.einsum("nh,btnh->bnt", query, keys), "float32")
        weights = self.cast(ops.softmax(scores + penalty(real)[:, None]))
        weights = dropout(weights, options.dropatt, seed, "summary weights")
        read = ops.einsum("bnt,btnh->bnh", weights, values)
        output = ops.einsum("bnh,dnh->bd", read, self.cast(self.o))
        return self.norm(dropout(output, options.dropout, seed, "summary attention"))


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
