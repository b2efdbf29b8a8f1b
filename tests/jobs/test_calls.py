"""Jobs as Python calls: their arguments, their results, and the process that they run in."""

import concurrent.futures
import os
import subprocess
import sys
import types

import numpy as np
import pytest

import xlnet_tf
from tests import support
from tests.job_support import stored_arrays
from tests.jobs.records import TEXTS, TOPICS
from xlnet_tf import XLNetError, XLNetGenerator, XLNetVectorizer
from xlnet_tf.devices import environment
from xlnet_tf.devices.options import DeviceOptions
from xlnet_tf.errors import as_flags, flag
from xlnet_tf.progress import progress_bar, showing_bars

pytestmark = pytest.mark.slow

TICKETS = [{"body": row["text"], "topic": row["label"]} for row in TOPICS]
COLUMNS = {"text_column": "body", "label_column": "topic"}


@pytest.fixture(scope="module")
def options(quick):
    return quick | COLUMNS | {"train_steps": np.int64(4), "iterations": 2, "eval_steps": 2}


@pytest.fixture(scope="module")
def run(options, tmp_path_factory):
    """Its dev set has the wrong labels, so the best model is an early one."""
    wrong = [row | {"topic": "key"} for row in TICKETS[::2]]
    folder, best = tmp_path_factory.mktemp("run"), {"best_metric": "eval_loss"}
    return xlnet_tf.fine_tune(
        "classification",
        TICKETS[::2] * 3 + TICKETS[1:2],
        wrong,
        wrong,
        model_dir=folder,
        **options,
        **best,
    )


@pytest.fixture(scope="module")
def model(run):
    return run.load(batch_size=np.int32(5), max_seq_length=np.int64(20))


def test_a_run_stands_for_its_best_model(run):
    assert run.checkpoint == os.fspath(run) == f"{run.model_dir}/best/model.ckpt-2"
    assert [entry["step"] for entry in run.history] == [0, 2, 4]
    assert run.history[1].keys() >= {"loss", "learning_rate", "eval_accuracy"}
    assert run.scores["eval_loss"] == run.history[1]["eval_loss"] < run.history[2]["eval_loss"]
    assert run.prediction_files == [f"{run.model_dir}/test_predictions.jsonl"]


def test_an_answer_has_its_labels_score(model):
    assert model.labels == ["key", "other"]
    for answer in model.predict(TEXTS):
        assert answer["score"] == answer["probabilities"][model.labels.index(answer["label"])]
    assert list(answer) == ["label", "probabilities", "logits", "truncated", "score"]


def test_a_table_is_answered_by_its_rows(model, quick):
    pandas = pytest.importorskip("pandas")
    frame, expected = pandas.DataFrame(TOPICS), model.predict(TEXTS)
    for inputs in (frame, frame["text"], pandas.DataFrame(TICKETS).assign(text="x"), TICKETS):
        assert model.predict(inputs) == expected
    assert model.predict(frame[:0]) == []
    vectorizer = XLNetVectorizer.from_checkpoint(quick["init_checkpoint"], layers=np.array([-1]))
    np.testing.assert_array_equal(vectorizer.pooled(frame), vectorizer.pooled(TEXTS))
    generator = XLNetGenerator.from_checkpoint(quick["init_checkpoint"])
    for method in (model.predict, vectorizer.pooled, vectorizer.words, generator.score):
        with pytest.raises(XLNetError, match="Unknown column"):
            method(frame.rename(columns={"text": "sentence"}))
    with pytest.raises(XLNetError, match="Input 1: Each input needs text"):
        model.predict(pandas.DataFrame({"text": ["a", None]}))


def test_the_threshold_moves_the_scores(run):
    found = [xlnet_tf.evaluate(run, TICKETS, predict_threshold=limit) for limit in (-99, 99)]
    assert [scores["eval_recall/key"] for scores in found] == [0, 1]


