"""Many steps in a call are the steps that would have been."""

import signal

import numpy as np
import pytest
import tensorflow as tf

from tests.job_support import largest_difference, stored_arrays
from tests.training.block_sizes import record_block_sizes
from tests.training.line import in_float16, line, ones, run, trainer_of
from xlnet_tf.checkpoints.folder import list_checkpoints
from xlnet_tf.errors import Stopped, XLNetError
from xlnet_tf.model.layers import dropout
from xlnet_tf.training import feed
from xlnet_tf.training.options import LoopOptions

NEVER_SAVING = LoopOptions(save_steps=0)


@pytest.fixture
def calls(monkeypatch):
    return record_block_sizes(monkeypatch)


def carrying(weight, batch, seed):
    """Its loss and its state depend on the task, the row, the width, the mask and the state."""
    x = batch["x"] if "x" in batch else -batch["y"]
    kept = tf.reduce_mean(dropout(x, 0.5, seed, "site"), 1, keepdims=True)
    return (kept + batch["state"]) * weight, 0.5 * batch["state"] + kept


def of_two_tasks(step, share):
    rows = np.random.default_rng(step).normal(size=(share.stop, 3 + step % 3))
    return {"xxyxy"[step]: rows[share.start :].astype(np.float32)}


@pytest.mark.slow
@pytest.mark.parametrize("replicas", [1, 2])
def test_a_block_keeps_each_steps_task_shape_masks_parts_and_state(replicas):
    single, blocks = (
        trainer_of(carrying, parts=3, row_state=np.ones(64, "f"), cpu_devices=replicas, use_xla=xla)
        for xla in (False, True)
    )
    batches = [of_two_tasks(step, single.share) for step in range(5)]
    expected, actual = single.train_steps(batches), blocks.train_steps(batches)
    np.testing.assert_allclose([r[:2] for r in actual], [r[:2] for r in expected], rtol=1e-5)
    states = [{k: np.array(tf.identity(v)) for k, v in t.state().items()} for t in (single, blocks)]
    assert largest_difference(*states) < 1e-5


def test_calls_grow_and_end_where_the_host_has_work(tmp_path, calls):
    options = LoopOptions(iterations=20, save_steps=30)
    history = run(trainer_of(line, steps=50, use_xla=True), tmp_path, options)
    assert calls == [1, 2, 4, 8, 5, 10, 10, 10]
    assert [point["step"] for point in history] == [20, 40, 50]
    assert [checkpoint.step for checkpoint in list_checkpoints(tmp_path)] == [30, 50]


def test_slow_steps_go_one_at_a_time(tmp_path, calls, monkeypatch):
    monkeypatch.setattr(feed, "_SECONDS_A_CALL", 1e-9)
    run(trainer_of(line, use_xla=True), tmp_path, NEVER_SAVING)
    assert calls == [1] * 6


def test_a_block_ends_at_a_loss_that_is_not_finite():
    trainer, sound = trainer_of(line, use_xla=True), trainer_of(line)
    batches = [ones(step, trainer.share) for step in range(5)]
    batches[2]["x"] *= np.nan
    with pytest.raises(XLNetError, match="not finite at step 2"):
        trainer.train_steps(batches)
    sound.train_steps(batches[:2])
    weights = [each.objective.weights["used"].numpy() for each in (trainer, sound)]
    np.testing.assert_allclose(*weights, atol=1e-6)


def test_an_overflow_in_a_block_loses_neither_a_step_nor_a_state(tmp_path, calls):
    def batches(step, share):
        return {"x": ones(step, share)["x"] * (512 if step == 4 else 1)}

    def counting(weight, batch, seed):
        return *in_float16(weight, batch, seed), batch["state"] + 1

    half = trainer_of(counting, batches, row_state=np.zeros(1, "f"), use_float16=True, use_xla=True)
    run(half, tmp_path / "half", NEVER_SAVING)
    run(trainer_of(line, batches), tmp_path / "full")
    stored = stored_arrays(tmp_path / "half")
    assert calls[:4] == [1, 2, 3, 2]
    assert stored["training/loss_scale"] < 1024
    assert stored["training/row_state"].tolist() == [[6]]
    assert largest_difference(stored_arrays(tmp_path / "full"), stored) < 1e-5


def test_a_signal_saves_at_the_end_of_the_call(tmp_path, calls):
    trainer = trainer_of(line, use_xla=True)
    run_block = trainer._run_block

    def signalling(steps):
        if len(steps) == 2:
            signal.raise_signal(signal.SIGTERM)
        return run_block(steps)

    trainer._run_block = signalling
    with pytest.raises(Stopped):
        run(trainer, tmp_path, NEVER_SAVING)
    assert [checkpoint.step for checkpoint in list_checkpoints(tmp_path)] == [3]
