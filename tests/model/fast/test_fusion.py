import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework.kernels import get_registered_kernels_for_op

from tests.job_support import largest_difference, stored_arrays
from tests.parity.cases import Case, assert_close
from xlnet_tf.model import backbone as backbone_module
from xlnet_tf.model.base import op_by_op
from xlnet_tf.model.fast.cpu_fusion import fused_on_a_cpu
from xlnet_tf.model.fast.fusion import fused
from xlnet_tf.model.layers import dropout, scrambled

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "options",
    [{"fuse": fused_on_a_cpu, "skip_padding": True}, {"fuse": fused, "remat": True}],
    ids=["skip_padding", "remat"],
)
def test_fusion_changes_neither_outputs_nor_gradients(monkeypatch, options):
    monkeypatch.setattr(backbone_module, "_NARROWEST_FUSED", 0)
    case = Case("two_stream")
    inputs = case.inputs() | {
        "padding_mask": np.ones_like(case["in/input_ids"], bool) & (case["in/input_ids"] % 5 > 0),
        "memory": case["in/memory"],
        "target_positions": case["in/target_positions"].astype(np.int32),
    }

    def query_and_gradients(**more):
        backbone = backbone_module.XLNetBackbone.from_checkpoint(case.prefix, **more)

        @tf.function(autograph=False)
        def step(inputs, seed):
            with tf.GradientTape() as tape:
                query = backbone(inputs, seed=seed)["query"]
                loss = tf.reduce_mean(tf.sin(query))
            return [query, *map(tf.convert_to_tensor, tape.gradient(loss, backbone.weights))]

        return step(inputs, tf.constant([1, 2]))

    compiled = query_and_gradients(**options)
    plain = query_and_gradients(**options | {"fuse": op_by_op, "remat": False})
    for ours, expected in zip(compiled, plain, strict=True):
        assert_close(ours, expected.numpy(), 1e-5)


def test_lists_of_many_lengths_are_compiled_at_few():
    seen = set()

    def add(x, bias):
        seen.add(x.shape[0])
        return x + bias

    for length in (1, 32, 33, 47, 48):
        x = tf.reshape(tf.range(2.0 * length), (length, 2))
        assert np.array_equal(fused_on_a_cpu(add, x, tf.ones(2)), x + 1)
    assert seen == {32, 48}


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("long documents", {}),
        ("pretraining", {"use_float16": True, "dropout": 0.1}),
        ("squad", {"cpu_devices": 2, "remat": True, "use_bfloat16": True}),
    ],
)
def test_a_job_runs_with_fusion(jobs, tmp_path, monkeypatch, name, flags):
    flags = {**flags, "train_steps": 2, "adam_epsilon": 1e-3, "do_eval": True}
    plain = stored_arrays(jobs[name].run(tmp_path / "plain", **flags))
    monkeypatch.setattr(backbone_module, "_NARROWEST_FUSED", 0)
    compiled = stored_arrays(jobs[name].run(tmp_path / "compiled", **flags))
    compiled.pop("training/row_state", None)  # Activations, with a half's few digits.
    is_half = flags.keys() & {"use_bfloat16", "use_float16"}
    assert 0 < largest_difference(compiled, plain) < (1e-3 if is_half else 1e-5)


def test_dropout_has_a_gpu_kernel_for_each_op_on_uint32():
    def has_gpu_kernel(op_type):
        on_gpus = [
            k for k in get_registered_kernels_for_op(op_type).kernel if k.device_type == "GPU"
        ]
        allowed = [[c.allowed_values.list.type for c in kernel.constraint] for kernel in on_gpus]
        return any(
            not lists or any(tf.uint32.as_datatype_enum in types for types in lists)
            for lists in allowed
        )

    if not tf.test.is_built_with_cuda():
        pytest.skip("needs a build of TensorFlow that lists its GPU kernels")
    drop = tf.function(lambda x, seed: dropout(x, 0.1, scrambled(seed), "site"), autograph=False)
    graph = drop.get_concrete_function(tf.TensorSpec([None, 4]), tf.TensorSpec([2], tf.int32)).graph
    used = {op.type for op in graph.get_operations() if tf.uint32 in {x.dtype for x in op.inputs}}
    assert {op_type for op_type in used if not has_gpu_kernel(op_type)} == set()
    assert "BitwiseXor" in used
