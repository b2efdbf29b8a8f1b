"""Mistakes that any command may meet. Each is refused in a line, before anything is written."""

import os
import shutil

import pytest

from run_scripts import export_model, predict, run_classifier
from tests import support
from tests.job_support import write_table

USE_ONLY = {"do_train": False, "init_checkpoint": None}


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(autouse=True)
def _nothing_changes(tmp_path, trained_classifier, monkeypatch):
    """Works in a folder with a trained `run`, a `file.txt` and a folder that is not writable."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(trained_classifier, "run")
    write_table(tmp_path / "run/test_predictions.csv", ["text"], [["key"]])
    (tmp_path / "file.txt").write_text("a key\n")
    (tmp_path / "link.txt").symlink_to("file.txt")
    (tmp_path / "narrow.json").write_text(
        (tmp_path / "run/xlnet_config.json").read_text().replace('"d_inner": 48', '"d_inner": 8')
    )
    (tmp_path / "locked").mkdir()
    access = os.access  # A mode would not stop the superuser.
    monkeypatch.setattr(os, "access", lambda p, *a, **k: p != "locked" and access(p, *a, **k))
    before = contents(tmp_path)
    yield
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        ("classification", {"model_dir": "file.txt/run"}, "file.txt is a file"),
        ("classification", {"model_dir": "run/model.ckpt-5"}, "is a checkpoint, and a folder"),
        ("classification", {"output_dir": "file.txt"}, "file.txt is a file"),
        ("classification", {"model_config_path": "narrow.json"}, "shape"),
        ("classification", {"learning_rate": "2e5"}, "learning_rate must be at most"),
        ("classification", {"num_epochs": 0, "train_steps": None}, "num_epochs must be at least"),
        ("classification", {"clamp_len": 2**40}, "clamp_len must lie between"),
        ("classification", {"global_batch_size": 10**8}, "the limit is 65,536"),
        ("classification", {"best_metric": "eval_f1"}, "Give a dev set, and --eval_each_epoch"),
        (
            "classification",
            {"best_metric": "eval_los", "do_eval": True, "eval_all_ckpt": True},
            "Did you mean 'eval_loss'",
        ),
        ("classification", {"do_predict": True, "predict_ckpt": "run"}, "not in --model_dir"),
        (
            "classification",
            {**USE_ONLY, "do_predict": True, "model_dir": "run/model.ckpt-5"},
            "Missing --predict_dir",
        ),
        ("squad", {"do_predict": True, "predict_dir": "file.txt"}, "file.txt is a file"),
        ("squad", {"start_n_top": 10**6}, "start_n_top must be at most"),
        ("squad", {"task_name": "squad"}, "To train, drop it"),
        ("classification", {"model_dir": "run[1]"}, "its path has a ["),
        ("race", {"do_predict": True, "predict_dir": "locked/new"}, "locked is not writable"),
        ("race", {**USE_ONLY, "do_eval": True, "model_dir": "run"}, "give it as --init_checkpoint"),
        ("tagging", {"do_predict": True, "predict_dir": "locked"}, "locked is not writable"),
        ("ranking", {"do_predict": True, "predict_dir": "file.txt"}, "file.txt is a file"),
        ("multi-task", {"do_predict": True}, "use `predict`"),
        ("pretraining", {"model_dir": "locked/run"}, "locked is not writable"),
        ("pretraining", {"init_checkpoint": "run"}, "is not a language model"),
    ],
    ids=str,
)
def test_in_training(jobs, capsys, name, flags, message):
    assert message in jobs[name].refusal(capsys, **{"model_dir": "new"} | flags)


def test_predictions_do_not_replace_their_input(capsys):
    flags = {"model_dir": "run", "test_file": "run/test_predictions.csv", "do_predict": True}
    assert "overwrite --test_file" in support.refusal(run_classifier.main, capsys, **flags)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"output_file": "run"}, "run is a folder"),
        ({"output_file": "link.txt"}, "would overwrite --input_file"),
        ({"output_file": "run/task.json"}, "would damage the model"),
        ({"output_file": "run/model.ckpt-10.index"}, "would damage the model"),
        ({"output_file": "locked/out.csv"}, "locked is not writable"),
        ({"input_file": "absent.txt"}, "absent.txt does not exist"),
        ({"input_columns": "a,b"}, "a name for each of: text."),
        ({"task_name": "rte"}, "contradicts the model, with task_name=sst-2"),
    ],
    ids=str,
)
def test_in_prediction(capsys, flags, message):
    paths = {"model_dir": "run", "input_file": "file.txt", "output_file": "new/out.csv"}
    assert message in support.refusal(predict.main, capsys, **paths | flags)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"export_dir": "locked/new"}, "locked is not writable"),
        ({"task_name": "rte"}, "contradicts the model, with task_name=sst-2"),
        ({"cls_scope": "rte"}, "contradicts the model, with cls_scope=sst-2"),
    ],
    ids=str,
)
def test_in_an_export(capsys, flags, message):
    paths = {"model_dir": "run", "export_dir": "new"}
    assert message in support.refusal(export_model.main, capsys, **paths | flags)
