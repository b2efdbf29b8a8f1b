"""A call on records in memory is the command on the same data in a file."""

import numpy as np
import pytest

import xlnet_tf
from run_scripts.__main__ import command
from tests import support
from tests.job_support import stored_arrays, without_overlap
from tests.jobs.records import RECORDS, TOPICS, write_file
from tests.reading_sets import write_json
from xlnet_tf.tasks import TASKS

pytestmark = pytest.mark.slow

COMMANDS = {"classification": "run_classifier", "tagging": "run_ner"}
INPUTS = {**RECORDS, "tagging": TOPICS}


def assert_same_run(run, model_dir):
    np.testing.assert_equal(stored_arrays(run), stored_arrays(model_dir))
    scores = support.read_json(model_dir / "eval_results.json")
    scores.pop("eval_accuracy_high", None)  # Records have no school level.
    assert run.scores == scores


@pytest.mark.parametrize("kind", RECORDS)
def test_one_task(quick, tmp_path, kind):
    rows, flags = RECORDS[kind], write_file(kind, tmp_path)
    flags |= {"do_train": True, "do_eval": True, "model_dir": tmp_path / "command"}
    support.run(command(COMMANDS.get(kind, f"run_{kind}")), **quick, **flags)
    run = xlnet_tf.fine_tune(kind, rows, rows, model_dir=tmp_path / "call", **quick)
    assert_same_run(run, tmp_path / "command")
    assert xlnet_tf.evaluate(run, rows) == without_overlap(run.scores)
    assert len(run.load().predict(INPUTS[kind])) == len(rows)
    assert xlnet_tf.export(run, tmp_path / "export") == str(tmp_path / "export/1")


def test_no_kind_is_left_out():
    assert TASKS.keys() == RECORDS.keys()


def test_several_tasks(quick, tmp_path):
    kinds = ("classification", "tagging")
    listed = [{"task_name": k[:3], "kind": k, **write_file(k, tmp_path)} for k in kinds]
    flags = {"tasks_file": write_json(tmp_path / "tasks.json", listed), **quick}
    flags |= {"do_train": True, "do_eval": True, "model_dir": tmp_path / "command"}
    support.run(command("run_multitask"), **flags)
    tasks = [{"task_name": k[:3], "kind": k, "train": RECORDS[k], "dev": RECORDS[k]} for k in kinds]
    run = xlnet_tf.fine_tune("multitask", tasks=tasks, model_dir=tmp_path / "call", **quick)
    assert_same_run(run, tmp_path / "command")
    alone = xlnet_tf.evaluate(run, RECORDS["tagging"], task_name="tag")
    assert alone["eval_f1"] == run.scores["tag/eval_f1"]
    assert run.load(task_name="cla").labels == ["key", "other"]
    assert xlnet_tf.export(run, tmp_path / "export", task_name="tag").endswith("1")
    assert set(xlnet_tf.describe(run)["data"]) >= {"cla/train", "tag/dev"}


def test_pretraining(jobs, quick, tmp_path):
    job, changed = jobs["pretraining"], {"init_checkpoint": quick["init_checkpoint"]}
    job.run(tmp_path / "command", **changed, train_steps=2, do_eval=True)
    run = xlnet_tf.pretrain(
        **job.flags_for(tmp_path / "call", **changed, train_steps=2), do_eval=True
    )
    assert_same_run(run, tmp_path / "command")
    records = job.flags["record_info_dir"]
    assert xlnet_tf.evaluate(run, records, eval_split="train") == pytest.approx(run.scores)
    assert run.load().score(["a key"])[0]["log_prob"] < 0


def test_a_benchmark_is_scored_on_its_folder_and_on_records(jobs, trained_classifier):
    folder = jobs["classification"].flags["data_dir"]
    _, *lines = (line.split("\t") for line in (folder / "dev.tsv").read_text().splitlines())
    rows = [{"text": text, "label": int(label)} for text, label in lines]
    assert xlnet_tf.evaluate(trained_classifier, folder) == xlnet_tf.evaluate(
        trained_classifier, rows
    )
