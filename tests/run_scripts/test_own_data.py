"""`run_classifier` on a user's files."""

import csv
import itertools
import json
import shutil

import pytest
import tensorflow as tf

import xlnet_tf
from run_scripts import predict
from run_scripts.run_classifier import main
from tests import support
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.data.options import PredictionColumns, TableOptions
from xlnet_tf.data.writing import write_records
from xlnet_tf.jobs.loading import trained_task
from xlnet_tf.jobs.prediction import PredictionInput

TOPICS = {"class": "Types", "loop": "Flow", "string": "=Text"}
TEXTS = {
    f"{before} {word} {after}": word
    for before, word, after in itertools.product(("the", "a"), TOPICS, ("is", "was here"))
}
QUICK = {"train_batch_size": 12, "learning_rate": 1e-2, "dropout": 0, "dropatt": 0}


@pytest.fixture(scope="module")
def topics(tmp_path_factory, one_layer_release):
    """A folder with the files of three topics, and a model that was trained on them."""
    folder = tmp_path_factory.mktemp("topics")
    rows = "".join(f"{TOPICS[word]};{text}\r\n" for text, word in TEXTS.items())
    (folder / "train.csv").write_text(f"Tickets\r\nTopic;Body\r\n{rows}", encoding="utf-16")
    write_records(folder / "dev.jsonl", ({"body": t, "topic": TOPICS[w]} for t, w in TEXTS.items()))
    (folder / "test.csv").write_text("id,body\n1,a loop is\n2,\n3,the string is\n")
    support.run(
        main,
        init_checkpoint=one_layer_release,
        model_dir=folder / "model",
        **{f"{p.stem}_file": p for p in folder.iterdir()},
        text_column="body",
        label_column="topic",
        do_train=True,
        do_eval=True,
        do_predict=True,
        keep_columns="id",
        num_epochs=40,
        eval_steps=20,
        **QUICK,
    )
    return folder


def test_classes_are_found_learned_and_scored_one_by_one(topics):
    scores = support.read_json(topics / "model/eval_results.json")
    assert (scores["eval_accuracy"], scores["global_step"]) == (1, 20)  # The first best one.
    assert (scores["eval_f1/Flow"], scores["eval_support/Flow"]) == (1, 4)
    best = xlnet_tf.load(topics / "model/best")
    assert best.task.options.labels == ("=Text", "Flow", "Types")
    assert [answer["label"] for answer in best.predict([*TEXTS])] == [
        TOPICS[word] for word in TEXTS.values()
    ]


def test_every_test_row_gets_a_prediction_that_is_no_formula(topics):
    with open(topics / "model/test_predictions.csv", newline="") as text:
        first, empty, last = csv.DictReader(text)
    assert (first["label"], empty["text"], last["label"]) == ("Flow", "", "'=Text")
    assert [row["id"] for row in (first, empty, last)] == ["1", "2", "3"]
    assert first["probability_Flow"] == first["score"]
    assert sum(json.loads(first["probabilities"])) == pytest.approx(1)


def test_tensorboard_has_the_confusion_matrix(topics):
    tags = {
        value.tag
        for path in (topics / "model/dev").iterdir()
        for event in tf.compat.v1.train.summary_iterator(str(path))
        for value in event.summary.value
    }
    assert {"confusion_matrix", "eval_f1/Flow"} <= tags


def test_the_model_remembers_its_columns_and_labels(topics, tmp_path, capsys):
    model_dir = shutil.copytree(topics / "model", tmp_path / "model")
    (tmp_path / "more.tsv").write_text("topic\tbody\n flow\ta loop is\nTYPES\ta loop is\n")
    flags = {"test_file": tmp_path / "more.tsv", "eval_split": "test"}
    support.run(main, model_dir=model_dir, do_eval=True, **flags)
    assert support.read_json(model_dir / "test_results.json")["eval_accuracy"] == 0.5
    assert "     0.500     1.000     0.667         1  Flow" in capsys.readouterr().err


def test_predict_finds_the_columns_of_the_training_file(topics, tmp_path):
    paths = {"input_file": topics / "test.csv", "output_file": tmp_path / "out.json"}
    support.run(predict.main, model_dir=topics / "model", batch_size=2, **paths)
    first, *_ = support.read_json(tmp_path / "out.json")
    assert (first["body"], first["label"]) == ("a loop is", "Flow")


