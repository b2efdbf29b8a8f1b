import pytest

from xlnet_tf.metrics.scores import names_a_loss


@pytest.mark.parametrize("name", ["loss", "logloss", "error_rate", "RMSE", "mae/price", "top5_err"])
def test_losses_and_errors_improve_downward(name):
    assert names_a_loss(f"eval_{name}")


@pytest.mark.parametrize("name", ["f1/error", "answer_f1", "power", "r2", "lossless_match"])
def test_other_scores_improve_upward_whatever_their_label(name):
    assert not names_a_loss(f"eval_{name}")
