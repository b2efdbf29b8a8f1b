import math

import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax
from sklearn import metrics

from xlnet_tf.metrics.confidence import cross_entropy
from xlnet_tf.tasks.classification import scores as classification
from xlnet_tf.tasks.classification.confusion import confusion_counts, confusion_picture

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


def class_scores(gold, logits, predicted):
    gold, logits = np.array(gold), np.array(logits)
    loss = cross_entropy(gold, logits).mean()
    return classification.class_scores(gold, np.array(predicted), logits.shape[1], loss)


def test_many_classes_equal_scikit_learn():
    random = np.random.default_rng(0)
    gold, logits = random.integers(0, 9, 200), random.normal(size=(200, 9))
    scores = class_scores(gold, logits, logits.argmax(1))
    assert scores["eval_matthews"] == pytest.approx(
        metrics.matthews_corrcoef(gold, logits.argmax(1))
    )
    assert scores["eval_loss"] == pytest.approx(metrics.log_loss(gold, softmax(logits, 1)))


def test_two_classes():
    gold, predicted = np.array([1, 1, 1, 0]), np.array([1, 1, 0, 0])
    assert class_scores(gold, np.zeros((4, 2)), predicted) == pytest.approx(
        {
            "eval_accuracy": 0.75,
            "eval_loss": math.log(2),
            "eval_f1": 0.8,
            "eval_macro_f1": (0.8 + 2 / 3) / 2,
            "eval_matthews": 1 / math.sqrt(3),
        }
    )


def test_regression():
    scores = classification.regression_scores([1, 2, 3], [1, 2, 6])
    expected = {"eval_pearsonr": 5 / math.sqrt(28), "eval_spearmanr": 1, "eval_loss": 3}
    assert scores == pytest.approx(expected | {"eval_mae": 1, "eval_r2": 1 - 9 / 2})


def test_undefined_scores_are_zero():
    scores = class_scores([0], [[-1e4, 1e4]], [1])
    assert (scores["eval_matthews"], scores["eval_f1"], scores["eval_loss"]) == (0, 0, 2e4)
    assert classification.regression_scores([1, 2], [3, 3])["eval_pearsonr"] == 0
    assert classification.regression_scores([1], [3])["eval_spearmanr"] == 0


@pytest.mark.parametrize("shape", [(40,), (40, 4)], ids=["one class", "several"])
def test_scores_by_class_equal_scikit_learn(shape):
    gold, predicted = np.random.default_rng(0).integers(0, 4 // len(shape), (2, *shape))
    scores = classification.scores_by_class(gold, predicted, "abcd")
    expected = metrics.precision_recall_fscore_support(gold, predicted)
    for name, values in zip(("precision", "recall", "f1", "support"), expected, strict=True):
        assert [scores[f"eval_{name}/{label}"] for label in "abcd"] == pytest.approx(values)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_multi_label_scores_equal_scikit_learn(form):
    random = np.random.default_rng(0)
    gold, logits = random.integers(0, 2, (600, 3)).astype(bool), random.normal(size=(600, 3))
    loss = cross_entropy(gold, logits).mean()
    assert classification.multi_label_scores(form(gold), logits > 0, 3, loss) == pytest.approx(
        {
            "eval_accuracy": metrics.accuracy_score(gold, logits > 0),
            "eval_loss": metrics.log_loss(gold.ravel(), 1 / (1 + np.exp(-logits.ravel()))),
            "eval_micro_f1": metrics.f1_score(gold, logits > 0, average="micro"),
            "eval_macro_f1": metrics.f1_score(gold, logits > 0, average="macro"),
        }
    )


def test_the_confusion_matrix_has_a_row_for_each_true_class():
    gold, predicted = np.array([0, 0, 2, 2, 1]), np.array([0, 2, 2, 1, 0])
    assert confusion_counts(gold, predicted, np.array([0, 2])).tolist() == [[1, 1], [0, 1]]
    picture = confusion_picture(gold, predicted, ["$\\bad$", "猫", "c"])
    assert (picture.dtype, picture.shape[2]) == (np.uint8, 3)
    assert (picture[..., 2] > picture[..., 0]).any()
