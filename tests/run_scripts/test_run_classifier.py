"""`run_classifier` on the benchmarks."""

import shutil
import uuid

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from run_scripts import run_classifier
from tests import support
from tests.job_support import Job, write_sst2, write_table
from tests.parity.cases import assert_close
from xlnet_tf import files
from xlnet_tf.checkpoints.locate import locate

# The task, its folder, its standard score, and the rows of its dev and test files.
REAL_SETS = [
    ("cola", "glue/CoLA", "eval_matthews", 1043, 1063),
    ("sst-2", "glue/SST-2", "eval_accuracy", 872, 1821),
    ("mrpc", "glue/MRPC", "eval_f1", 408, 1725),
    ("sts-b", "glue/STS-B", "eval_pearsonr", 1500, 1379),
    ("qqp", "glue/QQP", "eval_f1", 9, 9),
    ("mnli_matched", "glue/MNLI", "eval_accuracy", 11, 5),
    ("qnli", "glue/QNLI", "eval_accuracy", 2000, 500),
    ("rte", "glue/RTE", "eval_accuracy", 277, 3000),
    ("wnli", "glue/WNLI", "eval_accuracy", 71, 146),
    ("imdb", "imdb", "eval_accuracy", 400, 400),
    ("yelp5", "yelp5", "eval_accuracy", 300, 300),
]


@pytest.fixture
def job(jobs):
    return jobs["classification"]


@pytest.fixture
def quick_job(job, one_layer_release):
    return Job(job.command, job.flags | {"init_checkpoint": one_layer_release})


def test_cls_scope_scores_another_data_set_with_a_trained_head(trained_classifier, tmp_path):
    model_dir = shutil.copytree(trained_classifier, tmp_path / "model")
    (tmp_path / "dev.tsv").write_text("a\t1\t\ta key\nb\t0\t*\ta value\n")
    flags = {"task_name": "cola", "cls_scope": "sst-2", "data_dir": tmp_path, "do_eval": True}
    support.run(run_classifier.main, model_dir=model_dir, **flags)
    assert "eval_matthews" in support.read_json(model_dir / "eval_results.json")


def predicted_rows(path):
    header, *rows = (line.split("\t") for line in path.read_text().splitlines())
    assert header == ["index", "prediction"]
    assert [int(index) for index, _ in rows] == list(range(len(rows)))
    return [prediction for _, prediction in rows]


def test_flags_are_the_originals():
    support.assert_original_flags(run_classifier.main, "run_classifier", ["num_core_per_host"])


@pytest.mark.parametrize(("task", "folder", "metric", "dev", "test"), REAL_SETS)
def test_every_real_set_loses_no_row(shared, quick_job, tmp_path, task, folder, metric, dev, test):
    data = {"task_name": task, "data_dir": shared / "data" / folder}
    job = Job(quick_job.command, quick_job.flags | data)
    job.run(tmp_path, train_steps=1, do_eval=True, do_predict=True)
    assert metric in support.read_json(tmp_path / "eval_results.json")
    assert len(predicted_rows(tmp_path / f"{task}.tsv")) == dev

    testing = {"do_train": False, "do_predict": True, "eval_split": "test"}
    job.run(tmp_path, **testing)
    assert len(predicted_rows(tmp_path / f"{task}.tsv")) == test
    if folder.startswith("glue"):
        [submission] = (tmp_path / "submission").iterdir()
        assert len(predicted_rows(submission)) == test
    if task == "mnli_matched":
        job.run(tmp_path, **testing, task_name="mnli_mismatched")
        job.run(tmp_path, **testing, task_name="ax", data_dir=shared / "data/glue/diagnostic")
        assert len(predicted_rows(tmp_path / "submission/MNLI-mm.tsv")) == 5
        assert len(predicted_rows(tmp_path / "submission/AX.tsv")) == 1104


