"""The hardware changes neither the optimisation nor the predictions."""

import pytest

from tests import support
from tests.devices import processes
from tests.job_support import NO_DROPOUT, largest_difference, stored_arrays
from tests.parity.cases import assert_close

NAMES = ["classification", "squad", "pretraining"]
TRAINING = {**NO_DROPOUT, "clip": 0.05, "weight_decay": 0.1, "adam_epsilon": 1e-6, "do_eval": True}
WAYS = {
    "two replicas": {"cpu_devices": 2},
    "accumulation": {"gradient_accumulation_steps": 2},
    "remat, accumulation and two replicas": {
        "remat": True,
        "cpu_devices": 2,
        "num_core_per_host": 4,
    },
}


def flags(name):
    predicting = {"do_predict": True, "predict_batch_size": 3} if name != "pretraining" else {}
    return TRAINING | predicting | {"eval_batch_size": 3}


@pytest.fixture(scope="module")
def one_replica(quick_jobs, tmp_path_factory):
    return {
        name: quick_jobs[name].run(tmp_path_factory.mktemp(name), **flags(name)) for name in NAMES
    }


def assert_same_result(name, folder, reference):
    expected = stored_arrays(reference)
    assert expected["global_step"] == 10
    assert largest_difference(expected, stored_arrays(folder)) < 1e-5
    scores = [support.read_json(path / "eval_results.json") for path in (folder, reference)]
    assert scores[0] == pytest.approx(scores[1], rel=1e-5, abs=1e-5)
    if name == "classification":
        assert_close(
            *(support.read_json(p / "sst-2.logits.json") for p in (folder, reference)), 1e-5
        )
    if name == "squad":
        answers = [support.read_json(path / "predictions.json") for path in (folder, reference)]
        assert list(answers[0].items()) == list(answers[1].items())


def test_the_steps_move_the_weights(one_replica, quick_jobs):
    first = stored_arrays(quick_jobs["squad"].flags["init_checkpoint"])
    for folder in one_replica.values():
        trained = {name: value for name, value in stored_arrays(folder).items() if name in first}
        assert largest_difference(trained, first) > 1e-3


@pytest.mark.parametrize(
    ("name", "way"),
    [(name, way) for name in NAMES for way in WAYS if name == "classification" or "remat" in way],
)
def test_in_one_process(quick_jobs, one_replica, tmp_path, name, way):
    quick_jobs[name].run(tmp_path, **flags(name), **WAYS[way])
    assert_same_result(name, tmp_path, one_replica[name])


def test_two_workers(quick_jobs, one_replica, tmp_path):
    # In blocks of compiled steps, op by op, and with fusion.
    use_xla = {"classification": True, "squad": False, "pretraining": None}
    command_lines = [
        quick_jobs[name].arguments(tmp_path / name, **flags(name), use_xla=use_xla[name])
        for name in NAMES
    ]
    prelude = "from xlnet_tf.model import backbone; backbone._NARROWEST_FUSED = 0"
    with processes.running(command_lines, workers=2, prelude=prelude) as workers:
        assert processes.statuses(workers) == [0, 0]
    for name in NAMES:
        assert_same_result(name, tmp_path / name, one_replica[name])
        assert len(list((tmp_path / name).glob("events.*"))) == 1  # Only the chief writes.


def test_remat_gives_the_same_gradients_with_dropout(jobs, tmp_path):
    dropout = {"dropout": 0.2, "dropatt": 0.2, "adam_epsilon": 1e-6}
    plain = jobs["pretraining"].run(tmp_path / "plain", **dropout)
    remat = jobs["pretraining"].run(tmp_path / "remat", **dropout, remat=True)
    assert largest_difference(stored_arrays(plain), stored_arrays(remat)) < 1e-5


def test_the_log_gives_the_batch(quick_jobs, tmp_path, capsys):
    sizing = {"global_batch_size": None, "train_batch_size": 2, "num_core_per_host": 4}
    quick_jobs["classification"].run(tmp_path, **sizing, cpu_devices=2, train_steps=1)
    log = capsys.readouterr().err
    assert "Running on 2 CPU devices" in log
    assert "2 of the 4 devices are made up by accumulation" in log
    assert "global batch 8 = 2 device(s) x 2 accumulated part(s) x 2 row(s)" in log
