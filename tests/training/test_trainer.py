"""The trainer alone, on a straight line."""

import signal

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.jobs import largest_difference, stored_arrays
from tests.support import TINY
from xlnet_tf.checkpoints.locate import locate
from xlnet_tf.config.devices import DeviceOptions
from xlnet_tf.config.training import LoopOptions, OptimizerOptions
from xlnet_tf.devices.strategies import connect
from xlnet_tf.errors import Stopped, XLNetError
from xlnet_tf.layers.dropout import dropout
from xlnet_tf.training.batch_plan import BatchPlan
from xlnet_tf.training.loop import TrainingLoop
from xlnet_tf.training.objective import Objective
from xlnet_tf.training.optimizer import Adam
from xlnet_tf.training.run_folder import Description, RunFolder
from xlnet_tf.training.trainer import Trainer


def ones(step, share):
    return {"x": np.ones((len(share), 64), np.float32)}


def trainer_of(loss, batches=ones, parts=1, row_state=None, **devices):
    """`loss` maps the weight, a batch and a seed to each row's loss, and to any new state."""
    replicas = connect(DeviceOptions(**devices))
    with replicas.scope():
        weights = {name: keras.Variable(np.ones(64, np.float32)) for name in ("used", "unused")}

    def summed(batch, seed):
        losses, *state = loss(weights["used"], batch, seed)
        return tf.reduce_sum(losses), tf.cast(tf.shape(losses)[0], tf.float32), *state

    options = OptimizerOptions(train_steps=6, learning_rate=0.1, weight_decay=0.1)
    plan = BatchPlan(1, replicas.count, parts)
    return Trainer(Objective(weights, summed, batches, row_state), options, plan, replicas)


def line(weight, batch, seed):
    return [batch["x"] * weight]


def run(trainer, folder):
    loop = TrainingLoop(
        trainer, RunFolder(folder), Description(TINY, None, None), LoopOptions(save_steps=2)
    )
    loop.run({"global_batch_size": trainer.plan.size})


def test_each_replica_part_and_step_has_its_own_dropout_mask():
    def masked(weight, batch, seed):
        return batch["x"] * weight, dropout(batch["x"], 0.5, seed, "site")

    trainer = trainer_of(masked, parts=2, row_state=np.zeros(64, np.float32), cpu_devices=2)
    masks = []
    for step in range(2):
        trainer.train_step(ones(step, trainer.share))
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
    def in_float16(weight, batch, seed):
        return [
            tf.cast(tf.cast(batch["x"], tf.float16) * tf.cast(weight.value, tf.float16), tf.float32)
        ]

    def batches(step, share):
        return {"x": ones(step, share)["x"] * np.array([[1], [512]], np.float32)}

    run(trainer_of(in_float16, batches, cpu_devices=2, use_float16=True), tmp_path / "half")
    run(trainer_of(line, batches, cpu_devices=2), tmp_path / "full")
    half = stored_arrays(tmp_path / "half")
    assert half["training/loss_scale"] == 64
    assert largest_difference(stored_arrays(tmp_path / "full"), half) < 1e-5


def test_a_signal_does_not_wait_for_a_step_of_many_parts(tmp_path):
    trainer = trainer_of(line, parts=4)
    inputs = trainer.inputs

    def signalling(batch, piece, votes):
        if (trainer.step, piece) == (3, 1):
            signal.raise_signal(signal.SIGTERM)
        return inputs(batch, piece, votes)

    trainer.inputs = signalling
    with pytest.raises(Stopped):
        run(trainer, tmp_path / "stopped")
    assert locate(tmp_path / "stopped").step == 3
    for name in ("stopped", "whole"):
        run(trainer_of(line, parts=4), tmp_path / name)
    assert largest_difference(*(stored_arrays(tmp_path / n) for n in ("whole", "stopped"))) == 0


def test_running_out_of_memory_suggests_flags():
    def huge(weight, batch, seed):
        return [batch["x"] * weight + tf.reduce_sum(tf.random.normal([seed[0] | 2**30, 2**20]))]

    trainer = trainer_of(huge)
    with pytest.raises(XLNetError, match=r"out of memory.*--remat"):
        trainer.train_step(ones(0, trainer.share))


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
