"""The XLNet backbone. It keeps no state: memory goes in, and comes out."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict

import keras
from keras import ops

from xlnet_tf import files
from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.checkpoints.views import evenly_spaced, with_layers
from xlnet_tf.checkpoints.weights import BACKBONE_SCOPE, StoredValues, named_weights
from xlnet_tf.errors import needs_from_checkpoint
from xlnet_tf.model.adapting import Adaptable
from xlnet_tf.model.base import Scope, Tensor, op_by_op
from xlnet_tf.model.fast.grid import Grid, pick
from xlnet_tf.model.fast.positions import PositionKeys
from xlnet_tf.model.inputs import checked_inputs, direction_of
from xlnet_tf.model.layers import dropout, scrambled
from xlnet_tf.model.masks import Masks
from xlnet_tf.model.options import BackboneOptions
from xlnet_tf.model.transformer import AttentionBiases, Block, Embeddings, Keys, Queries

_NARROWEST_FUSED = 256
"""In a narrower model, fusion takes longer to compile than it saves."""

_Streams = tuple[Tensor, Tensor | None]
"""h and g, each [S, D]. Without targets there is no g."""


class BackboneOutputs(TypedDict, total=False):
    """The dict that `XLNetBackbone` returns. Its docstring says when each entry is there."""

    hidden: Tensor  # [B, T, D] or [B, Q, D]
    query: Tensor  # [B, P, D]
    memory: Tensor  # [B, L, M, D]
    memory_mask: Tensor  # [B, M]
    layer_inputs: Tensor  # [B, L, T, D]
    attention_weights: Tensor  # [B, L, N, T, M + T]
    query_attention_weights: Tensor  # [B, L, N, P, M + T]


@keras.saving.register_keras_serializable("xlnet_tf")
class XLNetBackbone(Adaptable, keras.Model):
    """XLNet without a head: a Keras model from a dict of inputs to a dict of outputs.

    >>> backbone = XLNetBackbone.from_checkpoint("xlnet-base-cased", mem_len=128)
    >>> ids = np.array([[35, 109, 22, 9]])
    >>> first = backbone({"token_ids": ids})
    >>> second = backbone({"token_ids": ids, "memory": first["memory"]})
    >>> second["hidden"]  # [1, 4, 768]

    Shapes: B rows, T tokens, M positions of memory, P targets, Q output positions, L layers,
    N heads and D `d_model`. Masks are true for what may be attended to.

    Inputs, of which only the first is required:
        token_ids: [B, T].
        embeddings: [B, T, D], in place of `token_ids`, as `backbone.embeddings(ids)` gives them.
        segment_ids: [B, T]. All that counts is whether two tokens have the same.
        padding_mask: [B, T], false for padding.
        attention_mask: [B, T, T], by query and key, such as a permutation's.
        memory: [B, L, M, D], from the call for the text before.
        memory_mask: [B, M], from that call too.
        backward: [B], true for the rows whose text is reversed.
        target_positions: [B, P], the positions to predict. Without an `attention_mask`, the
            tokens there are hidden from every other position.
        output_positions: [B, Q], the only places where the last layer is needed.

    Outputs:
        hidden: [B, T, D], the content stream h; [B, Q, D] with `output_positions`.
        query: [B, P, D], the query stream g, with `target_positions`.
        memory: [B, L, M, D], the last M <= `mem_len` positions, when `mem_len` is set.
        memory_mask: [B, M], beside `memory` if there was a `padding_mask` or a `memory_mask`.
        layer_inputs: [B, L, T, D], h as it enters each layer, when called with `layer_inputs=True`.
        attention_weights: [B, L, N, T, M + T], how much each token attends to each key, before
            dropout, when called with `attention_weights=True`.
        query_attention_weights: [B, L, N, P, M + T], the same for `target_positions`.

    Args:
        config: The shape of a model with random weights: a `ModelConfig`, or a dict with the keys
            of `xlnet_config.json`. For trained weights, use `from_checkpoint`.
        **options: Keras's `dtype`, `name` and `trainable`, and these, shown with their defaults:
            mem_len=0: Positions of memory to return; 0 for none.
            reuse_len=0: Only so many leading tokens enter the memory; 0 for all.
            attn_type="bi": "uni" hides the future.
            same_length=False: With "uni", gives every position the same number of keys.
            clamp_len=-1: If positive, longer distances count as this one.
            bi_data=False: Without `backward`, the second half of a batch runs backwards.
            dropout=0.1, dropatt=0.1: The rates for hidden states and for attention weights.
            init="normal", init_std=0.02, init_range=0.1: New weights; the range is for "uniform".
            seed=0: Of new weights, and of dropout.
            segments=True: Whether there are weights for `segment_ids`.
            query_stream=True: Whether there are weights for `target_positions`.
            remat=False: Saves memory by recomputing each layer in the backward pass.
            skip_padding=False: Runs the dense layers on real tokens only. Not for XLA.
            These three are not saved:
            fuse: How to run what lies between the matrix products; op by op unless given.
            query_chunks: How prediction splits a long row's queries; not at all unless given.
            stored: Gives a weight's first value by its name and shape, or None to have it drawn.
    """

    def __init__(self, config: ModelConfig | Mapping[str, Any], **options: Any) -> None:
        if not isinstance(config, ModelConfig | Mapping):
            raise needs_from_checkpoint(config)
        fuse, stored = options.pop("fuse", op_by_op), options.pop("stored", None)
        query_chunks = options.pop("query_chunks", None)
        for_keras = {k: options.pop(k) for k in ("dtype", "name", "trainable") if k in options}
        super().__init__(autocast=False, **for_keras)
        self.config = config if isinstance(config, ModelConfig) else ModelConfig.from_dict(config)
        self.options = BackboneOptions.from_keywords(options)
        if self.config.d_model < _NARROWEST_FUSED:
            fuse = op_by_op
        if query_chunks:
            fuse = functools.partial(query_chunks, fuse)
        self.scope = Scope(self.options, self.dtype_policy.name, fuse, stored)
        scope = self.scope / BACKBONE_SCOPE
        self.embeddings = Embeddings(scope, self.config, self.options.query_stream)
        self.biases = AttentionBiases(scope, self.config, self.options.segments)
        self.blocks = [Block(scope, self.config, index) for index in range(self.config.n_layer)]
        self.positions = PositionKeys([block.attention for block in self.blocks], self.options)
        self.seed_generator = keras.random.SeedGenerator(self.options.seed)
        self.trainable = for_keras.get("trainable", True)
        self.built = True

    @classmethod
    def from_checkpoint(
        cls, path: files.Path, model_config_path: files.Path | None = None, **options: Any
    ) -> "XLNetBackbone":
        """Loads the backbone of a release or of a trained model.

        >>> backbone = XLNetBackbone.from_checkpoint("xlnet-base-cased", dropout=0.0)

        Args:
            path: A release's name, a model's folder or zip, a checkpoint's prefix, or a Hugging
                Face model.
            model_config_path: Its `xlnet_config.json`, if that is not beside the checkpoint.
            **options: Those of `XLNetBackbone`. `segments`, `query_stream` and `clamp_len` follow
                the stored model unless they are given. `keep_layers=N` loads only N layers,
                evenly spaced.

        Returns:
            A backbone with the stored weights. Any head is left out.

        Raises:
            XLNetError: If there is no such model, or it lacks a weight.
        """
        source = ModelSource.open(path, model_config_path)
        config, checkpoint = source.config, source.checkpoint
        if keep_layers := options.pop("keep_layers", 0):
            checkpoint = with_layers(checkpoint, evenly_spaced(keep_layers, config.n_layer))
            config = dataclasses.replace(config, n_layer=keep_layers)
        stored = StoredValues(checkpoint)
        backbone = cls(config, **source.backbone_options() | options, stored=stored)
        stored.finish(named_weights(backbone))
        return backbone

    def call(
        self,
        inputs: Mapping[str, Tensor],
        training: bool | None = None,
        seed: Tensor | None = None,
        layer_inputs: bool = False,
        attention_weights: bool = False,
    ) -> BackboneOutputs:
        """Runs the model. As always in Keras, call the backbone itself and not this method.

        >>> outputs = backbone({"token_ids": ids, "target_positions": np.array([[2]])})
        >>> outputs["query"]  # [1, 1, D], from which the third token is predicted.

        Args:
            inputs: Arrays or tensors by name. `help(XLNetBackbone)` lists them, and the outputs.
            training: Turns dropout on, with new masks in each call.
            seed: [2] integers. Turns dropout on, with the masks that follow from them.
            layer_inputs: Whether to return h as it enters each layer, too.
            attention_weights: Whether to return those of every layer and head, too.

        Returns:
            A dict with `hidden`, and whichever other outputs the inputs and options ask for.

        Raises:
            XLNetError: If an input has an unknown name or the wrong shape.
        """
        options = self.options
        inputs = checked_inputs(inputs, self.config, options)
        seed = self.dropout_seed(seed, training)
        masks = Masks(inputs, options)
        tokens, targets = masks.tokens, inputs.get("target_positions")
        h_queries = masks.content_stream()
        g_queries = None if targets is None else masks.query_stream(targets)
        memories = [None] * len(self.blocks)
        if "memory" in inputs:
            memories = ops.unstack(inputs["memory"], len(self.blocks), 1)
        keys_of = self._key_maker(memories, masks, direction_of(inputs, options), seed)

        def run_block(
            block: Block, h_queries: Queries, whole_h: Tensor, h: Tensor, g: Tensor | None = None
        ) -> _Streams:
            """`h` is `whole_h`, except in a last block that is cut down to `output_positions`."""
            keys = keys_of(block, whole_h)
            return block(h, g=g, keys=keys, h_queries=h_queries, g_queries=g_queries, seed=seed)

        h, g = self._embed(inputs, tokens, seed)
        h_by_layer, g_by_layer = [], []  # As they enter each, [S, D].
        for block in self.blocks:
            whole_h = h
            h_by_layer.append(h)
            g_by_layer.append(g)
            if block is self.blocks[-1] and "output_positions" in inputs:
                h_queries = masks.content_stream(inputs["output_positions"])
                h = pick(tokens.to_grid(h), inputs["output_positions"])
                h = ops.reshape(h, (-1, self.config.d_model))
            run = functools.partial(run_block, block, h_queries)
            h, g = _recomputed(run, whole_h, h, g) if options.remat else run(whole_h, h, g)

        outputs: BackboneOutputs = {}
        outputs["hidden"] = h_queries.layout.to_grid(dropout(h, options.dropout, seed, "hidden"))
        if g_queries is not None:  # The g of equation (4).
            outputs["query"] = g_queries.layout.to_grid(dropout(g, options.dropout, seed, "query"))
        if layer_inputs:
            outputs["layer_inputs"] = ops.stack([tokens.to_grid(h) for h in h_by_layer], 1)
        if attention_weights:
            keys = list(map(keys_of, self.blocks, h_by_layer))
            outputs["attention_weights"] = self._attention(h_by_layer, keys, masks.content_stream())
            if g_queries is not None:
                outputs["query_attention_weights"] = self._attention(g_by_layer, keys, g_queries)
        if options.mem_len:
            outputs.update(self._new_memory(memories, h_by_layer, masks))
        return outputs

    def dropout_seed(self, seed: Tensor | None, training: bool | None) -> Tensor | None:
        """Returns the seed that a head shares with its backbone: [2], or None for no dropout.

        >>> seed = backbone.dropout_seed(None, training=True)
        >>> backbone({"token_ids": ids}, seed=seed)

        Args:
            seed: The caller's own, [2] integers, from which the result then follows.
            training: Whether to draw a new one if the caller has none, as under `fit`.
        """
        if seed is None and training:
            seed = self.seed_generator.next()
        return None if seed is None else scrambled(seed)

    def get_config(self) -> dict[str, Any]:
        """Returns the constructor's arguments, as far as Keras saves them.

        >>> untrained = XLNetBackbone.from_config(backbone.get_config())
        """
        for_keras = {"name": self.name, "dtype": self.scope.dtype, "trainable": self.trainable}
        return {"config": self.config.to_dict(), **self.options.to_dict(), **for_keras}

    def _embed(self, inputs: Mapping[str, Tensor], tokens: Grid, seed: Tensor | None) -> _Streams:
        """h = e(x) and g = w (section 2.3)."""
        real, rate = inputs.get("padding_mask"), self.options.dropout  # Padding may hold anything.
        if "embeddings" in inputs:
            given = self.embeddings.cast(inputs["embeddings"])
            h = tokens.to_list(given if real is None else ops.where(real[:, :, None], given, 0))
            h = ops.reshape(h, (-1, self.config.d_model))  # A graph may not know the width.
        else:
            ids = inputs["token_ids"]
            h = self.embeddings(
                tokens.to_list(ids if real is None else ids * ops.cast(real, "int32"))
            )
        h = dropout(h, rate, seed, "stream 0")
        if "target_positions" not in inputs:
            return h, None
        g = self.embeddings.targets(ops.size(inputs["target_positions"]))
        return h, dropout(g, rate, seed, "stream 1")

    def _key_maker(
        self,
        memories: Sequence[Tensor | None],
        masks: Masks,
        direction: Tensor | None,
        seed: Tensor | None,
    ) -> Callable[[Block, Tensor], Keys]:
        """Returns a function from a block and its h to the keys of [memory, h] (section 2.4)."""
        tokens = masks.tokens
        position_keys = self.positions(masks.num_keys, tokens.length, direction, seed)

        def keys_of(block: Block, h: Tensor) -> Keys:
            states, memory = [(h, tokens)], memories[block.index]
            if memory is not None:
                grid = Grid(*ops.shape(memory)[:2])
                states.insert(0, (grid.to_list(block.cast(memory)), grid))
            biases = self.biases.of_layer(block.index)
            content, values = block.attention.keys_and_values(states)
            return Keys(content, values, position_keys(block.index), biases)

        return keys_of

    def _attention(
        self, stream_by_layer: Sequence[Tensor], keys: Sequence[Keys], queries: Queries
    ) -> Tensor:
        """Returns [B, L, N, Q, K]. The blocks do not keep these, so they are worked out again."""
        layers = zip(self.blocks, stream_by_layer, keys, strict=True)
        return ops.stack([block.attention.weights_of(x, k, queries) for block, x, k in layers], 1)

    def _new_memory(
        self, memories: Sequence[Tensor | None], h_by_layer: Sequence[Tensor], masks: Masks
    ) -> BackboneOutputs:
        """Segment recurrence (section 2.4): each layer's h is cached, without its gradient."""
        layers = [
            self._appended(memory, ops.cast(masks.tokens.to_grid(h), "float32"))
            for memory, h in zip(memories, h_by_layer, strict=True)
        ]
        outputs: BackboneOutputs = {"memory": ops.stack(layers, 1)}
        if masks.key_mask is not None:
            real, boundary = masks.key_mask, masks.memory_length
            outputs["memory_mask"] = self._appended(real[:, :boundary], real[:, boundary:])
        return outputs

    def _appended(self, old: Tensor | None, new: Tensor) -> Tensor:
        """Returns the last `mem_len` positions of `old` [B, M, ...] and then `new` [B, T, ...]."""
        if self.options.reuse_len:
            new = new[:, : self.options.reuse_len]
        joined = new if old is None else ops.concatenate([old, new], 1)
        return ops.stop_gradient(joined[:, -self.options.mem_len :])


def _recomputed(
    run: Callable[..., _Streams], whole_h: Tensor, h: Tensor, g: Tensor | None
) -> _Streams:
    """Runs a block under `keras.remat`, which neither takes nor returns a None."""
    if g is None:
        return keras.remat(lambda whole_h, h: run(whole_h, h)[0])(whole_h, h), None
    return keras.remat(run)(whole_h, h, g)
