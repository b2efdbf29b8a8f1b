import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

from xlnet_tf.exports import rules
from xlnet_tf.exports.request import Request


def save(folder, compute, copies=1):
    module = tf.Module()
    module.weights = [tf.Variable([1.0, 2.0]) for _ in range(copies)]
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
        (tf.reduce_sum, ["has no batch axis"]),
        (lambda x: tf.cast(x, tf.float16), ["is float16"]),
    ],
)
def test_a_graph_that_breaks_a_rule_is_found(tmp_path, compute, expected):
    meta_graph = save(tmp_path, compute)
    faults = [*rules.graph_faults(meta_graph), *rules.signature_faults(meta_graph)]
    assert bool(faults) == bool(expected)
    assert all(part in "; ".join(faults) for part in expected)


def test_weights_stored_twice_are_found(tmp_path):
    save(tmp_path, tf.square, copies=2)
    assert not list(rules.weight_faults(tmp_path, 4))
    assert list(rules.weight_faults(tmp_path, 2)) == ["it stores 4 numbers for 2 parameters"]


def test_answers_need_finite_rows():
    request = Request("ids", {"x": np.zeros(2)})
    outputs = {"good": np.zeros((2, 3)), "windows": np.zeros(3), "masked": np.full(2, -np.inf)}
    assert [fault.split()[0] for fault in rules.answer_faults(request, outputs)] == [
        "windows",
        "masked",
    ]
