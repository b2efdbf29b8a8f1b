"""From each position's rank to the gradients, beside the 2019 code."""

import numpy as np
import pytest
import tensorflow as tf

from tests.parity.cases import Case, assert_close
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.weights import named_weights, restore
from xlnet_tf.model.language_model import XLNetLanguageModel
from xlnet_tf.model.masks import Permutation
from xlnet_tf.pretraining.objective import Pretraining
from xlnet_tf.pretraining.options import RecordSettings
from xlnet_tf.text.symbols import CLS_ID, SEP_ID


@pytest.fixture(params=["two_stream", "two_stream_bi_data"])
def case(request):
    return Case(request.param)


@pytest.mark.any_backend
def test_masks_and_targets(case):
    given = (case["in/input_ids"], case["in/is_masked"], case["in/order"])
    order = Permutation(*given, case.options["reuse_len"], (SEP_ID, CLS_ID))
    np.testing.assert_array_equal(order.mask(), case["in/perm_mask"] == 0)
    np.testing.assert_array_equal(order.is_target, case["in/is_target"] == 1)
    for name, values in order.targets(4)._asdict().items():
        np.testing.assert_array_equal(values, case[f"in/target_{name}"], name)


def test_losses_memory_and_gradients(way, case):
    lengths = {name: case.options[name] for name in ("mem_len", "reuse_len")}
    model = XLNetLanguageModel(way.backbone(case.prefix, **lengths))
    restore(named_weights(model), Checkpoint(case.prefix))
    bi_data = case.options["bi_data"]
    task = Pretraining(
        model, RecordSettings(seq_len=12, reuse_len=6, num_predict=4, bi_data=bi_data)
    )
    batch = case.inputs() | {
        "is_masked": case["in/is_masked"],
        "ranks": case["in/order"],
        "backward": np.array([False, False, bi_data, bi_data]),
        "continues": np.ones(4, bool),
    }
    weights = {name: weight.value for name, weight in named_weights(model).items()}

    def step(batch, memory):
        with tf.GradientTape() as tape:
            total, count, new_memory = task.loss(batch, memory, None)
            loss = total / count
        gradients = tf.nest.map_structure(tf.convert_to_tensor, tape.gradient(loss, weights))
        return task.guess(batch, memory).losses(), loss, new_memory, gradients

    losses, loss, memory, ours = way.run(step, batch, case["in/memory"])
    assert_close(losses, case["out/token_loss"] * case["in/target_weights"])
    assert_close(loss, case["out/loss"])
    assert_close(memory, case["out/memory"])
    expected = case.under("out/grad/")
    assert ours.keys() == expected.keys()
    for name in expected:
        assert_close(ours[name], expected[name], name=name)
