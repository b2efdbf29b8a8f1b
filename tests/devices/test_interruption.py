"""A run that is stopped, in any way, and started again is the run that would have been."""

import random
import shutil
import signal

import pytest

from tests.devices import processes
from tests.job_support import NO_DROPOUT, largest_difference, stored_arrays
from xlnet_tf.checkpoints.folder import list_checkpoints

LONG = {"train_steps": 120, "save_steps": 7, "max_save": 2, "dropout": 0.1}

# Dies when half of the second checkpoint's data is on disk.
_DIE_WHILE_SAVING = """
import os, pathlib
from xlnet_tf.checkpoints.bundle import Checkpoint
write, written = Checkpoint.write, []
def write_or_die(prefix, arrays):
    if written:
        half = pathlib.Path(written[0].paths()[1]).read_bytes()[:999]
        for suffix in ("", ".tempstate123"):
            pathlib.Path(f"{prefix}.data-00000-of-00001{suffix}").write_bytes(half)
        os.kill(os.getpid(), 9)
    written.append(write(prefix, arrays))
Checkpoint.write = write_or_die
"""


def last_step(folder):
    steps = [int(path.stem.split("-")[1]) for path in folder.glob("model.ckpt-*.index")]
    return max(steps, default=0)


def assert_same_state(folder, reference, tolerance=0):
    expected, actual = stored_arrays(reference), stored_arrays(folder)
    assert expected.keys() == actual.keys()
    assert largest_difference(expected, actual) <= tolerance


@pytest.fixture(scope="module")
def unbroken(jobs, tmp_path_factory):
    return jobs["pretraining"].run(tmp_path_factory.mktemp("unbroken"), **LONG)


@pytest.mark.parametrize("name", ["classification", "pretraining"])
def test_five_steps_and_five_more_are_ten(quick_jobs, tmp_path, name):
    flags = {"warmup_steps": 2, "adam_epsilon": 1e-6, **NO_DROPOUT}
    job = quick_jobs[name]
    whole = job.run(tmp_path / "whole", **flags, save_steps=5)
    for replicas, tolerance in ((1, 0), (2, 1e-5)):
        resumed = shutil.copytree(whole, tmp_path / str(replicas))
        list_checkpoints(resumed)[-1].remove()
        # The run's own options need not be typed again.
        job.run(resumed, cpu_devices=replicas, global_batch_size=None, learning_rate=None)
        assert_same_state(resumed, whole, tolerance)


def test_the_seed_decides_the_run(jobs, trained_classifier, tmp_path):
    job = jobs["classification"]
    assert_same_state(job.run(tmp_path / "same", seed=0), trained_classifier)
    other = stored_arrays(job.run(tmp_path / "other", seed=1))
    assert largest_difference(other, stored_arrays(trained_classifier)) > 1e-3


def test_killed_at_random_and_while_saving(jobs, unbroken, tmp_path):
    job, draw = jobs["pretraining"], random.Random(0)
    command_lines = [job.arguments(tmp_path, **LONG)]
    with processes.running(command_lines, prelude=_DIE_WHILE_SAVING) as run:
        assert processes.statuses(run) == [-signal.SIGKILL]
    for has_come in (
        lambda step=draw.randrange(10, 40): last_step(tmp_path) > step,  # noqa: B008
        lambda: last_step(tmp_path) > 45 and any(tmp_path.glob("*.tempstate*")),
    ):
        with processes.running(command_lines) as run:
            processes.wait_until(lambda f=has_come: f() or last_step(tmp_path) > 90, run)
    assert last_step(tmp_path) < LONG["train_steps"]
    job.run(tmp_path, **LONG)
    assert_same_state(tmp_path, unbroken)
    assert not list(tmp_path.glob("*.tempstate*"))


def test_sigterm_saves_and_a_live_run_is_guarded(jobs, unbroken, tmp_path, capsys):
    job = jobs["pretraining"]
    flags = LONG | {"save_steps": 0, "iterations": 1000, "gradient_accumulation_steps": 1}
    with processes.running([job.arguments(tmp_path, **flags, save_secs=0.5)]) as run:
        processes.wait_until(lambda: last_step(tmp_path), run)  # The timer has saved.
        run[0].send_signal(signal.SIGSTOP)
        timed = last_step(tmp_path)
        assert "Another process is training" in job.refusal(capsys, tmp_path, **flags)
        run[0].terminate()
        run[0].send_signal(signal.SIGCONT)
        assert processes.statuses(run) == [128 + signal.SIGTERM]
    assert timed <= last_step(tmp_path) < LONG["train_steps"]
    job.run(tmp_path, **flags)
    assert_same_state(tmp_path, unbroken)
    assert len(list_checkpoints(tmp_path)) == 1


def test_one_of_two_workers_is_told_to_stop_and_later_dies(jobs, tmp_path):
    job, flags = jobs["pretraining"], LONG | NO_DROPOUT
    broken, whole = tmp_path / "broken", tmp_path / "whole"
    with processes.running([job.arguments(broken, **flags)], workers=2) as workers:
        processes.wait_until(lambda: last_step(broken), workers)
        workers[1].terminate()
        assert processes.statuses(workers) == [128 + signal.SIGTERM] * 2
    stopped = last_step(broken)
    with processes.running([job.arguments(broken, **flags)], workers=2) as workers:
        processes.wait_until(lambda: last_step(broken) > stopped, workers)
        workers[1].kill()
        assert processes.statuses(workers)[0] != 0
    assert last_step(broken) < LONG["train_steps"]
    command_lines = [job.arguments(folder, **flags) for folder in (broken, whole)]
    with processes.running(command_lines, workers=2) as workers:
        assert processes.statuses(workers) == [0, 0]
    assert_same_state(broken, whole)
