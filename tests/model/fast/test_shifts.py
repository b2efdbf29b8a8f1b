"""Each relative shift gives a query the K scores from index T - 1 - i on."""

import numpy as np
import pytest
from keras import ops

from xlnet_tf.model.fast.positions import shift_at, shift_in_order

pytestmark = pytest.mark.any_backend


@pytest.mark.parametrize("tokens", [1, 2, 3, 8, 9, 13])
@pytest.mark.parametrize("way", ["in order", "gather", "slices"])
def test_every_position_gets_its_own_distances(way, tokens):
    keys, random = tokens + 2, np.random.default_rng(0)
    positions, shift = np.tile(np.arange(tokens, dtype=np.int32), (3, 1)), shift_in_order
    if way != "in order":
        positions = random.permuted(positions, axis=1)
        shift = shift_at(ops.convert_to_tensor(positions), keys, tokens, gather=way == "gather")
    scores = random.normal(size=(2, 3, tokens, keys + tokens)).astype("float32")
    places = (tokens - 1 - positions)[None, :, :, None] + np.arange(keys)
    expected = np.take_along_axis(scores, places, -1)
    np.testing.assert_array_equal(shift(ops.convert_to_tensor(scores), keys), expected)
