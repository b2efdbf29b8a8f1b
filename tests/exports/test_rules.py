import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

from xlnet_tf.exports.checks import Check, graph_faults
from xlnet_tf.exports.client import Request


def save(folder, compute):
    module = tf.Module()
    function = tf.function(lambda x: {"y": compute(x)}, autograph=False)
    signature = function.get_concrete_function(tf.TensorSpec([None, 2], name="x"))
    tf.saved_model.save(module, folder, signature)
    saved = saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    return saved.meta_graphs[0]


@pytest.mark.parametrize(
    ("compute", "expected"),
    [
        (tf.square, []),
        (lambda x: x + tf.numpy_function(np.sum, [x], tf.float32)[0, 0], ["has no op PyFunc"]),
        (tf.function(tf.square, jit_compile=True), ["compiled by XLA"]),
        (lambda x: tf.cast(x, tf.float16), ["is float16"]),
    ],
)
def test_a_graph_that_breaks_a_rule_is_found(tmp_path, compute, expected):
    meta_graph = save(tmp_path, compute)
    faults = list(graph_faults(meta_graph))
    assert bool(faults) == bool(expected)
    assert all(part in "; ".join(faults) for part in expected)


def test_answers_must_be_finite():
    outputs = {"good": np.zeros((2, 3)), "masked": np.full(2, -np.inf)}
    [fault] = Check(Request("ids", {"x": np.zeros(2)}), []).faults(outputs)
    assert fault == "masked of ids is not finite"
