import numpy as np
import pytest
from keras import ops

from xlnet_tf.model.layers import dropout, scrambled

pytestmark = pytest.mark.any_backend


def mask(seed, site="site", rate=0.1):
    values = dropout(ops.ones((8, 64, 512)), rate, scrambled(np.array(seed, np.int32)), site)
    return ops.convert_to_numpy(values).reshape(512, 512)


def correlation(first, second):
    return abs(np.corrcoef(first.ravel(), second.ravel())[0, 1])


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_the_rate_holds_overall_and_in_every_row_and_column(rate):
    values = mask([0, 0], rate=rate)
    assert np.unique(values) == pytest.approx([0, 1 / (1 - rate)])
    assert (values == 0).mean() == pytest.approx(rate, abs=0.003)
    for axis in (0, 1):
        binomial = np.sqrt(rate * (1 - rate) / 512)
        assert (values == 0).mean(axis).std() == pytest.approx(binomial, rel=0.15)


def test_neighbours_seeds_and_sites_are_independent():
    first = mask([1, 2])
    others = [mask([1, 3]), mask([2, 2]), mask([2, 1]), mask([1, 2], "other"), first.T]
    others += [np.roll(first, shift, axis) for shift in (1, 2, 64) for axis in (0, 1)]
    assert max(correlation(first, other) for other in others) < 0.01  # Five standard errors.
    assert np.abs(np.corrcoef(first) - np.eye(512)).max() < 0.3  # No two rows are alike.
