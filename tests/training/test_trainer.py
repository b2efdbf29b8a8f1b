"""The trainer alone, on a straight line."""

import signal

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.job_support import largest_difference, stored_arrays
from tests.training.line import in_float16, line, ones, run, trainer_of
from xlnet_tf.checkpoints.locate import locate
from xlnet_tf.devices.options import DeviceOptions
from xlnet_tf.devices.strategies import connect
from xlnet_tf.errors import Stopped, XLNetError
from xlnet_tf.model.layers import dropout
from xlnet_tf.training.optimizer import Adam
from xlnet_tf.training.options import OptimizerOptions
from xlnet_tf.training.run_folder import RunFolder


def test_each_replica_part_and_step_has_its_own_dropout_mask():
    def masked(weight, batch, seed):
        return batch["x"] * weight, dropout(batch["x"], 0.5, seed, "site")

    trainer = trainer_of(masked, parts=2, row_state=np.zeros(64, np.float32), cpu_devices=2)
    masks = []
    for step in range(2):
        trainer.train_steps([ones(step, trainer.share)])
        masks += map(tuple, trainer.state()["training/row_state"])
    assert len(set(masks)) == len(masks) == 8
    assert (trainer.objective.weights["unused"].value.numpy() == 1).all()


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_loss_that_is_not_finite_stops_the_run(tmp_path, bad):
    def batches(step, share):
        return {"x": ones(step, share)["x"] * (bad if step == 3 else 1)}

    with pytest.raises(XLNetError, match="not finite at step 3"):
        run(trainer_of(line, batches), tmp_path)
    assert locate(tmp_path).step == 2
    assert all(np.isfinite(value).all() for value in stored_arrays(tmp_path).values())


def test_float16_overflow_on_one_replica_loses_no_step(tmp_path):
    def batches(step, share):
        return {"x": ones(step, share)["x"] * np.array([[1], [512]], np.float32)}

    run(trainer_of(in_float16, batches, cpu_devices=2, use_float16=True), tmp_path / "half")
    run(trainer_of(line, batches, cpu_devices=2), tmp_path / "full")
    half = stored_arrays(tmp_path / "half")
    assert half["training/loss_scale"] == 64
    assert largest_difference(stored_arrays(tmp_path / "full"), half) < 1e-5


def test_a_signal_does_not_wait_for_a_step_of_many_parts(tmp_path):
    trainer = trainer_of(line, parts=4)
    run_part = trainer._run_part

    def signalling(shares):
        if (trainer.step, shares[0]["part"]) == (3, 1):
            signal.raise_signal(signal.SIGTERM)
        return run_part(shares)

    trainer._run_part = signalling
    with pytest.raises(Stopped):
        run(trainer, tmp_path / "stopped")
    assert locate(tmp_path / "stopped").step == 3
    for name in ("stopped", "whole"):
        run(trainer_of(line, parts=4), tmp_path / name)
    assert largest_difference(*(stored_arrays(tmp_path / n) for n in ("whole", "stopped"))) == 0


@pytest.mark.slow
def test_running_out_of_memory_suggests_flags():
    def huge(weight, batch, seed):
        return [batch["x"] * weight + tf.reduce_sum(tf.random.normal([seed[0] | 2**30, 2**20]))]

    trainer = trainer_of(huge)
    with pytest.raises(XLNetError, match=r"out of memory.*remat=True"):
        trainer.train_steps([ones(0, trainer.share)])


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["use_bfloat16", "use_float16"])
def test_half_precision_follows_float32(jobs, trained_classifier, tmp_path, precision):
    half = stored_arrays(jobs["classification"].run(tmp_path, **{precision: True}), True)
    assert {value.dtype for value in half.values()} == {np.dtype("float32")}
    assert 0 < largest_difference(half, stored_arrays(trained_classifier)) < 0.02


def test_a_signal_during_the_last_save_still_stops_the_job(tmp_path, monkeypatch):
    save = RunFolder.save

    def signalling(folder, state, *arguments):
        if state["global_step"] == 6:
            signal.raise_signal(signal.SIGTERM)
        save(folder, state, *arguments)

    monkeypatch.setattr(RunFolder, "save", signalling)
    with pytest.raises(Stopped):
        run(trainer_of(line), tmp_path)
    assert locate(tmp_path).step == 6


def test_devices_that_cannot_share_equally_are_left_out():
    assert connect(DeviceOptions(cpu_devices=2, num_core_per_host=3)).count == 1


def test_decay_goes_by_a_weights_own_name_and_not_its_heads():
    decayed = ["model/classification_bias/logit/kernel", "model/LayerNorm/logit/kernel", "r_w_bias"]
    spared = ["model/a/logit/bias", "summary_bias", "LayerNorm/gamma", "LayerNorm/beta"]
    weights = {name: keras.Variable(1.0) for name in decayed + spared}
    optimizer = Adam(weights, OptimizerOptions(weight_decay=0.5))
    optimizer.apply(dict.fromkeys(weights, tf.zeros(())), tf.ones(()), tf.ones(()))
    assert [float(weight.numpy()) for weight in weights.values()] == [0.5] * 3 + [1] * 4


def test_each_parts_seed_is_the_first_releases():
    def keeping_the_seed(weight, batch, seed):
        return batch["x"] * weight, tf.cast(seed % 2**20, tf.float32)[None]

    trainer = trainer_of(keeping_the_seed, parts=2, row_state=np.zeros(2, "f"), cpu_devices=2)
    trainer.seed = 7
    trainer.train_steps([ones(step, trainer.share) for step in range(2)])
    expected = [np.random.SeedSequence([7, 1, row]).generate_state(2) >> 1 for row in range(4)]
    np.testing.assert_array_equal(trainer.state()["training/row_state"], np.mod(expected, 2**20))