def test_evaluation_writes_nothing(run):
    def contents():
        return {
            root: (names, os.stat(root).st_mtime_ns) for root, _, names in os.walk(run.model_dir)
        }

    before = contents()
    assert xlnet_tf.evaluate(run.model_dir, TICKETS)["global_step"] == 2
    assert contents() == before


def test_a_job_repeats_in_another_thread_and_prints_nothing(options, tmp_path, capsys, caplog):
    def train(name):
        short = options | {"max_seq_length": 6, "model_dir": tmp_path / name}
        return xlnet_tf.fine_tune("classification", TICKETS, TICKETS, **short)

    first = train("first")
    assert caplog.text.count("Examples truncated") == 2  # Training's and the dev set's.
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        second = pool.submit(train, "second").result()
    np.testing.assert_equal(stored_arrays(first.model_dir), stored_arrays(second.model_dir))
    assert not capsys.readouterr().out


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"kind": "tagger"}, "Unknown kind of task 'tagger'"),
        ({"learning_rte": 1}, "Did you mean 'learning_rate'"),
        ({"dataloader_num_workers": 1}, r"Unknown option 'dataloader_num_workers'\.$"),
        ({"train_steps": 2.5}, "train_steps must be of type int"),
        ({"model_dir": None}, "^Missing model_dir, needed to train"),
        ({"num_epochs": 1}, "^Give num_epochs or train_steps"),
        ({"dev": None}, "^Missing dev, needed for eval_steps"),
        ({"train_file": "a.csv"}, "train and train_file are the same thing"),
        (
            {"train": [{"body": "a", "topic": ["b", "c"]}]},
            "train, row 0: .* pass multi_label=True.$",
        ),
    ],
)
def test_a_mistake_is_named_as_python_spells_it(options, tmp_path, changed, message):
    arguments = {"kind": "classification", "train": TICKETS, "dev": TICKETS, "model_dir": tmp_path}
    with pytest.raises(XLNetError, match=message):
        xlnet_tf.fine_tune(**arguments | options | changed)
    assert not list(tmp_path.iterdir())


def test_options_are_spelled_for_the_caller_and_a_users_text_is_left_alone(options, tmp_path):
    def advice():
        return [flag("quoting", False), flag("decimal_mark", ","), flag("labels", ("a b", "c"))]

    assert advice() == ["quoting=False", "decimal_mark=','", "labels=['a b', 'c']"]
    with as_flags():
        assert advice() == ["--quoting=false", "--decimal_mark=,", "--labels='a b,c'"]
    dev = [{"body": "a", "topic": "--clip=3"}]
    with pytest.raises(XLNetError, match="Unknown label '--clip=3'"):
        xlnet_tf.fine_tune("classification", TICKETS, dev, model_dir=tmp_path, **options)


def test_a_notebook_gets_a_bar_in_a_job_and_on_long_work(monkeypatch):
    assert progress_bar("Predicting").disable
    monkeypatch.setitem(sys.modules, "ipykernel", types.ModuleType("ipykernel"))
    with progress_bar("Predicting") as bar:
        assert bar.delay > 0
    with showing_bars(), progress_bar("Training") as bar:
        assert bar.delay == 0


def test_what_comes_too_late_is_said(monkeypatch, caplog, run):
    monkeypatch.delenv("TF_NUM_INTEROP_THREADS")
    environment.prepare(DeviceOptions(), is_seeded=True)
    assert "set TF_NUM_INTEROP_THREADS=1 before it starts" in caplog.text
    with pytest.raises(XLNetError, match=r"comes too late.* first set TPU_LOAD_LIBRARY=0"):
        environment.prepare(DeviceOptions(use_tpu=True, tpu="pod"))


def test_a_mistake_needs_neither_tensorflow_nor_pandas():
    program = """
import sys, xlnet_tf
try:
    xlnet_tf.fine_tune("tagging", [{"words": ["a"], "tags": ["O"]}])
except xlnet_tf.XLNetError:
    sys.exit(bool({"tensorflow", "keras", "pandas", "datasets"} & set(sys.modules)))
sys.exit(2)
"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=support.ROOT)
