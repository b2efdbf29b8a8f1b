"""Watches how many steps go into each call."""

import numpy as np

from xlnet_tf.training import feed
from xlnet_tf.training.blocks import BlockRunner


def record_block_sizes(monkeypatch):
    """Returns a list that gets the number of steps in each call from now on."""
    sizes, call = [], BlockRunner.__call__
    monkeypatch.setattr(feed, "_SECONDS_A_CALL", np.inf)  # Whatever this machine's speed.
    monkeypatch.setattr(
        BlockRunner, "__call__", lambda self, steps: sizes.append(len(steps)) or call(self, steps)
    )
    return sizes
