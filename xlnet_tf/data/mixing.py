"""Which task each step trains. It follows from the step alone, so there is nothing to save."""

from collections.abc import Sequence

import numpy as np


def mixing_shares(sizes: Sequence[int], temperature: float) -> np.ndarray:
    """Returns each task's share of the steps: its size to the power of 1 / `temperature`."""
    weights = (np.array(sizes) / max(sizes)) ** (1 / temperature)
    weights = np.maximum(weights, 1e-300)  # `turn_at` divides by them.
    return weights / weights.sum()


def turn_at(step: int, shares: np.ndarray) -> tuple[int, int]:
    """Returns the task of `step`, and how many steps it has had before.

    A task's k-th turn falls due at (k + 1/2) / share, and steps take the turns in that order. So
    every stretch of a run has the right mix, which random draws would give only on average.
    """
    surely_past = max(0, step - len(shares))
    turns = np.floor(shares * surely_past).astype(np.int64)
    while True:
        task = int(np.argmin((turns + 0.5) / shares))
        if turns.sum() == step:
            return task, int(turns[task])
        turns[task] += 1
