"""A new task is one class."""

import pytest

import xlnet_tf
from run_scripts.fine_tuning import command
from tests import support
from tests.library.records import TEXTS, TOPICS
from tests.library.toy_task import CountTask
from xlnet_tf.tasks import TASKS


@pytest.mark.slow
def test_it_trains_predicts_exports_and_has_a_command(quick, tmp_path, monkeypatch):
    monkeypatch.setitem(TASKS, CountTask.kind, CountTask)
    options = quick | {"train_steps": 40, "eval_steps": 40, "unit": 2}
    run = xlnet_tf.fine_tune("count", TOPICS, TOPICS, model_dir=tmp_path / "run", **options)
    assert run.scores["eval_loss"] < run.history[0]["eval_loss"] / 2
    assert xlnet_tf.export(run, tmp_path / "export", format="onnx").endswith("1")

    (tmp_path / "test.txt").write_text(TEXTS[0])
    flags = {"model_dir": run.model_dir, "test_file": tmp_path / "test.txt", "do_predict": True}
    support.run(command(CountTask, "Counts words."), **flags)
    [answer] = run.load().predict(TEXTS[:1])
    written = support.read_json(tmp_path / "run/test_predictions.jsonl")
    assert written == {"text": TEXTS[0], **answer}

    tasks = [{"task_name": "n", "kind": "count", "train": TOPICS, "dev": TOPICS}]
    both = xlnet_tf.fine_tune("multitask", tasks=tasks, model_dir=tmp_path / "both", **quick)
    assert both.scores["n/eval_loss"] > 0
