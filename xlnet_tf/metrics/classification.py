"""Scores of classes and of regression. A score that is undefined for the data is 0.

scikit-learn and SciPy take a second to import, so each function does that when it is first called.
"""

import contextlib
import warnings
from collections.abc import Iterator, Sequence

import numpy as np

from xlnet_tf.metrics.scores import from_counts, label_scores


def class_scores(gold: np.ndarray, logits: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """Scores one class an example. With two classes, `eval_f1` is the second's.

    Args:
        gold: The right classes, int [n].
        logits: [n, C].
        predicted: The chosen classes, int [n].
    """
    from scipy.special import log_softmax
    from sklearn import metrics

    gold, predicted, logits = np.asarray(gold), np.asarray(predicted), np.asarray(logits, float)
    varies = len(np.unique(gold)) > 1 and len(np.unique(predicted)) > 1
    with _few_examples_allowed():
        scores = {
            "eval_accuracy": metrics.accuracy_score(gold, predicted),
            "eval_loss": -log_softmax(logits, axis=1)[np.arange(len(gold)), gold].mean(),
            "eval_macro_f1": metrics.f1_score(gold, predicted, average="macro", zero_division=0),
            "eval_matthews": metrics.matthews_corrcoef(gold, predicted) if varies else 0,
        }
        if logits.shape[1] == 2:
            scores["eval_f1"] = metrics.f1_score(gold, predicted, zero_division=0)
    return {name: float(score) for name, score in scores.items()}


def multi_label_scores(
    gold: np.ndarray, logits: np.ndarray, predicted: np.ndarray
) -> dict[str, float]:
    """Scores sets of classes, each [n, C]. For accuracy, an example's whole set must be right."""
    right, found, wanted = _counts(gold, predicted, logits.shape[1])
    f1_by_class = 2 * right / np.maximum(found + wanted, 1)
    return {
        "eval_accuracy": float(np.all(gold == predicted, 1).mean()),
        "eval_loss": float(np.mean(np.logaddexp(0, logits) - gold * logits)),
        "eval_micro_f1": from_counts(right.sum(), found.sum(), wanted.sum())["eval_f1"],
        "eval_macro_f1": float(f1_by_class.sum() / max(np.count_nonzero(found + wanted), 1)),
    }


def scores_by_class(
    gold: np.ndarray, predicted: np.ndarray, labels: Sequence[str]
) -> dict[str, float]:
    """Scores each class by itself. The arrays hold classes, [n], or sets of them, [n, C]."""
    return label_scores(zip(labels, *_counts(gold, predicted, len(labels)), strict=True))


def regression_scores(gold: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """Scores numbers, each [n]. The loss is the mean squared error."""
    from scipy import stats

    gold, predicted = np.asarray(gold, float), np.asarray(predicted, float)
    varies = np.ptp(gold) > 0 and np.ptp(predicted) > 0
    return {
        "eval_pearsonr": float(stats.pearsonr(gold, predicted)[0]) if varies else 0.0,
        "eval_spearmanr": float(stats.spearmanr(gold, predicted)[0]) if varies else 0.0,
        "eval_loss": float(np.mean((gold - predicted) ** 2)),
    }


def _counts(gold: np.ndarray, predicted: np.ndarray, num_classes: int) -> list[np.ndarray]:
    """Returns how often each class was rightly predicted, predicted at all, and true."""
    if gold.ndim == 2:
        return [sets.sum(0, int) for sets in (gold * predicted, predicted, gold)]
    groups = (gold[gold == predicted], predicted, gold)
    return [np.bincount(classes, minlength=num_classes) for classes in groups]


@contextlib.contextmanager
def _few_examples_allowed() -> Iterator[None]:
    """Silences scikit-learn's guess that many classes among few examples mean regression."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        yield
