import numpy as np
import pytest
import tensorflow as tf

from tests.jobs import largest_difference, stored_arrays
from tests.parity.cases import Case, assert_close
from xlnet_tf.devices.fusion import fused, fused_at_few_lengths
from xlnet_tf.layers.base import op_by_op
from xlnet_tf.models import backbone as backbone_module


@pytest.mark.parametrize(
    "options",
    [{"fuse": fused_at_few_lengths, "skip_padding": True}, {"fuse": fused, "remat": True}],
    ids=["skip_padding", "remat"],
)
def test_compiled_kernels_change_neither_outputs_nor_gradients(monkeypatch, options):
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


def test_lists_of_many_lengths_meet_a_kernel_at_few():
    seen = set()

    def kernel(x, bias):
        seen.add(x.shape[0])
        return x + bias

    for length in (1, 32, 33, 47, 48):
        x = tf.reshape(tf.range(2.0 * length), (length, 2))
        assert np.array_equal(fused_at_few_lengths(kernel, x, tf.ones(2)), x + 1)
    assert seen == {32, 48}


@pytest.mark.parametrize(
    ("name", "flags"),
    [("long documents", {}), ("squad", {"cpu_devices": 2, "remat": True, "use_bfloat16": True})],
)
def test_a_job_runs_on_compiled_kernels(jobs, tmp_path, monkeypatch, name, flags):
    flags = {**flags, "train_steps": 2, "adam_epsilon": 1e-3, "do_eval": True}
    plain = stored_arrays(jobs[name].run(tmp_path / "plain", **flags))
    monkeypatch.setattr(backbone_module, "_NARROWEST_FUSED", 0)
    compiled = stored_arrays(jobs[name].run(tmp_path / "compiled", **flags))
    assert 0 < largest_difference(plain, compiled) < (1e-3 if "use_bfloat16" in flags else 1e-5)
