"""The commands on a pod. A worker on loopback stands in for it, with a disk of its own."""

import os
import shutil

import pytest

from tests import support
from tests.devices import pod, processes
from tests.job_support import NO_DROPOUT, largest_difference, stored_arrays
from tests.parity.cases import assert_close
from xlnet_tf.checkpoints.folder import list_checkpoints

TRAINING = {**NO_DROPOUT, "adam_epsilon": 1e-6, "save_steps": 3, "max_save": 1, "do_eval": True}
TRAINING |= {"min_lr_ratio": 1}  # So that a run which is made longer is the longer run.
FLAGS = {"classification": TRAINING | {"do_predict": True}, "pretraining": TRAINING}

_PRELUDE = """
import os
os.environ["TPU_LOAD_LIBRARY"] = "0"
from tests.devices import pod
pod.take_workers_for_pods()
os.chdir({folder!r})
"""


@pytest.fixture(scope="module")
def on_a_pod(quick_jobs, tmp_path_factory):
    """Returns the client's folder and the worker's, and what the client said of losing the worker.

    Every path is relative, so a file that the worker wrote would be in its folder.
    """
    client, remote = map(tmp_path_factory.mktemp, ("client", "worker"))
    shutil.make_archive(client / "release", "zip", quick_jobs["squad"].flags["init_checkpoint"])
    with pod.worker(remote) as (address, worker):
        there = {"use_tpu": True, "tpu": address}
        command_lines = [
            quick_jobs[name].arguments(name, **flags, **there, **more)
            for name, flags in FLAGS.items()
            for more in ({"train_steps": 4, "init_checkpoint": "release.zip"}, {})
        ]
        (client / "texts.txt").write_text("a key\na name\n")
        texts = {"input_file": "texts.txt", "output_file": "answers.jsonl"}
        command_lines.append(
            ["predict", *support.arguments(model_dir="classification", **texts, **there)]
        )
        endless = {"train_steps": 10**6, "save_steps": 5, "max_save": 1}
        command_lines.append(quick_jobs["classification"].arguments("lost", **endless, **there))
        prelude = _PRELUDE.format(folder=os.fspath(client))
        with (
            (client / "log").open("w") as log,
            processes.running(command_lines, prelude=prelude, stderr=log) as run,
        ):
            try:
                processes.wait_until(lambda: any(client.glob("lost/*-10.index")), run)
                worker.kill()
                [status] = processes.statuses(run)
            finally:
                print(said := (client / "log").read_text())
    return client, remote, (status, said)


@pytest.mark.parametrize("name", FLAGS)
def test_a_resumed_run_is_the_one_on_this_machine(on_a_pod, quick_jobs, tmp_path, name):
    there, here = on_a_pod[0] / name, quick_jobs[name].run(tmp_path, **FLAGS[name])
    assert f"Resuming from {name}/model.ckpt-4" in on_a_pod[2][1]
    assert [checkpoint.step for checkpoint in list_checkpoints(there)] == [10]
    assert largest_difference(stored_arrays(here), stored_arrays(there)) < 1e-5
    scores = [support.read_json(path / "eval_results.json") for path in (there, here)]
    assert scores[0] == pytest.approx(scores[1], rel=1e-5, abs=1e-5)
    if name == "classification":
        assert_close(*(support.read_json(p / "sst-2.logits.json") for p in (there, here)), 1e-5)


def test_every_file_is_on_the_clients_disk(on_a_pod):
    client, remote, _ = on_a_pod
    assert not list(remote.iterdir())
    assert list(client.glob("pretraining/events.*"))
    assert len((client / "answers.jsonl").read_text().splitlines()) == 2


def test_a_lost_worker_is_a_plain_error_and_leaves_a_checkpoint(on_a_pod):
    client, _, (status, said) = on_a_pod
    assert status == 1
    assert "Traceback" not in said
    assert "Error: Lost another worker" in said or "Error: Cannot write" in said
    assert stored_arrays(client / "lost")["global_step"] >= 10
