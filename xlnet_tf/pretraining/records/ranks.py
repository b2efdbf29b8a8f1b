"""Drawing a factorization order, held as each position's rank within its part."""

import numpy as np


def draw_ranks(random: np.random.Generator, parts: tuple[int, int], perm_size: int) -> np.ndarray:
    """Returns ranks [T]: in each part, one order of `perm_size` offsets for all its blocks."""
    ranks = []
    for length in parts:
        block_starts = np.arange(0, length, perm_size)[:, None]
        ranks.append((block_starts + random.permutation(perm_size)).ravel()[:length])
    return np.concatenate(ranks)
