"""A new task is its own files and one row of the catalogue."""

import pytest

import xlnet_tf
from tests import support
from tests.library.records import TEXTS, TOPICS
from tests.library.toy_task import CountSettings
from xlnet_tf.cli.jobs import job_command
from xlnet_tf.config.catalog import KINDS, Kind
from xlnet_tf.data.options import DataFiles

ROW = Kind(
    "count",
    "run_count",
    (DataFiles, CountSettings),
    "tests.library.toy_task:CountSpec",
    "tests.library.toy_task:CountTask",
)


@pytest.mark.slow
def test_it_trains_predicts_exports_and_has_a_command(quick, tmp_path, monkeypatch):
    monkeypatch.setitem(KINDS, ROW.name, ROW)
    options = quick | {"train_steps": 40, "eval_steps": 40, "unit": 2}
    run = xlnet_tf.fine_tune("count", TOPICS, TOPICS, model_dir=tmp_path / "run", **options)
    assert run.scores["eval_loss"] < run.history[0]["eval_loss"] / 2
    assert xlnet_tf.export(run, tmp_path / "export").endswith("1")

    (tmp_path / "test.txt").write_text(TEXTS[0])
    flags = {"model_dir": run.model_dir, "test_file": tmp_path / "test.txt", "do_predict": True}
    support.run(job_command("count", "Counts words."), **flags)
    [answer] = run.load().predict(TEXTS[:1])
    assert support.read_json(tmp_path / "run/test_counts.json") == {TEXTS[0]: answer["logits"]}

    tasks = [{"task_name": "n", "kind": "count", "train": TOPICS, "dev": TOPICS}]
    both = xlnet_tf.fine_tune("multitask", tasks=tasks, model_dir=tmp_path / "both", **quick)
    assert both.scores["n/eval_loss"] > 0
