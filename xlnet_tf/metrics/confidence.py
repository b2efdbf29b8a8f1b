"""How far a model's probabilities can be trusted, and the temperature that mends them.

The method is temperature scaling (Guo et al. 2017, "On Calibration of Modern Neural Networks").
"""

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

_log = logging.getLogger(__name__)

CALIBRATION_ERROR = "eval_calibration_error"
UNCALIBRATED_ERROR = "eval_uncalibrated_error"

_COVERAGE, _COVERED_ACCURACY = "eval_coverage", "eval_covered_accuracy"
_LEVELS = (0.0, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99)
_BINS = 15
_TEMPERATURES = (0.01, 100.0)
_NO_SUCH_CLASS = -1e30


class Choices(NamedTuple):
    """The n times that a model chose among C classes for an example: once, or once a word."""

    logits: np.ndarray
    """[n, C], before any temperature."""
    chosen: np.ndarray
    """The classes [n]; or where any number may apply, whether each does, [n, C]."""
    gold: np.ndarray
    """Likewise."""

    @property
    def right(self) -> np.ndarray:
        same = self.chosen == self.gold
        return same.all(1) if same.ndim == 2 else same


# SciPy has these three, and is too large for an install that only predicts.


def softmax(logits: ArrayLike, axis: int = -1) -> np.ndarray:
    weights = np.exp(logits - np.max(logits, axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def log_softmax(logits: ArrayLike, axis: int = -1) -> np.ndarray:
    shifted = logits - np.max(logits, axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))


def cross_entropy(gold: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """Returns [n] for logits [n, C]. Against sets of classes, [n, C], it is the mean over C."""
    logits = np.asarray(logits, float)
    if gold.ndim == 2:
        return (np.logaddexp(0, logits) - gold * logits).mean(1)
    return -log_softmax(logits)[np.arange(len(gold)), gold]


def confidence(logits: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Returns [n]: the probability of each class, or whole set of classes, that was `chosen`."""
    if chosen.ndim == 2:
        return sigmoid(np.where(chosen, logits, -logits)).prod(1)
    return softmax(logits, 1)[np.arange(len(chosen)), chosen]


def fit_temperature(choices: Sequence[Choices]) -> float:
    """Returns the divisor of the logits under which the true classes are likeliest."""
    from scipy.optimize import minimize_scalar  # Slow to import.

    width = max(choice.logits.shape[1] for choice in choices)  # Questions differ in their options.
    logits = np.concatenate([_widened(choice.logits, width) for choice in choices], dtype=float)
    gold = np.concatenate([choice.gold for choice in choices])

    def loss(log_temperature: float) -> float:
        return cross_entropy(gold, logits / np.exp(log_temperature)).mean()

    return float(np.exp(minimize_scalar(loss, bounds=np.log(_TEMPERATURES), method="bounded").x))


def calibrating_temperature(choices: Sequence[Choices]) -> float:
    """Like `fit_temperature`, and logs what it gains. Without a mistake, it is 1."""
    if all(choice.right.all() for choice in choices):
        _log.warning("The dev set has no mistake to calibrate on, so the temperature stays 1.")
        return 1.0
    temperature = fit_temperature(choices)
    _log.info(
        "The temperature is %.3g. The calibration error on dev goes from %.4f to %.4f.",
        temperature,
        *(confidence_scores(choices, t, None)[CALIBRATION_ERROR] for t in (1, temperature)),
    )
    return temperature


def calibration_error(confidences: np.ndarray, right: np.ndarray) -> float:
    """Returns the mean gap between confidence and accuracy, over equal ranges of confidence."""
    bins = np.minimum(confidences * _BINS, _BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidences - right)).sum() / len(right))


def confidence_scores(
    choices: Iterable[Choices], temperature: float, min_confidence: float | None
) -> dict[str, float]:
    """Returns the calibration error, and accuracy against coverage.

    Coverage is the share of the choices that reach a level of confidence. The usual levels have
    keys such as `eval_coverage/0.9`, and that of `min_confidence` has no slash.
    """
    columns = [
        (c.right, confidence(c.logits, c.chosen), confidence(c.logits / temperature, c.chosen))
        for c in choices
    ]
    right, before, after = map(np.concatenate, zip(*columns, strict=True))
    scores = {CALIBRATION_ERROR: calibration_error(after, right)}
    if temperature != 1:
        scores[UNCALIBRATED_ERROR] = calibration_error(before, right)
    levels = {} if min_confidence is None else {"": min_confidence}
    for suffix, level in (levels | {f"/{level:g}": level for level in _LEVELS}).items():
        covered = after >= level
        scores[_COVERAGE + suffix] = float(covered.mean())
        scores[_COVERED_ACCURACY + suffix] = float(right[covered].sum() / max(covered.sum(), 1))
    return scores


def coverage_table(scores: Mapping[str, float]) -> str:
    """Returns accuracy against coverage as lines of text; "" if the scores do not have it."""
    if CALIBRATION_ERROR not in scores:
        return ""
    lines = ["min_confidence  coverage  accuracy"]
    for level in _LEVELS:
        coverage, accuracy = (scores[f"{key}/{level:g}"] for key in (_COVERAGE, _COVERED_ACCURACY))
        if coverage:
            lines.append(f"{level:14.2f}{coverage:10.3f}{accuracy:10.3f}")
    return "\n".join(lines)


def _widened(logits: np.ndarray, width: int) -> np.ndarray:
    missing = width - logits.shape[1]
    return np.pad(logits, [(0, 0), (0, missing)], constant_values=_NO_SUCH_CLASS)
