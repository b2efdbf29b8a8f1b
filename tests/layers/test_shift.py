import numpy as np
import pytest
from keras import ops

from xlnet_tf.model.attention import _slices_from

pytestmark = pytest.mark.any_backend


@pytest.mark.parametrize("tokens", [1, 2, 3, 8, 9, 13])
def test_static_slices_reach_every_start(tokens):
    keys, starts = tokens + 2, np.arange(tokens, dtype=np.int32)[None]
    scores = np.random.default_rng(0).normal(size=(2, 1, tokens, keys + tokens)).astype("float32")
    sliced = _slices_from(ops.convert_to_tensor(scores), ops.convert_to_tensor(starts), keys)
    expected = np.take_along_axis(scores, starts[None, :, :, None] + np.arange(keys), -1)
    np.testing.assert_array_equal(sliced, expected)
