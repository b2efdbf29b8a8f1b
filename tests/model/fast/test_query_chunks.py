"""Long rows attend in chunks of queries, to the same results."""

import dataclasses

import numpy as np
import pytest
import tensorflow as tf

from tests.support import TINY
from xlnet_tf import XLNetBackbone
from xlnet_tf.devices.options import DeviceOptions
from xlnet_tf.devices.strategies import connect
from xlnet_tf.model.base import op_by_op
from xlnet_tf.model.fast.cpu_fusion import fused_on_a_cpu
from xlnet_tf.model.fast.query_chunks import in_query_chunks

pytestmark = pytest.mark.slow

CONFIG = dataclasses.replace(TINY, n_layer=1)


def rows(length):
    random = np.random.default_rng(0)
    return {
        "embeddings": random.normal(size=(2, length, 32)).astype(np.float32),
        "segment_ids": random.integers(0, 3, (2, length), np.int32),
        "padding_mask": np.arange(length) < np.array([[length], [length - 7]]),
        "memory": random.normal(size=(2, 1, 5, 32)).astype(np.float32),
    }


def for_any_length(function):
    sizes = {name: (None,) * value.ndim for name, value in rows(9).items()}
    specs = {name: tf.TensorSpec(sizes[name], value.dtype) for name, value in rows(9).items()}
    return tf.function(function, [specs], autograph=False)


@pytest.mark.parametrize(
    "options",
    [{"skip_padding": True, "fuse": fused_on_a_cpu}, {"attn_type": "uni", "bi_data": True}],
    ids=["fused", "a mask for each query and positions for each row"],
)
def test_outputs_and_gradients_are_the_same(monkeypatch, options):
    monkeypatch.setattr("xlnet_tf.model.backbone._NARROWEST_FUSED", 0)
    chunked = XLNetBackbone(CONFIG, init_std=0.2, query_chunks=in_query_chunks, **options)
    plain = XLNetBackbone(CONFIG, init_std=0.2, **options | {"fuse": op_by_op})

    def run(backbone, inputs):
        with tf.GradientTape() as tape:
            tape.watch(inputs["embeddings"])
            hidden = backbone(inputs)["hidden"]
            value = tf.reduce_mean(hidden[:, :, 0], 1)
        return hidden, tape.gradient(value, inputs["embeddings"]) * 100

    graph = for_any_length(lambda inputs: run(chunked, inputs))
    for length in (9, 600):
        inputs = tf.nest.map_structure(tf.constant, rows(length))
        for ours, expected in zip(graph(inputs), run(plain, inputs), strict=True):
            np.testing.assert_allclose(ours, expected, rtol=0, atol=1e-4)


def test_the_memory_of_a_prediction_grows_with_the_length():
    options = connect(DeviceOptions()).backbone_options()
    graph, peaks = for_any_length(XLNetBackbone(CONFIG, **options)), []
    for length in (1024, 4096):
        tf.config.experimental.reset_memory_stats("CPU:0")
        graph(rows(length))
        peaks.append(tf.config.experimental.get_memory_info("CPU:0")["peak"])
    assert 0 < peaks[1] < 6 * peaks[0]  # Its square would make that 16.