@pytest.mark.parametrize(
    ("name", "content", "column"),
    [
        ("a.csv", "id,type,body\n1,text,a loop is\n", "body"),
        ("a.csv", "text,body\nthe class is,a loop is\n", "body"),
        ("a.txt", "id\tbody\n1\ta loop is\n", "body"),
        ("a.txt", "id\ttext\n1\ta loop is\n", "text"),
        ("a.jsonl", '{"text": "a loop is"}', "text"),
        ("a.txt", "a loop is\n", "text"),
    ],
)
def test_the_training_files_columns_come_before_the_fields(topics, tmp_path, name, content, column):
    (tmp_path / name).write_text(content)
    task = trained_task(ModelSource.open(topics / "model"), {})
    inputs = PredictionInput(str(tmp_path / name), (), TableOptions(), task, PredictionColumns())
    assert [row.fields for row in inputs] == [{column: "a loop is"}]


def train(tmp_path, release, records, **flags):
    write_records(tmp_path / "data.csv", records)
    files = {"train_file": tmp_path / "data.csv", "dev_file": tmp_path / "data.csv"}
    paths = {"init_checkpoint": release, "model_dir": tmp_path / "model"}
    support.run(main, do_train=True, do_eval=True, train_steps=60, **files | paths | QUICK | flags)
    return xlnet_tf.load(tmp_path / "model"), support.read_json(
        tmp_path / "model/eval_results.json"
    )


def test_several_labels_may_apply(tmp_path, tiny_release):
    sets = {"class": [], "loop": ["a"], "string": ["a", "b"]}
    records = ({"text": text, "label": "|".join(sets[word])} for text, word in TEXTS.items())
    model, scores = train(tmp_path, tiny_release, records, multi_label=True)
    assert scores["eval_micro_f1"] == 1
    assert [answer["label"] for answer in model.predict([*TEXTS])] == [
        sets[w] for w in TEXTS.values()
    ]


def test_regression_on_pairs_with_decimal_commas(tmp_path, one_layer_release):
    numbers = {"class": "-1,5", "loop": "0", "string": "1,5"}
    records = ({"text": "x", "other": text, "label": numbers[w]} for text, w in TEXTS.items())
    flags = {"is_regression": True, "text_pair_column": "other"}
    model, scores = train(tmp_path, one_layer_release, records, **flags)
    assert scores["eval_pearsonr"] > 0.95
    assert model.predict([("x", "a string is")])[0]["label"] == pytest.approx(1.5, abs=0.3)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"do_train": True}, "Missing --train_file"),
        ({"do_eval": True, "eval_split": "test"}, "Missing --test_file"),
        ({"do_train": True, "task_name": "sst-2", "data_dir": "."}, "either a benchmark's"),
        ({"do_eval": True, "task_name": "sst-2"}, "was not made for --task_name=sst-2"),
        ({"do_eval": True, "is_regression": True, "multi_label": True}, "not both"),
        ({"do_eval": True, "is_regression": True}, "contradicts the model"),
        ({"do_eval": True, "multi_label": True}, "--multi_label contradicts"),
        ({"do_eval": True, "text_pair_column": "id"}, "reads no pairs"),
        ({"do_eval": True, "label_column": "topics"}, "Did you mean 'topic'"),
        ({"do_eval": True, "label_column": "body"}, "must differ"),
    ],
)
def test_mistakes_are_named(topics, capsys, flags, message):
    paths = {"model_dir": topics / "model", "dev_file": topics / "dev.jsonl"}
    assert message in support.refusal(main, capsys, **paths, **flags)


@pytest.mark.parametrize(
    ("train_rows", "message"),
    [("x,yes\ny,no\n", "dev.csv, line 2: Unknown label 'noo'"), ("x,yes\n", "too few classes")],
)
def test_bad_labels_are_refused_before_training(
    tmp_path, one_layer_release, capsys, train_rows, message
):
    (tmp_path / "train.csv").write_text(f"text,label\n{train_rows}")
    (tmp_path / "dev.csv").write_text("text,label\nz,noo\n")
    files = {f"{path.stem}_file": path for path in tmp_path.iterdir()}
    paths = {"init_checkpoint": one_layer_release, "model_dir": tmp_path / "model"}
    assert message in support.refusal(main, capsys, do_train=True, do_eval=True, **files, **paths)
    assert not (tmp_path / "model").exists()


def test_a_release_cannot_predict(topics, one_layer_release, capsys):
    flags = {
        "init_checkpoint": one_layer_release,
        "dev_file": topics / "dev.jsonl",
        "text_column": "body",
        "label_column": "topic",
        "do_eval": True,
    }
    assert "Fine-tune it first" in support.refusal(main, capsys, **flags)
