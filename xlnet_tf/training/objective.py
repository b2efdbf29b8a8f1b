"""All that the trainer knows of what it trains."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from xlnet_tf.data.rows import Batch

if TYPE_CHECKING:
    from xlnet_tf.model.base import Tensor

STATE = "state"


@dataclasses.dataclass(frozen=True)
class Objective:
    weights: Mapping[str, Any]
    """The variables to train and to save, by their names in a checkpoint. Others that the loss
    reads are frozen: they get no gradient and no slots."""
    loss: Callable[[Mapping[str, Tensor], Tensor], tuple]
    """Maps a batch and a dropout seed to the summed loss and its number of terms, as float32
    scalars. With a `row_state`, the batch has `STATE`, and the new state is a third result.
    A weight that a batch's loss does not use is not moved by that step."""
    batches: Callable[[int, range], Batch]
    """Maps a step and a range of rows to those rows of that step's global batch. It is called
    once a step, in order, from another thread. Nothing else may affect its result."""
    row_state: np.ndarray | None = None
    """The first value of what each row of the batch carries from one step to the next."""
    steps_per_epoch: Fraction | int = 1
    """Batches may span passes over the data, so this need not be whole."""