def test_predictions_depend_on_neither_batch_nor_padding(job, trained_classifier, tmp_path):
    data = write_sst2(tmp_path / "data", dev_size=13)
    logits = []
    for flags in (
        {"predict_batch_size": 1},
        {},
        {"pad_to_max_length": True},
        {"use_xla": True, "cpu_devices": 2},
    ):
        flags = {"predict_batch_size": 4, "do_train": False, "do_predict": True, **flags}
        job.run(trained_classifier, data_dir=data, predict_dir=tmp_path, **flags)
        logits.append(support.read_json(tmp_path / "sst-2.logits.json"))
        assert len(logits[-1]) == len(predicted_rows(tmp_path / "sst-2.tsv")) == 13
        assert_close(logits[-1], logits[0], 1e-6)


def test_threshold_and_checkpoint_can_be_chosen(job, trained_classifier, tmp_path):
    flags = {"do_train": False, "do_predict": True, "predict_dir": tmp_path}
    job.run(trained_classifier, **flags, predict_threshold=100)
    assert set(predicted_rows(tmp_path / "sst-2.tsv")) == {"0"}
    newest = support.read_json(tmp_path / "sst-2.logits.json")
    earlier = trained_classifier / "model.ckpt-5"
    job.run(None, **flags, predict_threshold=-100, predict_ckpt=earlier)
    assert set(predicted_rows(tmp_path / "sst-2.tsv")) == {"1"}
    assert support.read_json(tmp_path / "sst-2.logits.json") != newest


def test_the_best_checkpoint_is_kept_and_found(quick_job, tmp_path, capsys):
    for split, label in (("train", 1), ("dev", 0)):  # So each step makes the dev loss worse.
        write_table(tmp_path / f"data/{split}.tsv", ["sentence", "label"], [("key", label)], "\t")
    job = Job(quick_job.command, quick_job.flags | {"data_dir": tmp_path / "data"})
    choice = {"best_metric": "eval_loss"}
    choice |= {"do_eval": True, "eval_all_ckpt": True, "do_predict": True}
    job.run(tmp_path, **choice, eval_steps=2, save_steps=2)
    curves = EventAccumulator(str(tmp_path), {"tensors": 0}).Reload()
    assert [event.step for event in curves.Tensors("eval_loss")] == [0, 2, 4, 6, 8, 10]
    assert len(curves.Tensors("loss")) == len(curves.Tensors("learning_rate")) == 10
    best = support.read_json(tmp_path / "eval_results.json")
    assert locate(tmp_path / "best").step == best["global_step"] == 2
    log = capsys.readouterr().err
    assert f"Predicting with {tmp_path / 'best/model.ckpt-2'}." in log

    job.run(tmp_path, do_train=False, do_eval=True)
    assert support.read_json(tmp_path / "eval_results.json")["global_step"] == 2


def test_the_test_splits_predictions_leave_the_dev_splits(
    job, trained_classifier, tmp_path, capsys
):
    data = write_sst2(tmp_path / "data")
    (data / "test.tsv").write_text("index\tsentence\n0\tthe key\n")
    flags = {"data_dir": data, "do_train": False, "do_predict": True, "predict_dir": tmp_path}
    for split in ("dev", "test"):
        job.run(trained_classifier, **flags, eval_split=split)
    names = ("sst-2.tsv", "test.sst-2.tsv", "dev.sst-2.tsv")
    assert [len(predicted_rows(tmp_path / name)) for name in names] == [1, 1, 7]


def test_the_best_checkpoint_is_never_chosen_on_the_test_split(job, tmp_path, capsys):
    data = write_sst2(tmp_path / "data")
    (data / "dev.tsv").rename(data / "test.tsv")
    flags = {"data_dir": data, "eval_steps": 2, "eval_split": "test", "do_eval": True}
    assert "dev.tsv does not exist" in job.refusal(capsys, tmp_path / "run", **flags)


def test_the_log_tells_of_truncation_new_heads_and_idle_flags(quick_job, tmp_path, capsys):
    flags = {"num_epochs": 2, "max_seq_length": 6, "shuffle_buffer": 5, "warmup_steps": 8}
    quick_job.run(tmp_path, train_steps=None, **flags)
    log = capsys.readouterr().err
    assert "truncated at max_seq_length 6" in log
    assert "model/classification_sst-2/logit/kernel" in log
    assert "ends before its --warmup_steps=8" in log
    assert "--shuffle_buffer has no effect" in log
    assert locate(tmp_path / "latest").step == 7  # 2 x 26 rows, 8 at a time.


