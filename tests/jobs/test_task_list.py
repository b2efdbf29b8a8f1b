import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xlnet_tf.jobs.task_list import mixing_shares, turn_at


@pytest.mark.parametrize(
    ("temperature", "expected"), [(1, [0.9, 0.1]), (2, [0.75, 0.25]), (1e9, [0.5, 0.5])]
)
def test_shares_go_with_size_and_even_out_with_the_temperature(temperature, expected):
    np.testing.assert_allclose(mixing_shares([900, 100], temperature), expected)


@given(st.lists(st.integers(1, 10**7), min_size=1, max_size=6), st.sampled_from([0.01, 1, 2, 100]))
def test_each_task_takes_its_turns_in_order_and_never_strays_from_its_share(sizes, temperature):
    shares = mixing_shares(sizes, temperature)
    taken = np.zeros(len(sizes), int)
    for step in range(80):
        task, before = turn_at(step, shares)
        assert before == taken[task]
        taken[task] += 1
        assert np.abs(taken - shares * (step + 1)).max() <= len(sizes) / 2


def test_a_late_step_needs_none_of_the_earlier_ones():
    shares = mixing_shares([3, 1], 1)
    turns = [turn_at(4 * 10**9 + step, shares) for step in range(4)]
    assert sorted(turns) == [(0, 3 * 10**9), (0, 3 * 10**9 + 1), (0, 3 * 10**9 + 2), (1, 10**9)]
