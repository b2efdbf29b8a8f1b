"""Patience, and a warm-up that is a share of the run."""

import dataclasses

import pytest

from tests.support import TINY
from tests.training.line import line, schedule_of, trainer_of
from xlnet_tf.errors import Stopped
from xlnet_tf.metrics.scores import Goal
from xlnet_tf.options import resolve
from xlnet_tf.training.loop import TrainingLoop, Validation
from xlnet_tf.training.options import LoopOptions, OptimizerOptions
from xlnet_tf.training.run_folder import Description, RunFolder

SCORES = {0: 9, 2: 1, 4: 0, 6: 2, 8: 2, 10: 1, 12: 3, 14: 0, 16: 0, 18: 0}


def last_step(folder, patience, killed_at=None):
    def scores(step):
        if step == killed_at:
            raise Stopped("Stopped.", 143)
        return {"score": SCORES[step]}

    trainer = trainer_of(line, steps=20)
    options = LoopOptions(eval_steps=2, early_stopping_patience=patience)
    described, validation = Description(TINY, None, None), Validation(scores, Goal("score"))
    run = RunFolder(folder)
    schedule = schedule_of(trainer, options)
    loop = TrainingLoop(trainer, run, described, schedule, run.newest(), validation=validation)
    loop.run({"global_batch_size": trainer.plan.size})
    assert RunFolder(folder).newest().step == trainer.step
    return trainer.step


def test_patience_runs_out_at_the_same_step_across_a_resume(tmp_path):
    assert last_step(tmp_path / "whole", patience=2) == 10
    with pytest.raises(Stopped):
        last_step(tmp_path, patience=2, killed_at=8)
    assert last_step(tmp_path, patience=2) == 10
    assert RunFolder(tmp_path).best().step == 6
    assert last_step(tmp_path, patience=2) == 10  # It stays stopped,
    assert last_step(tmp_path, patience=3) == 18  # until it is given more.


def test_the_warm_up_follows_the_length_of_the_run():
    options = resolve(OptimizerOptions, {"warmup_ratio": 0.1, "train_steps": 30})
    assert options.warmup_steps == 3
    assert dataclasses.replace(options, train_steps=500).warmup_steps == 50  # As epochs do.
    assert resolve(OptimizerOptions, {}, options.to_dict()) == options
    assert resolve(OptimizerOptions, {"warmup_steps": 7}, options.to_dict()).warmup_steps == 7
