import numpy as np
import pytest
from scipy.special import expit, softmax

from xlnet_tf.metrics import confidence
from xlnet_tf.metrics.confidence import Choices


def drawn(random, width, temperature, several=False):
    """Returns choices whose true classes follow their logits at this temperature."""
    logits = random.normal(0, 4, (8000, width))
    if several:
        return Choices(
            logits, logits > 0, random.random(logits.shape) < expit(logits / temperature)
        )
    gold = random.multinomial(1, softmax(logits / temperature, 1)).argmax(1)
    return Choices(logits, logits.argmax(1), gold)


@pytest.mark.parametrize("temperature", [0.5, 3])
@pytest.mark.parametrize(("widths", "several"), [([5], False), ([2, 4], False), ([3], True)])
def test_the_true_temperature_is_found(temperature, widths, several):
    random = np.random.default_rng(0)
    fitted_to, others = (
        [drawn(random, width, temperature, several) for width in widths] for _ in range(2)
    )
    found = confidence.fit_temperature(fitted_to)
    assert found == pytest.approx(temperature, rel=0.05)
    scores = confidence.confidence_scores(others, found, None)
    assert scores["eval_calibration_error"] < 0.02 < scores["eval_uncalibrated_error"]


def test_the_scores_of_four_answers():
    sure = np.array([0.96, 0.96, 0.75, 0.55])
    logits = np.log([sure, 1 - sure]).T
    choices = Choices(logits, np.zeros(4, int), np.array([0, 0, 1, 0]))
    scores = confidence.confidence_scores([choices], 1, 0.6)
    assert scores["eval_calibration_error"] == pytest.approx((2 * 0.04 + 0.75 + 0.45) / 4)
    assert (scores["eval_coverage"], scores["eval_covered_accuracy"]) == (3 / 4, 2 / 3)
    assert (scores["eval_coverage/0.9"], scores["eval_covered_accuracy/0.9"]) == (1 / 2, 1)
    assert confidence.coverage_table(scores).splitlines()[-1].split() == ["0.95", "0.500", "1.000"]
