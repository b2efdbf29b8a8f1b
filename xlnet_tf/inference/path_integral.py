"""Splits a function's change along a path among its inputs, by adaptive Simpson quadrature.

A transformer's logit may make most of its change on a short stretch of the path, which evenly
spaced steps miss. Here the error of every stretch is known exactly, since its shares must add up
to the difference of the function's values at its ends. So the steps go where they are needed.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Path = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""Maps n points of [0, 1] to the function's values [n], and its slope by input [n, T]."""

_FIRST_PANELS = 8
_PANELS_HALVED_AT_ONCE = 4
_RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE = 0.01, 1e-4


class Integral(NamedTuple):
    shares: np.ndarray
    """[T]: each input's share of `last - first`."""
    first: float
    last: float
    """The function's values at 0 and at 1."""

    @property
    def remainder(self) -> float:
        """The change that the shares do not account for."""
        return self.last - self.first - float(self.shares.sum())

    @property
    def tolerance(self) -> float:
        return max(_RELATIVE_TOLERANCE * abs(self.last - self.first), _ABSOLUTE_TOLERANCE)


def integrate(path: Path, max_steps: int, precision: float = 0.0) -> Integral:
    """Halves the worst panels until the errors are within the tolerance, or the steps are spent.

    A panel is three points in a row, and shares its ends with its neighbours. `precision` is the
    relative rounding error of the function's values, which no halving would mend.
    """
    points = np.linspace(0, 1, 2 * _FIRST_PANELS + 1)
    values, slopes = path(points)
    while True:
        starts, middles, ends = points[:-1:2], points[1::2], points[2::2]
        mean_slopes = (slopes[:-1:2] + 4 * slopes[1::2] + slopes[2::2]) / 6
        shares = (ends - starts)[:, None] * mean_slopes  # [panels, T]
        rounding = 2 * precision * np.abs(values).max()
        errors = np.maximum(np.abs(np.diff(values[::2]) - shares.sum(1)) - rounding, 0)
        integral = Integral(shares.sum(0), float(values[0]), float(values[-1]))
        affordable = min(_PANELS_HALVED_AT_ONCE, (max_steps - len(points)) // 2)
        if errors.sum() <= integral.tolerance or affordable < 1:
            return integral

        worst = np.argsort(errors)[-affordable:]
        added = np.concatenate([(starts + middles)[worst], (middles + ends)[worst]]) / 2
        added_values, added_slopes = path(added)
        points = np.concatenate([points, added])
        order = np.argsort(points)
        points = points[order]
        values = np.concatenate([values, added_values])[order]
        slopes = np.concatenate([slopes, added_slopes])[order]
