"""Moving weights between checkpoints and variables, which bear the same names."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from xlnet_tf import files
from xlnet_tf.checkpoints.bundle import Checkpoint, require_finite
from xlnet_tf.errors import XLNetError

if TYPE_CHECKING:
    import keras

BACKBONE_SCOPE = "model/transformer"
OUTPUT_SCOPE = "model/lm_loss"
"""A language model's output bias."""
EMBEDDINGS = f"{BACKBONE_SCOPE}/word_embedding/lookup_table"
ADDED_ROWS = f"{BACKBONE_SCOPE}/word_embedding/added_rows"
"""The embeddings of added tokens, in a run that froze the others. They count as an adapter."""


def named_weights(model: "keras.Layer") -> dict[str, "keras.Variable"]:
    """Returns a Keras layer's weights by their names in a checkpoint."""
    return {checkpoint_name(variable): variable for variable in model.weights}


def checkpoint_name(variable: "keras.Variable") -> str:
    # Keras allows no slash in a name, so our layers write a dot for it.
    return getattr(variable, "checkpoint_name", variable.name.replace(".", "/"))


def adapter_names(kernel: str) -> tuple[str, str]:
    """Returns the names of LoRA's A and B for the kernel of this name."""
    layer = kernel.rpartition("/")[0]
    return f"{layer}/lora_a", f"{layer}/lora_b"


def is_adapter(name: str) -> bool:
    return name in (*adapter_names(name), ADDED_ROWS)


def merged(kernel: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Returns W + A B, as `model/layers.py` defines them."""
    return kernel + (a @ b).reshape(kernel.shape)


def merged_arrays(model: "keras.Layer") -> dict[str, np.ndarray]:
    """Returns a Keras layer's weights as an ordinary checkpoint has them, without adapters."""
    arrays = {name: weight.numpy() for name, weight in named_weights(model).items()}
    for name in [name for name in arrays if name.endswith("/kernel")]:
        a, b = adapter_names(name)
        if a in arrays:
            arrays[name] = merged(arrays[name], arrays.pop(a), arrays.pop(b))
    for name, array in arrays.items():
        require_finite(array, name, "The model")
    return arrays


def restore(
    variables: Mapping[str, "keras.Variable"], checkpoint: Checkpoint, allow_new_head: bool = False
) -> list[str]:
    """Assigns each variable its stored value, and returns the names of those left as they were.

    With `allow_new_head`, a layer outside the backbone may be absent or have another shape. That
    is how a run starts, so adapters are then new too, and those of the checkpoint stay merged.
    """
    if allow_new_head:
        variables = {name: v for name, v in variables.items() if name not in adapter_names(name)}
    elif any(map(is_adapter, variables)):
        checkpoint = checkpoint.unmerged()
    unfit = [n for n, v in variables.items() if checkpoint.shapes.get(n) != tuple(v.shape)]
    for name in unfit:
        is_backbone = name.startswith(BACKBONE_SCOPE)
        if is_backbone or not allow_new_head:
            raise _misfit(name, tuple(variables[name].shape), checkpoint, is_backbone)
    # By name is the order in a run's file. Each step back would fetch a block of a bucket's again.
    for name in sorted(variables.keys() - unfit):
        variables[name].assign(checkpoint.read(name))
    return unfit


class StoredValues:
    """Fills a model while it is built. Restoring afterwards would hold a second embedding table.

    A bucket is read only by `finish`, which goes in the file's order.
    """

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint: Checkpoint | None = checkpoint
        self._given: set[str] = set()

    def __call__(self, name: str, shape: tuple[int, ...]) -> np.ndarray | None:
        if not (checkpoint := self._checkpoint):  # A head that is added later is new.
            return None
        if files.is_remote(checkpoint.prefix) or checkpoint.shapes.get(name) != shape:
            return np.zeros(shape, np.float32)
        self._given.add(name)
        return checkpoint.read(name)

    def finish(self, variables: Mapping[str, "keras.Variable"]) -> None:
        """Restores the others, or names one that the checkpoint lacks."""
        checkpoint, self._checkpoint = self._checkpoint, None
        assert checkpoint
        restore({name: v for name, v in variables.items() if name not in self._given}, checkpoint)


def blank_backbone(name: str, shape: tuple[int, ...]) -> np.ndarray | None:
    """First values for a model whose backbone will be restored: quicker than drawing them."""
    return np.zeros(shape, np.float32) if name.startswith(BACKBONE_SCOPE) else None


def _misfit(name: str, shape: tuple, checkpoint: Checkpoint, is_backbone: bool) -> XLNetError:
    if name in checkpoint.shapes:
        return XLNetError(
            f"{checkpoint.prefix} is of another shape: {name} is {list(checkpoint.shapes[name])} "
            f"there, and the model needs {list(shape)}."
        )
    if is_backbone:
        return XLNetError(f"{checkpoint.prefix} lacks the backbone weight {name}.")
    if name.startswith(OUTPUT_SCOPE):
        return XLNetError(
            f"{checkpoint.prefix} is not a language model: it lacks {name}. "
            "Use a release, or a model from run_pretraining."
        )
    return XLNetError(
        f"{checkpoint.prefix} has no head for this task: it lacks {name}. Fine-tune it first."
    )
