"""Left-to-right decoding that keeps every layer's keys and values.

The prompt is context, and each new token is a target that sees the context and earlier targets.
No token ever sees a later target, so what is kept stays exact.
"""

from typing import NamedTuple

from keras import ops

from xlnet_tf.model.base import Size, Tensor
from xlnet_tf.model.fast.grid import Grid
from xlnet_tf.model.fast.positions import PositionTable, shift_in_order
from xlnet_tf.model.language_model import XLNetLanguageModel
from xlnet_tf.model.masks import penalty
from xlnet_tf.model.transformer import AttentionMask, Keys, Queries


class Cache(NamedTuple):
    """The K tokens read so far."""

    layers: list[Tensor]  # [2, N, B, K, H] for each layer: its keys, and its values.
    positions: PositionTable  # For all the steps to come.

    def of_rows(self, rows: Tensor) -> "Cache":
        """Returns these rows, in this order: the beams that live on."""
        return self._replace(layers=[ops.take(layer, rows, axis=2) for layer in self.layers])


class Decoder:
    """Steps a language model through a text. It keeps no state: the cache goes in, and comes out.

    >>> cache = decoder.empty_cache(batch, prompt_length, total_length)
    >>> logits, cache = decoder.step(prompt, real, cache)
    >>> logits, cache = decoder.step(new_token, longer_real, cache)
    """

    def __init__(self, model: XLNetLanguageModel) -> None:
        self._model, self._backbone = model, model.backbone

    def empty_cache(self, batch: Size, prompt_length: Size, total_length: Size) -> Cache:
        """Projects the distances once, for all the steps up to `total_length` tokens."""
        config = self._backbone.config
        nothing = ops.zeros((2, config.n_head, batch, 0, config.d_head), self._model.compute_dtype)
        positions = self._backbone.positions.table(total_length, prompt_length)
        return Cache([nothing] * config.n_layer, positions)

    def step(self, token_ids: Tensor, real: Tensor, cache: Cache) -> tuple[Tensor, Cache]:
        """Reads more tokens, and returns the logits [B, V] of the next one with the longer cache.

        The tokens' h and the next one's g attend to the same keys. So they go through each layer
        as T + 1 rows of one matrix, and a step reads the weights once.

        Args:
            token_ids: [B, T], which see one another and the cache: a prompt, or one new token.
            real: [B, K], of the cache's tokens and these. Padding goes on the left, so that it adds
                to no distance.
            cache: What came before them.
        """
        backbone = self._backbone
        batch, length = ops.shape(token_ids)
        num_keys = ops.shape(real)[1]
        # With `kept` they gather, which for so few vectors starts sooner than oneDNN's transpose.
        tokens, grid = (Grid(batch, n, ops.ones((batch, n), "bool")) for n in (length, length + 1))
        queries = Queries(grid, AttentionMask(shift_in_order, penalty(real)[:, None]))

        h, g = backbone.embeddings(token_ids), backbone.embeddings.targets(batch)[:, None]
        h_and_g = ops.concatenate([h, g], 1)  # [B, T + 1, D]
        layers = []
        for index, block in enumerate(backbone.blocks):
            h = tokens.to_list(h_and_g[:, :-1])
            new = ops.stack(block.attention.keys_and_values([(h, tokens)]))
            cached = ops.concatenate([cache.layers[index], new], 3)
            layers.append(cached)
            position_keys = cache.positions.keys(index, num_keys + 1, length)
            keys = Keys(cached[0], cached[1], position_keys, backbone.biases.of_layer(index))
            h_and_g = grid.to_grid(block.update(grid.to_list(h_and_g), keys, queries))
        g = h_and_g[:, -1:]
        return self._model.logits(g)[:, 0], cache._replace(layers=layers)  # Equation (4).
