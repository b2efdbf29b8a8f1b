import numpy as np
import pytest

from xlnet_tf.inference.path_integral import integrate


class Steps:
    """A sum of smooth steps, one an input, each of which is over within about `width`."""

    def __init__(self, heights, places, width):
        self.heights, self.places, self.width = np.array(heights), np.array(places), width
        self.points = []

    def __call__(self, points):
        self.points += points.tolist()
        levels = np.tanh((points[:, None] - self.places) / self.width)
        return levels @ self.heights / 2, self.heights * (1 - levels**2) / (2 * self.width)


def test_a_smooth_path_is_done_at_once():
    def product(points):  # x * y**2, where x and y both go from 0 to 1.
        return points**3, np.outer(points**2, [1, 2])

    integral = integrate(product, 17)
    assert integral.shares == pytest.approx([1 / 3, 2 / 3], abs=1e-12)
    assert (integral.first, integral.last) == (0, 1)


def test_steps_go_where_the_function_jumps():
    path = Steps([2.0, 1.0], [0.01, 0.7], width=0.001)
    integral = integrate(path, 256)
    assert integral.shares == pytest.approx([2, 1], abs=0.03)
    assert len(set(path.points)) == len(path.points) < 128


def test_errors_that_cancel_are_still_found():
    integral = integrate(Steps([1.0, -1.0], [0.28, 0.78], width=0.002), 256)
    assert integral.shares == pytest.approx([1, -1], abs=1e-3)


def test_the_steps_are_limited_and_the_remainder_is_owned_up_to():
    path = Steps([1.0], [0.3], width=1e-6)
    integral = integrate(path, 36)
    assert len(path.points) == 35
    assert integral.remainder == pytest.approx(1)


def test_no_steps_are_spent_on_rounding():
    calls = []

    def rounded_line(points):
        calls.append(points)
        return np.round((5 + 0.3 * points) * 32) / 32, np.full((len(points), 1), 0.3)

    assert integrate(rounded_line, 256, precision=2**-7).shares == pytest.approx([0.3])
    assert len(calls) == 1
