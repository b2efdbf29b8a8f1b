"""GLUE as Hugging Face keeps it: other columns and splits, classes by number, -1 for no label."""

import pytest

import xlnet_tf
from xlnet_tf import XLNetError, read

datasets = pytest.importorskip("datasets")

MNLI = ["entailment", "neutral", "contradiction"]


def split(columns, labels, names=None, order=None):
    order = order or range(len(labels))
    texts = {column: [f"{column} {index}" for index in order] for column in columns}
    rows = datasets.Dataset.from_dict({**texts, "label": labels, "idx": list(order)})
    return rows.cast_column("label", datasets.ClassLabel(names=names)) if names else rows


def labels(source, task, *which, **options):
    return [r["label"] for r in read("classification", source, *which, task_name=task, **options)]


@pytest.fixture(scope="module")
def mnli():
    own = {"train": [0, 1, 2], "validation_matched": [2], "validation_mismatched": [1]}
    own |= {"test_matched": [-1, -1], "test_mismatched": [-1]}
    columns = ("premise", "hypothesis")
    return datasets.DatasetDict({name: split(columns, own[name], MNLI) for name in own})


def test_a_whole_data_set_reads_the_same_in_memory_saved_and_as_parquet(mnli, tmp_path):
    mnli.save_to_disk(tmp_path / "saved")
    for name, rows in mnli.items():
        rows.to_parquet(tmp_path / f"hub/{name}-00000-of-00001.parquet")
    for source in (mnli, tmp_path / "saved", tmp_path / "hub"):
        assert labels(source, "mnli_matched") == MNLI
        assert labels(source, "mnli_matched", "dev") == ["contradiction"]
        assert labels(source, "mnli_mismatched", "dev") == ["neutral"]
        assert labels(source, "mnli_matched", "test", labelled=False) == [None, None]
        with pytest.raises(XLNetError, match="has no labels, so it can only be predicted"):
            labels(source, "mnli_matched", "test")


@pytest.mark.parametrize(
    ("task", "columns", "names", "stored", "expected"),
    [
        ("sst-2", ["sentence"], ["negative", "positive"], [1, 0], ["1", "0"]),
        ("mrpc", ["sentence1", "sentence2"], ["not_equivalent", "equivalent"], [1], ["1"]),
        ("qnli", ["question", "sentence"], None, [1, 0], ["not_entailment", "entailment"]),
        ("mnli_matched", ["premise", "hypothesis"], None, [0, 1, 2], MNLI),
        ("sts-b", ["sentence1", "sentence2"], None, [0.0, 3.5], [0, 3.5]),
    ],
)
def test_one_split_has_the_classes_of_glues_own_files(
    tmp_path, task, columns, names, stored, expected
):
    (rows := split(columns, stored, names)).to_parquet(tmp_path / "a.parquet")
    assert labels(rows, task) == labels(tmp_path / "a.parquet", task) == expected


def test_a_test_split_is_in_the_order_of_its_indices():
    rows = split(["sentence"], [-1] * 3, order=[2, 0, 1])
    records = read("classification", rows, "test", False, task_name="cola")
    assert [record["text"] for record in records] == ["sentence 0", "sentence 1", "sentence 2"]


@pytest.mark.slow
def test_a_run_scores_validation_and_writes_the_test_splits_submission(
    mnli, tiny_release, tmp_path
):
    options = {"task_name": "mnli_matched", "data_dir": mnli, "model_dir": tmp_path}
    options |= {"init_checkpoint": tiny_release, "train_steps": 1, "max_seq_length": 16}
    assert "eval_accuracy" in xlnet_tf.fine_tune("classification", **options).scores
    xlnet_tf.fine_tune(
        "classification", **options, do_eval=False, do_predict=True, eval_split="test"
    )
    header, *rows = (tmp_path / "submission/MNLI-m.tsv").read_text().splitlines()
    assert header == "index\tprediction"
    assert [(row[0], row[2:] in MNLI) for row in rows] == [("0", True), ("1", True)]
