"""A job whose steps go in blocks ends where single steps do, with dropout and across a kill."""

import signal

import pytest

from tests.devices import processes
from tests.job_support import largest_difference, stored_arrays
from tests.training.block_sizes import record_block_sizes
from xlnet_tf.checkpoints.locate import locate

# Padded alike, since a dropout mask follows from the shape.
FLAGS = {"adam_epsilon": 1e-6, "pad_to_max_length": True, "dropout": 0.1, "dropatt": 0.1}
FLAGS |= {"save_steps": 5, "iterations": 10, "eval_steps": 0}

_DIE_AFTER_A_BLOCK = """
import os
from xlnet_tf.training.blocks import BlockRunner
call = BlockRunner.__call__
def call_and_die(runner, steps):
    reports = call(runner, steps)
    return os.kill(os.getpid(), 9) if steps[0]["step"].max() >= 5 else reports
BlockRunner.__call__ = call_and_die
"""


@pytest.mark.parametrize(
    ("name", "flags", "is_killed"),
    [
        ("classification", {"cpu_devices": 2, "gradient_accumulation_steps": 2}, False),
        ("multi-task", {}, False),
        ("pretraining", {}, True),
    ],
    ids=str,
)
def test_blocks_are_single_steps(quick_jobs, tmp_path, monkeypatch, name, flags, is_killed):
    job, in_blocks = quick_jobs[name], FLAGS | flags | {"use_xla": True}
    single = job.run(tmp_path / "single", **FLAGS, **flags, use_xla=False)
    if is_killed:
        command_line = job.arguments(tmp_path / "blocks", **in_blocks)
        with processes.running([command_line], prelude=_DIE_AFTER_A_BLOCK) as run:
            assert processes.statuses(run) == [-signal.SIGKILL]
        assert locate(tmp_path / "blocks").step == 5

    sizes = record_block_sizes(monkeypatch)
    blocks = job.run(tmp_path / "blocks", **in_blocks)
    assert sizes == ([1, 2, 2] if is_killed else [1, 2, 2, 5])
    assert largest_difference(stored_arrays(single), stored_arrays(blocks)) < 1e-5
