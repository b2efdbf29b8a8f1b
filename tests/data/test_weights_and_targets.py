"""A weight for each example, several numbers as a label, and labels that keep their type."""

import pytest

from tests.data.formats import WRITERS, written
from tests.jobs.records import RECORDS
from tests.support import ROOT
from xlnet_tf import XLNetError, read


def weight_of(record):
    """Rows of one query share it."""
    return len(str(next(iter(record.values())))) / 4


def labels(source, **options):
    return [record["label"] for record in read("classification", source, **options)]


def labelled(*cells):
    return [{"text": "words", "label": cell} for cell in cells]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("kind", RECORDS)
def test_each_example_has_its_rows_weight(tmp_path, kind, suffix):
    plain = read(kind, RECORDS[kind])
    path = written(tmp_path, suffix, [row | {"w": weight_of(row)} for row in plain])
    assert read(kind, path, weight_column="w") == [r | {"weight": weight_of(r)} for r in plain]
    with pytest.raises(XLNetError, match="'size'"):
        read(kind, path, weight_column="size")


def test_rows_that_are_left_out_take_their_weights_along():
    rows = {"text": ["a", "", "c", "d"], "label": ["x", "x", "-1", "y"], "w": [0, None, 2, "3,5"]}
    records = read("classification", rows, weight_column="w", skip_labels=[-1])
    assert [(record["text"], record["weight"]) for record in records] == [("a", 0), ("d", 3.5)]


def test_words_and_spans_and_nested_questions_have_weights():
    words = {"sentence": [1, 1, 2], "word": [*"abc"], "tag": ["B-X", "O", "O"], "w": [2, 2, 3]}
    spans = {"text": ["a b", " ", "c"], "spans": [[[0, 1, "X"]], [], []], "w": [2, 9, 3]}
    asked = [{"question": "?", "is_impossible": True, "w": weight} for weight in (2, 3)]
    paragraphs = [{"context": "a", "qas": asked}]
    for kind, rows in (("tagging", words), ("tagging", spans), ("squad", paragraphs)):
        assert [record["weight"] for record in read(kind, rows, weight_column="w")] == [2, 3]


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1], "row 1: the weight -1 is below 0"),
        ([1, None], "row 1: 'w' holds no weight"),
        ([1, float("inf")], "row 1: 'inf' is not a finite number"),
        ([0, 0], "Every weight in source is 0"),
        ([1, 2], "row 1: a query has one weight, and this one has 1 and 2"),
    ],
)
def test_a_weight_that_cannot_be_used_is_refused(weights, message):
    rows = {"query": ["a", "a"], "candidate": ["b", "c"], "label": [0, 1], "w": weights}
    with pytest.raises(XLNetError, match=message):
        read("ranking", rows, weight_column="w")


def test_conll_has_no_weights():
    with pytest.raises(XLNetError, match="Drop weight_column"):
        read("tagging", ROOT / "tests/cases/ner-document-column.conll", weight_column="w")


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_label_may_be_several_numbers(tmp_path, suffix):
    rows = [{"text": "a", "high": 20, "low": 1.5}, {"text": "b", "high": 4e5, "low": -3}]
    path = written(tmp_path, suffix, rows)
    records = read("classification", path, is_regression=True, label_column="low, high")
    assert [record["label"] for record in records] == [[1.5, 20], [-3, 4e5]]
    again = written(tmp_path, suffix, [{"text": r["text"], "label": r["label"]} for r in records])
    assert read("classification", again, is_regression=True) == records


def test_a_row_needs_all_of_its_numbers():
    rows = {"text": ["a", "b"], "low": [1, 2], "high": [None, 3], "low,high": [7, 8]}
    assert labels(rows, is_regression=True, label_column="high,low") == [[3, 2]]
    assert labels(rows, is_regression=True, label_column="low,high") == [7, 8]
    with pytest.raises(XLNetError, match="row 1: 1 numbers, where the first row has 2"):
        labels(labelled([1, 2], 3), is_regression=True)
    with pytest.raises(XLNetError, match="not a finite number"):
        labels(labelled("(1,5)"), is_regression=True)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([0, -1, 10], [0, -1, 10]),
        ([0.0, 1.0], [0, 1]),
        ([True, False], [True, False]),
        (["0", "1"], ["0", "1"]),
        ([1, "a"], ["1", "a"]),
        ([1, 1.5], ["1", "1.5"]),
    ],
)
def test_labels_keep_their_type(cells, expected):
    assert repr(labels(labelled(*cells))) == repr(expected)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("0 1", [0, 1]),
        ("TRUE FALSE", [True, False]),
        ("01 02", ["01", "02"]),
        ("+1 0", ["+1", "0"]),
    ],
)
def test_in_a_csv_the_spelling_tells_the_type(tmp_path, cells, expected):
    assert repr(labels(written(tmp_path, "csv", labelled(*cells.split())))) == repr(expected)


def test_several_labels_keep_their_type():
    assert labels(labelled([3, 7], [7]), multi_label=True) == [[3, 7], [7]]
