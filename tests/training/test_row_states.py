from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

from xlnet_tf.training.row_states import RowStates


@pytest.mark.parametrize("kind", ["CPU", "GPU"])  # Each writes with another op.
def test_a_step_writes_what_the_next_reads_and_nothing_else(kind):
    plan = SimpleNamespace(size=6, parts=2, rows=3)
    states = RowStates(np.zeros(4, np.float32), plan, SimpleNamespace(kind=kind))
    new = np.arange(1, 13, dtype=np.float32).reshape(3, 4)
    states.write(tf.constant(0), tf.constant(1), tf.constant(new))
    for step, part in np.ndindex(2, 2):
        found = states.read(tf.constant(step), tf.constant(part))
        np.testing.assert_array_equal(found, new * (step == part == 1))
