"""Choosing the tokens to predict: short spans that begin at the start of a word."""

import numpy as np

from xlnet_tf.text.symbols import WORD_MARKER
from xlnet_tf.text.tokenizer import XLNetTokenizer

_SPAN_LENGTHS = np.arange(1, 6)
_SPAN_ODDS = (1 / _SPAN_LENGTHS) / (1 / _SPAN_LENGTHS).sum()
_PUNCTUATION = frozenset('!"#$%&()*+,-./:;?@[\\]^_`{|}~')  # No apostrophe: it is inside words.


def word_start_table(tokenizer: XLNetTokenizer) -> np.ndarray:
    """Returns, for each id [V], whether a span may begin at it."""
    pieces = tokenizer.pieces(range(tokenizer.vocabulary_size))
    return np.array([p.startswith((WORD_MARKER, "<")) or p in _PUNCTUATION for p in pieces])


def draw_targets(
    random: np.random.Generator, starts_word: np.ndarray, count: int, alpha: int, beta: int
) -> np.ndarray:
    """Marks `count` positions in each row of `starts_word` [R, n], which is in reading order."""
    num_rows, length = starts_word.shape
    next_word = np.full((num_rows, length + 1), length)
    next_word[:, :length] = np.where(starts_word, np.arange(length), length)
    next_word = np.minimum.accumulate(next_word[:, ::-1], axis=1)[:, ::-1]

    # Each round adds one span to every row that needs more targets and has room for them.
    marked = np.zeros((num_rows, length), bool)
    rows = np.arange(num_rows if count else 0)
    position, needed = np.zeros_like(rows), np.full_like(rows, count)
    while len(rows):
        size = np.minimum(random.choice(_SPAN_LENGTHS, len(rows), p=_SPAN_ODDS), needed)
        context = size * alpha // beta
        left_gap = random.integers(context)
        start = next_word[rows, np.minimum(position + left_gap, length)]
        fits = start + size < length
        for offset in range(_SPAN_LENGTHS[-1]):
            inside = fits & (offset < size)
            marked[rows[inside], start[inside] + offset] = True
        position, needed = start + size + context - left_gap, needed - size
        going = fits & (needed > 0)
        rows, position, needed = rows[going], position[going], needed[going]

    # Random single positions make up the count: the spans sort first, and the rest at random.
    chosen = np.argsort(np.where(marked, -1, random.random(marked.shape)), axis=1)[:, :count]
    np.put_along_axis(marked, chosen, True, axis=1)
    return marked
