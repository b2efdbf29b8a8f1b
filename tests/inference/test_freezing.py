import numpy as np
import pytest
import tensorflow as tf

from tests.parity.cases import assert_close
from xlnet_tf import XLNetBackbone, XLNetClassifier
from xlnet_tf.devices.options import DeviceOptions
from xlnet_tf.devices.strategies import connect
from xlnet_tf.inference.runner import freeze
from xlnet_tf.model.transformer import RelativeAttention

ANY_SHAPE = {
    "token_ids": tf.TensorSpec([None, None], tf.int32),
    "memory": tf.TensorSpec([None] * 4),
}


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"clamp_len": 3}, {"bi_data": True}], ids=str)
def test_freezing_changes_no_output_even_for_longer_rows(tiny_release, options):
    plain, frozen = (
        XLNetBackbone.from_checkpoint(tiny_release, mem_len=5, **options) for _ in range(2)
    )
    freeze(model := XLNetClassifier(frozen, 2), connect(DeviceOptions()), max_length=9)
    assert frozen.count_params() == plain.count_params()
    assert not model.trainable_weights
    as_graph = tf.function(lambda x: frozen(x), [ANY_SHAPE], autograph=False)
    memory = plain({"token_ids": np.ones((2, 2))})["memory"]
    for length in (9, 9, 10, 1):
        inputs = {
            "token_ids": np.arange(2 * length, dtype="int32").reshape(2, -1),
            "memory": memory,
        }
        expected = plain(inputs)
        for run in (frozen, as_graph):
            assert_close(run(inputs)["hidden"], expected["hidden"].numpy(), 1e-5)
        memory = expected["memory"]


def test_a_short_row_is_not_projected_again(tiny_release, monkeypatch):
    backbone = XLNetBackbone.from_checkpoint(tiny_release)
    freeze(XLNetClassifier(backbone, 2), connect(DeviceOptions()), max_length=9)
    monkeypatch.delattr(RelativeAttention, "position_keys")
    assert backbone({"token_ids": np.ones((1, 9))})["hidden"].shape == (1, 9, 32)
