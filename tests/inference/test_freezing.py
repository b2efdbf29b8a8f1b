import numpy as np
import pytest

from tests.parity.cases import assert_close
from xlnet_tf import XLNetBackbone, onednn
from xlnet_tf.config.devices import DeviceOptions
from xlnet_tf.devices.strategies import connect
from xlnet_tf.inference.freezing import freeze


@pytest.mark.parametrize("options", [{}, {"clamp_len": 3}, {"bi_data": True}], ids=str)
def test_freezing_changes_no_output(tiny_release, monkeypatch, options):
    monkeypatch.setattr(onednn, "is_on", lambda: True)
    plain, frozen = (
        XLNetBackbone.from_checkpoint(tiny_release, mem_len=5, **options) for _ in range(2)
    )
    freeze(frozen, connect(DeviceOptions()), max_length=9)
    assert frozen.kept_positions is not None
    assert frozen.count_params() == plain.count_params()
    memory = None
    for length in (2, 9, 9, 1):
        inputs = {"token_ids": np.arange(2 * length).reshape(2, -1), "memory": memory}
        expected = plain(inputs)
        assert_close(frozen(inputs)["hidden"], expected["hidden"].numpy(), 1e-5)
        memory = expected["memory"]
