"""The XLNet backbone. It keeps no state: memory goes in, and comes out."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
from keras import ops

from xlnet_tf import files
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.checkpoints.weights import BACKBONE_SCOPE, named_weights, restore
from xlnet_tf.config.model import BackboneOptions, ModelConfig
from xlnet_tf.errors import needs_from_checkpoint
from xlnet_tf.layers.attention import Keys
from xlnet_tf.layers.base import Scope, Tensor
from xlnet_tf.layers.block import Block
from xlnet_tf.layers.dropout import dropout, fork, stirred
from xlnet_tf.layers.fusion import op_by_op
from xlnet_tf.layers.grid import Grid, pick
from xlnet_tf.layers.masks import View, Visibility
from xlnet_tf.layers.memory import remember
from xlnet_tf.layers.shared_weights import AttentionBiases, Embeddings
from xlnet_tf.models.inputs import checked_inputs, direction_of, visibility_of
from xlnet_tf.models.position_keys import PositionKeys

_NARROWEST_FUSED = 256
"""In a narrower model, compiling kernels takes longer than they save."""


@keras.saving.register_keras_serializable("xlnet_tf")
class XLNetBackbone(keras.Model):
    """XLNet without a head.

    >>> backbone = XLNetBackbone.from_checkpoint("xlnet-base-cased", mem_len=128)
    >>> first = backbone({"token_ids": ids})
    >>> second = backbone({"token_ids": next_ids, "memory": first["memory"]})

    Inputs, of which only the first is required. Masks are true for what may be seen.
        token_ids: [B, T].
        segment_ids: [B, T].
        padding_mask: [B, T].
        attention_mask: [B, T, T], by query and key, such as a permutation's.
        memory: [B, L, M, D].
        memory_mask: [B, M].
        backward: [B], true for the rows whose text is reversed.
        target_positions: [B, P], where the query stream asks. Without an `attention_mask`, the
            tokens there are hidden from every other position.
        output_positions: [B, Q], the only places where the last layer is needed.

    Outputs:
        hidden: [B, T, D], or [B, Q, D] with `output_positions`.
        query: [B, P, D], with `target_positions`.
        memory: [B, L, M, D], when `mem_len` is set; with `memory_mask` if any input was masked.
        layer_inputs: [B, L, T, D], when called with `layer_inputs=True`.

    Args:
        config: The model's shape.
        **options: The fields of `BackboneOptions`, and Keras's `dtype`, `name` and `trainable`.
            Also `fuse`, which says how the layers' kernels are run, and is not saved.
    """

    def __init__(self, config: ModelConfig | Mapping[str, Any], **options: Any) -> None:
        if not isinstance(config, ModelConfig | Mapping):
            raise needs_from_checkpoint(config)
        fuse = options.pop("fuse", op_by_op)
        for_keras = {k: options.pop(k) for k in ("dtype", "name", "trainable") if k in options}
        super().__init__(autocast=False, **for_keras)
        self.config = config if isinstance(config, ModelConfig) else ModelConfig.from_dict(config)
        self.options = BackboneOptions.from_keywords(options)
        fuse = fuse if self.config.d_model >= _NARROWEST_FUSED else op_by_op
        self.scope = Scope(self.options, self.dtype_policy.name, fuse)
        scope = self.scope / BACKBONE_SCOPE
        self.embeddings = Embeddings(scope, self.config, self.options.query_stream)
        self.biases = AttentionBiases(scope, self.config, self.options.segments)
        self.blocks = [Block(scope / f"layer_{i}", self.config) for i in range(self.config.n_layer)]
        self.positions = PositionKeys([block.attention for block in self.blocks], self.options)
        self.seed_generator = keras.random.SeedGenerator(self.options.seed)
        self.trainable = for_keras.get("trainable", True)
        self.built = True

    @classmethod
    def from_checkpoint(
        cls, path: files.Path, model_config_path: files.Path | None = None, **options: Any
    ) -> "XLNetBackbone":
        """Loads a release or a trained model. `options` are those of the constructor."""
        source = ModelSource.open(path, model_config_path)
        backbone = cls(source.config, **source.backbone_options() | options)
        restore(named_weights(backbone), source.checkpoint)
        return backbone

    def get_config(self) -> dict[str, Any]:
        for_keras = {"name": self.name, "dtype": self.scope.dtype, "trainable": self.trainable}
        return {"config": self.config.to_dict(), **self.options.to_dict(), **for_keras}

    def dropout_seed(self, seed: Tensor | None, training: bool | None) -> Tensor | None:
        """Returns the caller's seed; failing that, a fresh one in training, as under `fit`."""
        if seed is None and training:
            seed = self.seed_generator.next()
        return None if seed is None else stirred(seed)

    def call(
        self,
        inputs: Mapping[str, Tensor],
        training: bool | None = None,
        seed: Tensor | None = None,
        layer_inputs: bool = False,
    ) -> dict[str, Tensor]:
        options = self.options
        inputs = checked_inputs(inputs, self.config, options)
        seed = self.dropout_seed(seed, training)
        visibility = visibility_of(inputs, options)
        tokens = visibility.tokens
        direction = direction_of(inputs, options)
        position_keys = self.positions(visibility.num_keys, tokens.length, direction, seed)
        views, states = self._embed(inputs, visibility, seed)
        memories = (
            ops.unstack(inputs["memory"], len(self.blocks), 1) if "memory" in inputs else None
        )

        contents = []  # The content stream as it enters each layer, [S, D].
        for index, block in enumerate(self.blocks):
            contents.append(states[0])
            if block is self.blocks[-1] and "output_positions" in inputs:
                positions = inputs["output_positions"]
                views[0] = visibility.content(positions)
                states[0] = views[0].grid.to_list(pick(tokens.to_grid(states[0]), positions))
            memory = memories[index] if memories else None
            layer = functools.partial(
                self._layer, index, tokens, memory, position_keys, [*views], seed
            )
            layer = keras.remat(layer) if options.remat else layer
            states = list(layer(contents[-1], *states))

        outputs = {
            name: view.grid.to_grid(dropout(state, options.dropout, seed, name))
            for name, view, state in zip(("hidden", "query"), views, states, strict=False)
        }
        if layer_inputs:
            outputs["layer_inputs"] = ops.stack([tokens.to_grid(x) for x in contents], 1)
        if options.mem_len:
            outputs |= self._new_memory(contents, memories, visibility)
        return outputs

    def _embed(
        self, inputs: Mapping[str, Tensor], visibility: Visibility, seed: Tensor | None
    ) -> tuple[list[View], list[Tensor]]:
        """Returns the view and the first states, [S, D], of the content and any query stream."""
        token_ids = inputs["token_ids"]
        if "padding_mask" in inputs:
            token_ids *= ops.cast(inputs["padding_mask"], "int32")  # Any id may stand there.
        views = [visibility.content()]
        states = [self.embeddings(visibility.tokens.to_list(token_ids))]
        if "target_positions" in inputs:
            views.append(visibility.query(inputs["target_positions"]))
            states.append(self.embeddings.targets(views[1].grid.batch * views[1].grid.length))
        rate = self.options.dropout
        return views, [dropout(x, rate, seed, f"stream {i}") for i, x in enumerate(states)]

    def _layer(
        self,
        index: int,
        tokens: Grid,
        memory: Tensor | None,
        position_keys: Callable[[int], Tensor],
        views: Sequence[View],
        seed: Tensor | None,
        content: Tensor,
        *states: Tensor,
    ) -> list[Tensor]:
        """Moves each stream's `states` up one layer. All attend to the memory and `content`."""
        block, biases = self.blocks[index], self.biases.of_layer(index)
        keys = Keys(*block.attention.keys_and_values(content, tokens, memory), position_keys(index))
        return [
            block(x, keys=keys, view=view, biases=biases, seed=fork(seed, f"layer {index}, {i}"))
            for i, (x, view) in enumerate(zip(states, views, strict=True))
        ]

    def _new_memory(
        self, contents: Sequence[Tensor], memories: Sequence[Tensor] | None, visibility: Visibility
    ) -> dict[str, Tensor]:
        lengths = self.options.mem_len, self.options.reuse_len
        layers = [
            remember(old, ops.cast(visibility.tokens.to_grid(new), "float32"), *lengths)
            for old, new in zip(memories or [None] * len(contents), contents, strict=True)
        ]
        outputs = {"memory": ops.stack(layers, 1)}
        if (real := visibility.real_keys) is not None:
            boundary = visibility.memory_length
            outputs["memory_mask"] = remember(real[:, :boundary], real[:, boundary:], *lengths)
        return outputs