def test_everything_works_from_a_bucket(job, one_layer_release, tmp_path, monkeypatch):
    monkeypatch.setattr("xlnet_tf.training.lock.RENEWAL_SECONDS", 0.1)
    bucket = f"ram://{uuid.uuid4().hex}"
    for name, folder in (("release", one_layer_release), ("data", write_sst2(tmp_path))):
        for path in folder.iterdir():
            files.write_bytes(f"{bucket}/{name}/{path.name}", path.read_bytes())
    remote = {"init_checkpoint": f"{bucket}/release", "data_dir": f"{bucket}/data"}
    job.run(f"{bucket}/run", **remote, train_steps=2)
    job.run(f"{bucket}/run", **remote, train_steps=3, do_eval=True, do_predict=True)
    assert files.read_json(f"{bucket}/run/eval_results.json")["global_step"] == 3
    assert len(files.read_json(f"{bucket}/run/sst-2.logits.json")) == 7


def test_a_release_neither_predicts_nor_is_written_to(job, tiny_release, tmp_path, capsys):
    before = sorted(tiny_release.iterdir())
    assert "has no head" in job.refusal(capsys, tmp_path, do_train=False, do_predict=True)
    assert "holds a release" in job.refusal(capsys, tiny_release)
    assert sorted(tiny_release.iterdir()) == before


def test_a_folder_with_another_run_is_refused(jobs, job, trained_classifier, tmp_path, capsys):
    run = shutil.copytree(trained_classifier, tmp_path / "run")
    before = {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}
    assert "another task" in jobs["race"].refusal(capsys, run)
    assert "another task" in job.refusal(capsys, run, task_name="cola")
    assert "contradicts" in job.refusal(capsys, run, uncased=True)
    assert "another --init_checkpoint" in job.refusal(
        capsys, run, init_checkpoint=trained_classifier
    )
    assert {path: path.read_bytes() for path in run.rglob("*") if path.is_file()} == before


def test_a_vocabulary_of_another_model_is_refused(shared, job, tmp_path, capsys):
    official = shared / "golden/release/spiece.model"
    assert "has 32000 pieces" in job.refusal(capsys, tmp_path, spiece_model_file=official)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"task_name": "sst2"}, "Did you mean 'sst-2'?"),
        ({"do_train": False}, "nothing to do"),
        ({"is_regression": True}, "contradicts the task"),
        ({"train_steps": 0}, "train_steps must be at least 1"),
        ({"use_bfloat16": True, "use_float16": True}, "not both"),
        ({"data_dir": "nowhere"}, "does not exist"),
        ({"init_checkpoint": None}, "Missing --init_checkpoint"),
        ({"eval_steps": 5, "best_metric": "eval_acuracy"}, "Did you mean 'eval_accuracy'?"),
    ],
)
def test_mistakes_are_refused_before_training(job, tmp_path, capsys, flags, message):
    assert message in job.refusal(capsys, tmp_path, **flags)
    assert not list(tmp_path.glob("model.ckpt*"))


def test_a_finished_run_says_so_and_keeps_its_settings(job, trained_classifier, tmp_path, capsys):
    run = shutil.copytree(trained_classifier, tmp_path / "run")
    refusal = job.refusal(capsys, run, max_seq_length=20, learning_rate=0.5)
    assert "learning_rate was 0.001, and is now 0.5; max_seq_length was 32" in refusal
    job.run(run)
    assert "This run is finished" in capsys.readouterr().err
    for name in ("task.json", "run.json"):
        assert (run / name).read_text() == (trained_classifier / name).read_text()


def test_scores_go_to_a_new_folder_under_home(job, trained_classifier, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    job.run("~/scores", init_checkpoint=trained_classifier, do_train=False, do_eval=True)
    assert support.read_json(tmp_path / "scores/eval_results.json")["global_step"] == 10
