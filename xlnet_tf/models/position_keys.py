"""Every layer's position keys, R(d) W_r: projected for one call, or kept for many."""

from collections.abc import Callable, Sequence

from keras import ops

from xlnet_tf.config.model import BackboneOptions
from xlnet_tf.layers.attention import RelativeAttention
from xlnet_tf.layers.base import Tensor
from xlnet_tf.layers.dropout import dropout
from xlnet_tf.layers.positions import Distances, PositionTable, encode_distances


class PositionKeys:
    """A backbone's source of `Keys.position`. It has no weights of its own."""

    def __init__(self, layers: Sequence[RelativeAttention], options: BackboneOptions) -> None:
        self._layers, self._options = layers, options
        self._kept: PositionTable | None = None

    def __call__(
        self, num_keys: Tensor, num_tokens: Tensor, direction: Tensor | None, seed: Tensor | None
    ) -> Callable[[int], Tensor]:
        """Returns a function of a layer's index, so that a recomputed layer projects its own."""
        sizes, kept = (num_keys, num_tokens), self._kept
        if kept is not None and seed is None and direction is None:
            return ops.cond(
                num_keys <= kept.num_keys,
                lambda: [kept.keys(index, *sizes) for index in range(len(self._layers))],
                lambda: self.table(*sizes).layers,
            ).__getitem__
        encoding = dropout(self._encoding(*sizes), self._options.dropout, seed, "distances")
        return lambda index: self._layers[index].position_keys(Distances(encoding, direction))

    def table(self, num_keys: Tensor, num_tokens: Tensor) -> PositionTable:
        """Projects the distances of all inputs with at most so many keys and tokens."""
        distances = Distances(self._encoding(num_keys, num_tokens))
        return PositionTable([layer.position_keys(distances) for layer in self._layers], num_keys)

    def keep(self, num_keys: int) -> None:
        """Spares predictions with at most so many keys a product in each layer.

        What is kept is a copy, so the weights must not change afterwards.
        """
        self._kept = self.table(num_keys, num_keys)

    def _encoding(self, num_keys: Tensor, num_tokens: Tensor) -> Tensor:
        width = self._layers[0].config.d_model
        return encode_distances(num_keys, num_tokens, width, self._options.clamp_len)
