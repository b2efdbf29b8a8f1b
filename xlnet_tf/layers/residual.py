"""The end of both halves of a layer: x = LayerNorm(x + dropout(update))."""

from xlnet_tf.layers.base import LayerNorm, Tensor, normalised, with_bias
from xlnet_tf.layers.dropout import dropout


class Residual(LayerNorm):
    """[S, D] to [S, D]. A `bias` is added to the `update` first."""

    def call(  # type: ignore[override]
        self, x: Tensor, update: Tensor, bias: Tensor | None = None, seed: Tensor | None = None
    ) -> Tensor:
        rate = self.scope.options.dropout
        return self.scope.fuse(
            _joined, x, update, bias, self.gamma, self.beta, rate=rate, seed=seed
        )


def _joined(
    x: Tensor,
    update: Tensor,
    bias: Tensor | None,
    gamma: Tensor,
    beta: Tensor,
    rate: float,
    seed: Tensor | None,
) -> Tensor:
    update = update if bias is None else with_bias(update, bias)
    return normalised(x + dropout(update, rate, seed, "residual"), gamma, beta)
