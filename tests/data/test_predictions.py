import pytest

from xlnet_tf.data.options import PredictionColumns
from xlnet_tf.data.predictions import PredictionRows
from xlnet_tf.data.writing import write_records
from xlnet_tf.errors import XLNetError
from xlnet_tf.tasks.classification.options import ClassificationOptions

ANSWER = {"label": "b", "probabilities": [0.25, 0.75], "score": 0.75}


def added(path, labels=("a", "b"), answer=ANSWER, cells=None, **options):
    """Returns the columns that follow the input's and the answer's."""
    options = PredictionColumns(keep_columns=tuple(cells or ()), **options)
    rows = PredictionRows(path, ClassificationOptions(labels=labels), options)
    return list(rows.row({"text": "x"}, answer, cells or {}).items())[1 + len(answer) :]


def test_a_table_has_a_column_for_each_of_up_to_100_classes():
    assert added("a.csv") == [("probability_a", 0.25), ("probability_b", 0.75)]
    assert added("a.jsonl") == []
    for count, columns in ((100, 100), (101, 0)):
        answer = {"probabilities": [0.0] * count}
        assert len(added("a.tsv", tuple(map(str, range(count))), answer)) == columns


def test_top_k_names_the_likeliest():
    assert added("a.csv", top_k=1) == [("top_1", "b"), ("top_1_probability", 0.75)]
    with pytest.raises(XLNetError, match="top_k is for"):
        added("a.csv", labels=(), top_k=1)


def test_a_kept_label_hides_no_answer_and_gives_the_error():
    cells = {"id": "7", "label": "A ", "score": "9"}
    assert added("a.json", cells=cells) == [
        ("error", 0.75),
        ("id", "7"),
        ("gold_label", "A "),
        ("gold_score", "9"),
    ]
    assert added("a.json", cells={"label": ""})[0] == ("error", None)
    assert added("a.json", (), {"label": 1.0}, {"label": "3,5"})[0] == ("error", 2.5)


def test_the_draft_of_a_killed_run_is_removed(tmp_path):
    for name in (".a.csv.1.0123abcd.partial", ".b.csv.1.0123abcd.partial"):
        (tmp_path / name).touch()
    write_records(tmp_path / "a.csv", [ANSWER])
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        ".b.csv.1.0123abcd.partial",
        "a.csv",
    ]


def test_the_likeliest_classes_have_the_labels_type():
    for labels, kind, expected in [(("0", "1"), "int", 1), (("false", "true"), "bool", True)]:
        settings = ClassificationOptions(labels=labels, label_type=kind)
        row = PredictionRows("", settings, PredictionColumns(top_k=1)).row({}, ANSWER, {})
        assert (row["top_1"], type(row["top_1"])) == (expected, type(expected))


@pytest.mark.parametrize(
    ("column", "cells", "error"),
    [
        ("low,high", {"high": "4", "low": "0"}, 1.5),
        ("label", {"label": ["0", "4"]}, 1.5),
        ("label", {"label": "[0, 4]"}, 1.5),
        ("low,high", {"low": "0", "high": ""}, None),
        ("low,high", {"low": "0"}, "no column"),
    ],
)
def test_the_error_of_several_numbers_is_their_mean_distance(column, cells, error):
    settings = ClassificationOptions(is_regression=True, num_outputs=2, label_column=column)
    rows = PredictionRows("a.csv", settings, PredictionColumns(keep_columns=tuple(cells)))
    assert rows.row({}, {"label": [1.0, 2.0]}, cells).get("error", "no column") == error
