import numpy as np
import pytest

from tests.test_full_disk import room_for
from xlnet_tf.errors import XLNetError
from xlnet_tf.training import curves


@pytest.mark.parametrize("steps", [3, 300])  # The fewer fail only on closing.
def test_a_full_disk_is_a_plain_error(tmp_path, steps):
    def draw():
        with curves.summaries(str(tmp_path)):
            for step in range(steps):
                noise = np.random.default_rng(step).integers(0, 256, (16, 16, 3), np.uint8)
                curves.show({"noise": noise}, step)

    with pytest.raises(XLNetError, match=r"^Cannot write into .*File too large"), room_for(1_000):
        draw()
    curves.plot({"loss": 1.0}, 0)  # The broken writer is no longer the default.
