"""One table of the weights' names in a checkpoint and in transformers, read in both directions."""

from collections.abc import Iterator, Mapping

import numpy as np

from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.checkpoints.heads import Link, dense, layer_norm
from xlnet_tf.checkpoints.weights import BACKBONE_SCOPE, EMBEDDINGS
from xlnet_tf.errors import XLNetError

BACKBONE_MODULE = "transformer"
ATTENTION_BIASES = ("r_w_bias", "r_r_bias", "r_s_bias")


def backbone_links(config: ModelConfig) -> Iterator[Link]:
    ours, theirs = BACKBONE_SCOPE, BACKBONE_MODULE
    layers, width, heads = config.n_layer, config.d_model, (config.n_head, config.d_head)
    table = (config.n_token, width)
    yield Link(EMBEDDINGS, (f"{theirs}.word_embedding.weight",), table)
    yield Link(f"{ours}/mask_emb/mask_emb", (f"{theirs}.mask_emb",), (1, 1, width), optional=True)
    for name in (*ATTENTION_BIASES, "seg_embed"):
        shape = (2, *heads) if name == "seg_embed" else heads
        stacked = config.untie_r or name == "seg_embed"
        yield Link(
            f"{ours}/{name}",
            in_each_layer(name, layers),
            (layers, *shape) if stacked else shape,
            stacked=stacked,
            optional=name in ("r_s_bias", "seg_embed"),
        )
    for i in range(layers):
        yield from _layer_links(f"{ours}/layer_{i}", f"{theirs}.layer.{i}", config)


def in_each_layer(name: str, layers: int) -> tuple[str, ...]:
    return tuple(f"{BACKBONE_MODULE}.layer.{i}.rel_attn.{name}" for i in range(layers))


def _layer_links(ours: str, theirs: str, config: ModelConfig) -> Iterator[Link]:
    width, inner = config.d_model, config.d_inner
    for name in "qkvro":
        shape = (width, config.n_head, config.d_head)
        yield Link(f"{ours}/rel_attn/{name}/kernel", (f"{theirs}.rel_attn.{name}",), shape)
    for part in ("rel_attn", "ff"):
        yield from layer_norm(f"{ours}/{part}/LayerNorm", f"{theirs}.{part}.layer_norm", width)
    yield from dense(f"{ours}/ff/layer_1", f"{theirs}.ff.layer_1", width, inner)
    yield from dense(f"{ours}/ff/layer_2", f"{theirs}.ff.layer_2", inner, width)


def to_theirs(
    links: list[Link], weights: Mapping[str, np.ndarray], source: str
) -> dict[str, np.ndarray]:
    tensors = {}
    for link in links:
        if link.optional and link.ours not in weights:
            value = np.zeros(link.shape, np.float32)
        else:
            value = _checked(weights, link.ours, link.shape, source)
        value = link.as_theirs(value)
        for i, name in enumerate(link.theirs):
            tensors[name] = value[i] if link.stacked else value.T if link.transposed else value
    return tensors


def to_ours(
    links: list[Link], tensors: Mapping[str, np.ndarray], source: str
) -> dict[str, np.ndarray]:
    weights = {}
    for link in links:
        if link.optional and not any(name in tensors for name in link.theirs):
            continue
        shape = (*link.shape[:-1], link.their_outputs or link.shape[-1])
        shape = shape[1:] if link.stacked else shape[:: -1 if link.transposed else 1]
        parts = [_checked(tensors, name, shape, source) for name in link.theirs]
        value = np.stack(parts) if link.stacked else parts[0].T if link.transposed else parts[0]
        if not link.optional or value.any():
            weights[link.ours] = link.as_ours(value)
    return weights


def _checked(arrays: Mapping[str, np.ndarray], name: str, shape: tuple, source: str) -> np.ndarray:
    if name not in arrays:
        raise XLNetError(f"{source} lacks the weight {name}.")
    if arrays[name].shape != shape:
        raise XLNetError(
            f"{source} does not fit its config: {name} is {list(arrays[name].shape)}, "
            f"and should be {list(shape)}."
        )
    return arrays[name]
