"""Choosing the two texts, A and B, that follow the reused part of each record."""

from typing import NamedTuple

import numpy as np

from xlnet_tf.pretraining.writing.token_stream import TokenStream
from xlnet_tf.text.packing import kept_lengths, room_for_text


class Rows:
    """For each of R records, the row of the stream that it is cut from, in the row's direction.

    Positions count from the row's own start, so nothing else need know which way it runs.

    Args:
        stream: The whole text.
        length: Tokens in a row.
        numbers: [R], which of the stream's rows.
        backward: [R], whether it is read from its end.
    """

    def __init__(
        self, stream: TokenStream, length: int, numbers: np.ndarray, backward: np.ndarray
    ) -> None:
        self.length = length
        self._ids, self._boundaries = stream.ids(), stream.boundaries()
        self._backward = backward.astype(np.int64)
        self._sign = 1 - 2 * self._backward
        self._origin = (numbers + self._backward) * length

    def tokens(self, positions: np.ndarray) -> np.ndarray:
        """Returns the ids at `positions` [R, n]."""
        first = self._origin - self._backward
        return self._ids[first[:, None] + self._sign[:, None] * positions]

    def next_boundary(self, position: np.ndarray) -> np.ndarray:
        """Returns the number of the first sentence boundary at or after `position` [R].

        Numbers rise by one with each boundary along the row.
        """
        place = self._origin + self._sign * position + self._backward
        return self._sign * np.searchsorted(self._boundaries, place)

    def boundary(self, number: np.ndarray) -> np.ndarray:
        """Returns the position of a boundary. The row's last token is kept back, for `target`."""
        place = self._boundaries[self._sign * number - self._backward]
        return np.clip(self._sign * (place - self._origin), 0, self.length - 1)


class Pairs(NamedTuple):
    """Each field is [R]."""

    a_length: np.ndarray
    b_start: np.ndarray
    b_follows: np.ndarray


def draw_pairs(random: np.random.Generator, rows: Rows, a_start: np.ndarray, length: int) -> Pairs:
    """Draws an A from each `a_start` [R] on, and a B that fills `length` tokens with it."""
    room = room_for_text(length, num_texts=2)
    first_cut, past_room = rows.next_boundary(a_start + 1), rows.next_boundary(a_start + room)
    num_cuts = past_room - first_cut
    a_end = rows.boundary(first_cut + random.integers(np.maximum(num_cuts, 1)))
    follows = (num_cuts > 0) & (random.random(len(a_start)) < 0.5)

    # A random B is a span as long as is needed, widened to whole sentences.
    needed = np.maximum(1, room - (a_end - a_start))
    span_start = random.integers(rows.length - needed)
    b_start = np.where(follows, a_end, rows.boundary(rows.next_boundary(span_start + 1) - 1))
    b_end = rows.boundary(np.where(follows, past_room, rows.next_boundary(span_start + needed)))

    a_length, _ = kept_lengths([a_end - a_start, b_end - b_start], length, np.minimum, np.maximum)
    return Pairs(a_length, b_start, follows)
