"""Records in memory read as a file of them does, or are refused by name."""

import numpy as np
import pytest

from tests.jobs.records import RECORDS, write_file
from xlnet_tf import XLNetError
from xlnet_tf.data.sources import as_source
from xlnet_tf.options import resolve
from xlnet_tf.tasks import TASKS


def read(kind, data=None, **flags):
    given = flags if data is None else {"train_file": as_source(data, "train"), **flags}
    options = resolve(TASKS[kind].options_type, given)
    options = resolve(type(options), given, options.implied({}, None))
    return TASKS[kind].read(options.source("train"), options, "train", True)


def by_column(rows):
    return {key: [row[key] for row in rows] for key in rows[0]}


FORMS = {
    "dicts": list,
    "generator": iter,
    "columns": by_column,
    "DataFrame": lambda rows: pytest.importorskip("pandas").DataFrame(rows, range(99, 87, -1)),
    "Dataset": lambda rows: pytest.importorskip("datasets").Dataset.from_list(rows),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", RECORDS)
def test_every_form_gives_the_examples_of_the_file(tmp_path, kind, form):
    found = read(kind, FORMS[form](RECORDS[kind]))
    expected = read(kind, **write_file(kind, tmp_path))
    fields = slice(4 if kind == "race" else None)  # A file's questions have a level, and its name.
    assert [e[fields] for e in found.examples] == [e[fields] for e in expected.examples]
    assert found.found == expected.found


@pytest.mark.parametrize("dtype", ["float64", "Int64", "category", "object"])
def test_a_missing_label_is_no_class(dtype, caplog):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(
        {"Text": list("abc"), "label": pandas.Series([1, None, 0], dtype=dtype)}
    )
    examples, from_data, *_ = read("classification", frame)
    assert [(e.text, e.label) for e in examples] == [("a", "1"), ("c", "0")]
    assert from_data["labels"] == ("0", "1")
    assert "without a label skipped in train: 1. The first is row 1" in caplog.text


def test_numpy_values_are_plain_ones():
    rows = [{"text": np.str_("a"), "label": np.array(["x", "y"])}, {"text": 7, "label": {"y"}}]
    examples, *_ = read("classification", rows, multi_label=True)
    assert [(e.text, e.label) for e in examples] == [("a", ("x", "y")), ("7", ("y",))]
    examples, *_ = read(
        "classification", {"text": ["a", ""], "label": np.array([1e-5, 2])}, is_regression=True
    )
    assert examples[0].label == 1e-5


def test_a_dataset_names_its_classes():
    datasets = pytest.importorskip("datasets")
    names = datasets.ClassLabel(names=["O", "B-KEY"])
    rows = datasets.Dataset.from_dict({"text": list("abc"), "label": [1, -1, 0]})
    examples, *_ = read("classification", rows.cast_column("label", names))
    assert [example.label for example in examples] == ["B-KEY", "O"]
    rows = datasets.Dataset.from_dict({"words": [["a", "key"]], "tags": [[0, 1]]})
    [sentence], *_ = read("tagging", rows.cast_column("tags", datasets.List(names)))
    assert sentence.tags == ("O", "B-KEY")


def test_answers_may_be_a_list_a_field():
    answers = {"text": ["key"], "answer_start": [2]}
    [question], *_ = read("squad", [{"context": "a key", "question": "?", "answers": answers}])
    assert question.answers == (("key", 2),)


def test_twin_columns_are_refused():
    frame = pytest.importorskip("pandas").DataFrame(
        [["a", "b", 0]], columns=["text", "text", "label"]
    )
    with pytest.raises(XLNetError, match="several columns named 'text'"):
        read("classification", frame)


RACE = RECORDS["race"][0]


@pytest.mark.parametrize(
    ("kind", "data", "message"),
    [
        ("classification", [], "train is empty"),
        ("classification", 7, "must be a path, a pandas or polars"),
        ("classification", ["a text"], "row 0: expected a dict"),
        ("classification", {"text": "a", "label": "b"}, "a dict of equally long lists"),
        ("classification", [{"txt": "a", "label": 0}], "Did you mean 'txt'"),
        ("classification", [{"text": ["a"], "label": 0}], "row 0: 'text' must be a string"),
        ("tagging", [{"words": "a key", "tags": ["O", "B-K"]}], "a list of words"),
        ("tagging", [{"words": ["a", "key"], "tags": ["B-K"]}], "a list of 2, one a word"),
        ("tagging", [{"words": ["a"], "tags": [3]}], "'3' is not a tag"),
        ("race", [RACE, RACE | {"label": 2}], "row 1: label must be an index from 0 to 1"),
        ("race", [RACE | {"label": None}], "label must be an index"),
        ("race", [RACE | {"options": "a or b"}], "options must be a list"),
        ("squad", [{"question": "?"}], "Unknown column .context."),
        ("squad", [{"context": "a", "question": "?"}], "no gold answer"),
    ],
)
def test_faulty_records_are_named(kind, data, message):
    with pytest.raises(XLNetError, match=message):
        read(kind, data)
