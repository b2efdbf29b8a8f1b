from fractions import Fraction

from hypothesis import given
from hypothesis import strategies as st

from xlnet_tf.text.windows import best_windows, cut_windows

SIZES = st.integers(0, 60), st.integers(1, 20), st.integers(1, 25)


def test_windows_start_a_stride_apart_and_stop_at_the_end():
    assert cut_windows(10, room=6, stride=3) == [(0, 6), (3, 6), (6, 4)]
    assert cut_windows(6, room=6, stride=3) == [(0, 6)]
    assert cut_windows(5, room=2, stride=9) == [(0, 2), (2, 2), (4, 1)]
    assert cut_windows(0, room=6, stride=3) == [(0, 0)]


@given(*SIZES)
def test_only_the_last_window_reaches_the_end(num_tokens, room, stride):
    *others, last = cut_windows(num_tokens, room, stride)
    assert last.start + last.length == num_tokens
    assert all(length == room and start + length < num_tokens for start, length in others)


@given(*SIZES)
def test_each_token_belongs_to_the_window_that_surrounds_it_best(num_tokens, room, stride):
    windows = cut_windows(num_tokens, room, stride)
    for token, best in enumerate(best_windows(windows)):
        scores = [
            min(token - start, start + length - 1 - token) + Fraction(length, 100)
            for start, length in windows
        ]
        assert best == scores.index(max(scores))
