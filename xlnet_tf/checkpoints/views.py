"""A checkpoint as a new run starts from it: with fewer layers, more tokens, or other labels."""

import functools
import re
from collections.abc import Mapping, Sequence

import numpy as np

from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.weights import ADDED_ROWS, BACKBONE_SCOPE, EMBEDDINGS, OUTPUT_SCOPE
from xlnet_tf.errors import XLNetError

_LAYER = re.compile(rf"{BACKBONE_SCOPE}/layer_(?P<index>\d+)/(?P<rest>.*)")
_STACKED = {"r_w_bias": 3, "r_r_bias": 3, "r_s_bias": 3, "seg_embed": 4}
"""The weights that can hold all layers along their first axis, with their rank when they do."""


class _View(Checkpoint):
    """Has the files of `original`. `sources` gives each array's name there, or else its values."""

    def __init__(self, original: Checkpoint, sources: Mapping[str, str | np.ndarray]) -> None:
        super().__init__(original.prefix)
        self._original, self._sources = original, sources

    @functools.cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {
            name: self._original.shapes[source] if isinstance(source, str) else source.shape
            for name, source in self._sources.items()
        }

    def _read(self, name: str) -> np.ndarray:
        source = self._sources[name]
        return self._original.read(source) if isinstance(source, str) else source


def evenly_spaced(count: int, n_layer: int) -> list[int]:
    """Returns `count` of `n_layer` layers: the lowest, the highest if two or more, and between."""
    if not isinstance(count, int | np.integer) or not 1 <= count <= n_layer:
        raise XLNetError(f"keep_layers must be from 1 to the model's {n_layer}, not {count!r}.")
    return np.linspace(0, n_layer - 1, count).round().astype(int).tolist()


def with_layers(checkpoint: Checkpoint, layers: Sequence[int]) -> Checkpoint:
    """Returns the model that has only these layers, numbered anew from 0."""
    sources: dict[str, str | np.ndarray] = {}
    for name, shape in checkpoint.shapes.items():
        if found := _LAYER.fullmatch(name):
            if (index := int(found["index"])) in layers:
                sources[f"{BACKBONE_SCOPE}/layer_{layers.index(index)}/{found['rest']}"] = name
        elif _STACKED.get(name.removeprefix(f"{BACKBONE_SCOPE}/")) == len(shape):
            sources[name] = checkpoint.read(name)[list(layers)]
        else:
            sources[name] = name
    return _View(checkpoint, sources)


def with_token_rows(
    checkpoint: Checkpoint, num_pieces: int, spellings: Sequence[list[int]]
) -> Checkpoint:
    """Returns the model with new tokens after its first `num_pieces`, one for each spelling.

    A token starts as the mean of the pieces that spelled it, so it means what it meant.
    """
    sources: dict[str, str | np.ndarray] = {name: name for name in checkpoint.shapes}
    for name in sources.keys() & {EMBEDDINGS, f"{OUTPUT_SCOPE}/bias"}:
        old = checkpoint.read(name)
        new = np.stack([old[ids].mean(0) for ids in spellings])
        sources[name] = np.concatenate([old[:num_pieces], new])
        sources |= {ADDED_ROWS: new} if name == EMBEDDINGS else {}
    return _View(checkpoint, sources)


def with_outputs(checkpoint: Checkpoint, layer: str, rows: Sequence[int | None]) -> Checkpoint:
    """Returns the model whose dense `layer` has these of its outputs, and a new one for each None.

    A new output is the mean of the old ones, so its logit is not the highest until it is trained.
    Without any `rows`, the layer is left out.
    """
    sources: dict[str, str | np.ndarray] = {name: name for name in checkpoint.shapes}
    for name in (f"{layer}/kernel", f"{layer}/bias"):
        del sources[name]
        if rows:
            old = checkpoint.read(name)
            outputs = [old.mean(-1) if row is None else old[..., row] for row in rows]
            sources[name] = np.stack(outputs, -1)
    return _View(checkpoint, sources)
