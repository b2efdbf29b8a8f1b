"""A language model as one graph, which fills in, scores and continues text."""

import dataclasses
from collections.abc import Callable, Mapping

import numpy as np
import tensorflow as tf
from keras import ops

from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.data.rows import Axes, Batch
from xlnet_tf.exports.portable.graph import TABLE, LargeWeights
from xlnet_tf.exports.sample_texts import ordinary_texts
from xlnet_tf.inference.batching import Outputs
from xlnet_tf.inference.exported_language_model import (
    CACHE_AXES,
    ExportedLanguageModel,
    empty_cache,
)
from xlnet_tf.inference.likelihood import row_to_score
from xlnet_tf.inference.prompts import Prompt
from xlnet_tf.model.base import Size, Tensor
from xlnet_tf.model.fast.grid import Grid
from xlnet_tf.model.language_model import XLNetLanguageModel
from xlnet_tf.model.layers import Matrix
from xlnet_tf.model.masks import penalty
from xlnet_tf.model.transformer import AttentionMask, Keys, Queries, encode_distances
from xlnet_tf.text.symbols import EOD_ID
from xlnet_tf.text.tokenizer import XLNetTokenizer

_TOKENS_CHECKED = 48
"""Of a text. Each has an output for every piece of the vocabulary."""


class GeneratorStep:
    """Reads T more tokens after the M in a cache, and predicts P targets.

    The tokens' h and the targets' g attend to the same K = M + T keys, so they go through each
    layer as one list. After the first call, T is 1.

    Inputs:
        token_ids: [B, T].
        target_positions: [B, P], from 0 to K.
        visible: [B, T + P, K], the keys that each token and then each target may attend to.
        The cache, by `CACHE_AXES`. Its position keys are those of the distances from M down.

    Outputs:
        logits: [B, P, V].
        The longer cache.
    """

    def __init__(self, model: XLNetLanguageModel, vocabulary_size: int) -> None:
        self._backbone = backbone = model.backbone
        # The output layer's matrix is the table, which int8 rounds another way for a product.
        kernel = backbone.embeddings.table.numpy()[:vocabulary_size].T
        scope = dataclasses.replace(backbone.scope, stored=lambda name, shape: kernel)
        self._output = Matrix(scope / f"{TABLE}/output", kernel.shape)
        self._bias = model.output_layer.bias.numpy()[:vocabulary_size]
        self.weights = LargeWeights(backbone, self._output)

    def __call__(self, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        backbone, config = self._backbone, self._backbone.config
        batch, length = ops.shape(inputs["token_ids"])
        _, count, num_keys = ops.shape(inputs["visible"])
        tokens, grid, known = Grid(batch, length), Grid(batch, count), num_keys - length
        least = tf.where(known > 0, known + 1, -length)  # Of the distances that the cache lacks.
        encoding = encode_distances(
            num_keys + 1, -least, config.d_model, backbone.options.clamp_len
        )
        num_distances = ops.shape(inputs["position_keys_0"])[1] + num_keys + 1 - least
        own_places = ops.broadcast_to(tf.range(known, num_keys), (batch, length))
        places = ops.concatenate([own_places, inputs["target_positions"]], 1)
        queries = Queries(grid, _mask(places, inputs["visible"], num_distances))

        h = tokens.to_grid(backbone.embeddings(tokens.to_list(inputs["token_ids"])))
        g = ops.broadcast_to(backbone.embeddings.mask, (batch, count - length, config.d_model))
        h_and_g, outputs = ops.concatenate([h, g], 1), dict[str, Tensor]()
        for index, block in enumerate(backbone.blocks):
            h = tokens.to_list(h_and_g[:, :length])
            new = block.attention.keys_and_values([(h, tokens)])
            names = [f"{name}_{index}" for name in CACHE_AXES]
            keys = Keys(
                ops.concatenate([inputs[names[0]], new[0]], 2),
                ops.concatenate([inputs[names[1]], new[1]], 2),
                ops.concatenate([block.attention.position_keys(encoding), inputs[names[2]]], 1),
                backbone.biases.of_layer(index),
            )
            outputs |= {f"new_{name}": x for name, x in zip(names, keys[:3], strict=True)}
            h_and_g = grid.to_grid(block.update(grid.to_list(h_and_g), keys, queries))
        targets = Grid(batch, count - length)
        logits = self._output.product(targets.to_list(h_and_g[:, length:])) + self._bias
        return {"logits": targets.to_grid(logits), **outputs}

    def run_now(self, batch: Batch) -> Outputs:
        with tf.device("CPU:0"):
            outputs = self({name: tf.constant(array) for name, array in batch.items()})
        return {name: output.numpy() for name, output in outputs.items()}


def inputs_of(config: ModelConfig) -> tuple[Axes, Batch]:
    """Returns the axes of a `GeneratorStep`'s inputs, and an example of each."""
    cache, ids = empty_cache(config, 1), np.zeros((1, 1), np.int32)
    axes = {"token_ids": "BT", "target_positions": "BP", "visible": "BQK"}
    axes |= {name: CACHE_AXES[name.rpartition("_")[0]] for name in cache}
    batch = {"token_ids": ids, "target_positions": ids, "visible": np.ones((1, 2, 1), bool)}
    return axes, {**batch, **cache}


def outputs_to_check(
    run: Callable[[Batch], Outputs], config: ModelConfig, tokenizer: XLNetTokenizer
) -> list[Outputs]:
    """Scores a dozen texts, and takes two steps of decoding."""
    model = ExportedLanguageModel(run, config)
    texts = [tokenizer.encode(text)[:_TOKENS_CHECKED] for text in ordinary_texts(0, tokenizer)[::3]]
    rows = [row_to_score(Prompt([EOD_ID], ids)) for ids in texts if ids]
    found = [model.log_probs(row) for row in rows]
    ids = rows[0]["token_ids"][None]
    _, cache = model.next_logits(
        ids[:, :-1], np.ones_like(ids[:, :-1], bool), empty_cache(config, 1)
    )
    found.append(model.next_logits(ids[:, -1:], np.ones_like(ids, bool), cache)[0])
    return [{"logits": logits - logits.mean(1, keepdims=True)} for logits in found]


def _mask(places: Tensor, visible: Tensor, num_distances: Size) -> AttentionMask:
    """For queries at `places` [B, Q], whose scores by distance start at the distance K."""
    batch, count, num_keys = ops.shape(visible)
    first = ops.reshape(tf.range(batch * count), (batch, count)) * num_distances + num_keys - places
    by_key = first[:, :, None] + tf.range(num_keys)  # Among a head's B x Q x R scores.

    def shift(scores: Tensor, num_keys: Size) -> Tensor:
        return tf.gather(ops.reshape(scores, (scores.shape[0], -1)), by_key, axis=1)

    has_keys = ops.max(ops.cast(visible, "float32"), -1, keepdims=True)
    return AttentionMask(shift, penalty(visible), has_keys=has_keys)
