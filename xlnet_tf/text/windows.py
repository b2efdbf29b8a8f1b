"""How a passage that is too long for one row is cut into overlapping windows.

The rules work on numbers, on arrays and, given TensorFlow's `minimum` and `maximum`, on tensors.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

_CONTEXT_WEIGHT = 100  # The original adds 0.01 of the window's length; integers tie exactly.


class Window(NamedTuple):
    """A run of a passage's tokens."""

    start: int
    length: int


def window_step(room: Any, stride: Any, minimum: Callable = np.minimum) -> Any:
    """Returns how far apart windows of `room` tokens start. They never leave a gap."""
    return minimum(room, stride)


def window_count(num_tokens: Any, room: Any, step: Any, maximum: Callable = np.maximum) -> Any:
    """Returns how many windows reach the passage's end. An empty passage has one."""
    return 1 + (maximum(num_tokens - room, 0) + step - 1) // step


def context_score(token: Any, start: Any, length: Any, minimum: Callable = np.minimum) -> Any:
    """Returns how well a window surrounds a token that it holds."""
    left, right = token - start, start + length - 1 - token
    return _CONTEXT_WEIGHT * minimum(left, right) + length


def cut_windows(num_tokens: int, room: int, stride: int) -> list[Window]:
    """Returns the windows of a passage. Each has `room` tokens, but the last may have fewer."""
    step = int(window_step(room, stride))
    starts = range(0, window_count(num_tokens, room, step) * step, step)
    return [Window(start, min(room, num_tokens - start)) for start in starts]


def best_windows(windows: list[Window]) -> np.ndarray:
    """Returns, for each token, the index of the window that scores best; the first on a tie."""
    num_tokens = windows[-1].start + windows[-1].length
    best, best_scores = np.zeros(num_tokens, int), np.zeros(num_tokens, int)
    for index, (start, length) in enumerate(windows):
        tokens = np.arange(start, start + length)
        scores = context_score(tokens, start, length)
        wins = scores > best_scores[tokens]
        best[tokens[wins]], best_scores[tokens[wins]] = index, scores[wins]
    return best
