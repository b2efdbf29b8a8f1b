"""A model's weights without the state of its training, from one checkpoint or from several."""

import logging
import os

import numpy as np

from xlnet_tf.checkpoints.bundle import Checkpoint, is_weight
from xlnet_tf.checkpoints.folder import list_checkpoints
from xlnet_tf.errors import XLNetError

_log = logging.getLogger(__name__)


def mean_weights(newest: Checkpoint, count: int = 1) -> dict[str, np.ndarray]:
    """Returns the mean of `count` checkpoints: `newest`, and those before it in its folder."""
    shapes = _weight_shapes(newest)
    if count == 1:
        return {name: newest.read(name) for name in shapes}
    checkpoints = _last(newest, count)
    for checkpoint in checkpoints:
        if _weight_shapes(checkpoint) != shapes:
            raise XLNetError(f"{checkpoint.prefix} and {newest.prefix} are of different models.")
    _log.info("Averaging %s.", ", ".join(map(_stem, checkpoints)))
    return {name: _mean([c.read(name) for c in checkpoints]) for name in shapes}


def _last(newest: Checkpoint, count: int) -> list[Checkpoint]:
    checkpoints = list_checkpoints(newest.folder)
    stems = list(map(_stem, checkpoints))
    available = stems.index(_stem(newest)) + 1 if _stem(newest) in stems else 1
    if count > available:
        raise XLNetError(
            f"--average_last={count}, but {newest.folder} has only {available} "
            f"up to {_stem(newest)}."
        )
    return checkpoints[available - count : available]


def _mean(arrays: list[np.ndarray]) -> np.ndarray:
    return np.mean(arrays, axis=0, dtype=np.float64).astype(arrays[-1].dtype)


def _weight_shapes(checkpoint: Checkpoint) -> dict[str, tuple[int, ...]]:
    return {name: shape for name, shape in checkpoint.shapes.items() if is_weight(name)}


def _stem(checkpoint: Checkpoint) -> str:
    return os.path.basename(checkpoint.prefix)
