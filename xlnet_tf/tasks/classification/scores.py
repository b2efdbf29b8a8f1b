"""Scores of classes and of regression. A score that is undefined for the data is 0.

scikit-learn and SciPy's statistics take a second to import, so that waits for the first call.
"""

import contextlib
import math
import warnings
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from xlnet_tf.metrics.scores import from_counts, label_scores

if TYPE_CHECKING:
    from scipy import sparse

Classes: TypeAlias = "np.ndarray | sparse.csr_array"
"""A class an example, int [n]; or the classes that apply, bool [n, C], which may be sparse."""


def class_scores(
    gold: np.ndarray, predicted: np.ndarray, num_classes: int, loss: float
) -> dict[str, float]:
    """Scores one class an example, int [n]. With two classes, `eval_f1` is the second's."""
    from sklearn import metrics

    with _few_examples_allowed():
        scores = {
            "eval_accuracy": metrics.accuracy_score(gold, predicted),
            "eval_loss": loss,
            "eval_macro_f1": metrics.f1_score(gold, predicted, average="macro", zero_division=0),
            "eval_matthews": _matthews(*_counts(gold, predicted, num_classes)),
        }
        if num_classes == 2:
            scores["eval_f1"] = metrics.f1_score(gold, predicted, zero_division=0)
    return {name: float(score) for name, score in scores.items()}


def multi_label_scores(
    gold: Classes, predicted: np.ndarray, num_classes: int, loss: float
) -> dict[str, float]:
    """Scores sets of classes, each [n, C]. For accuracy, an example's whole set must be right."""
    right, found, wanted = _counts(gold, predicted, num_classes)
    f1_by_class = 2 * right / np.maximum(found + wanted, 1)
    rows, classes = gold.nonzero()
    hits = np.bincount(rows, predicted[rows, classes], len(predicted))
    return {
        "eval_accuracy": float(np.mean((hits == gold.sum(1)) & (hits == predicted.sum(1)))),
        "eval_loss": float(loss),
        "eval_micro_f1": from_counts(right.sum(), found.sum(), wanted.sum())["eval_f1"],
        "eval_macro_f1": float(f1_by_class.sum() / max(np.count_nonzero(found + wanted), 1)),
    }


def scores_by_class(
    gold: Classes, predicted: np.ndarray, labels: Sequence[str]
) -> dict[str, float]:
    """Scores each class by itself."""
    return label_scores(zip(labels, *_counts(gold, predicted, len(labels)), strict=True))


def regression_scores(
    gold: np.ndarray, predicted: np.ndarray, columns: Sequence[str] = ()
) -> dict[str, float]:
    """Scores numbers, each [n] or [n, C]. The loss is the mean squared error.

    Of several targets, these are the means, and each also has its own under its column's name.
    """
    gold, predicted = (np.asarray(x, float).reshape(len(gold), -1).T for x in (gold, predicted))
    by_target = list(map(_target_scores, gold, predicted))
    scores = {name: float(np.mean([own[name] for own in by_target])) for name in by_target[0]}
    if len(by_target) == len(columns) > 1:
        for column, own in zip(columns, by_target, strict=True):
            scores |= {f"{name}/{column.strip()}": score for name, score in own.items()}
    return scores


def _target_scores(gold: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    from scipy import stats

    varies, squared_error = np.ptp(gold) > 0 and np.ptp(predicted) > 0, (gold - predicted) ** 2
    return {
        "eval_pearsonr": float(stats.pearsonr(gold, predicted)[0]) if varies else 0.0,
        "eval_spearmanr": float(stats.spearmanr(gold, predicted)[0]) if varies else 0.0,
        "eval_loss": float(squared_error.mean()),
        "eval_mae": float(np.abs(gold - predicted).mean()),
        "eval_r2": float(1 - squared_error.mean() / gold.var()) if np.ptp(gold) else 0.0,
    }


def _counts(gold: Classes, predicted: np.ndarray, num_classes: int) -> list[np.ndarray]:
    """Returns how often each class was rightly predicted, predicted at all, and true."""
    if gold.ndim == 2:
        rows, classes = gold.nonzero()
        is_found, found = predicted[rows, classes] > 0, predicted.sum(0, int)
    else:
        classes, is_found = gold, gold == predicted
        found = np.bincount(predicted, minlength=num_classes)
    right, wanted = (np.bincount(c, minlength=num_classes) for c in (classes[is_found], classes))
    return [right, found, wanted]


def _matthews(right: np.ndarray, found: np.ndarray, wanted: np.ndarray) -> float:
    """scikit-learn's goes by way of a matrix of C x C, which takes gigabytes for many classes."""
    total = float(wanted.sum())
    spread = (total**2 - float(found @ found)) * (total**2 - float(wanted @ wanted))
    return (right.sum() * total - float(found @ wanted)) / math.sqrt(spread) if spread else 0.0


@contextlib.contextmanager
def _few_examples_allowed() -> Iterator[None]:
    """Silences scikit-learn's guess that many classes among few examples mean regression."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        yield
