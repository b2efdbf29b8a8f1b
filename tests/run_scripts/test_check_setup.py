import dataclasses
import logging

import pytest

from run_scripts.check_setup import main
from tests import support
from xlnet_tf import files
from xlnet_tf.devices import strategies
from xlnet_tf.devices.options import DeviceOptions
from xlnet_tf.setup_check import checks, small_runs
from xlnet_tf.training.optimizer import Adam
from xlnet_tf.training.trainer import Trainer


@pytest.fixture(autouse=True)
def _quick_to_trace(monkeypatch):
    monkeypatch.setattr(small_runs, "_CONFIG", dataclasses.replace(support.TINY, n_layer=1))


@pytest.fixture
def _driver(monkeypatch):
    monkeypatch.setattr(strategies, "_has_nvidia_driver", lambda: True)
    monkeypatch.setattr(strategies.tf.config, "list_physical_devices", lambda kind: [])
    monkeypatch.setattr(strategies.tf.config, "get_visible_devices", lambda kind: [])
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def verdicts(capsys):
    *lines, verdict = capsys.readouterr().out.splitlines()
    return {line[8:24].strip(): line[:8].strip() for line in lines}, verdict


def test_a_sound_setup_passes_and_leaves_no_file(capsys):
    support.run(main, cpu_devices=2, model_dir="ram://setup")
    subjects = ["versions", "devices", "classifier", "language model", "saving"]
    assert verdicts(capsys) == (dict.fromkeys(subjects, "ok"), "Verdict: this setup works.")
    assert not files.list_folder("ram://setup")


@pytest.mark.usefixtures("_driver")
def test_each_fault_is_found_and_hides_no_other(capsys, monkeypatch, tiny_release):
    apply, trainers = Adam.apply, []

    def idle_on_the_devices(optimizer, gradients, divisor, rate):
        trainers.append(optimizer)
        return apply(optimizer, gradients, divisor, rate * (optimizer is not trainers[0]))

    monkeypatch.setattr(Adam, "apply", idle_on_the_devices)
    monkeypatch.setattr(Trainer, "restore", lambda trainer, checkpoint: None)
    monkeypatch.setattr(checks, "PROMPT", [20, 30, 40])
    assert main([f"--init_checkpoint={tiny_release}"]) == 1
    found, verdict = verdicts(capsys)
    assert [subject for subject in found if found[subject] == "FAILED"] == [
        "devices",
        "classifier",
        "saving",
        "released Base",
    ]
    assert verdict == "Verdict: this setup does NOT work."


def test_devices_that_do_not_start_are_a_finding(capsys, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", "{")
    assert main([]) == 1
    assert verdicts(capsys)[0] == {"versions": "ok", "devices": "FAILED"}


@pytest.mark.usefixtures("_driver")
def test_any_job_warns_of_a_gpu_that_is_not_seen(caplog, monkeypatch):
    with caplog.at_level(logging.WARNING):
        strategies.connect(DeviceOptions(cpu_devices=1))
        assert not caplog.text
        strategies.connect(DeviceOptions())
    assert "NVIDIA driver, but TensorFlow sees no GPU" in caplog.text
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    assert strategies.unseen_gpu() is None
