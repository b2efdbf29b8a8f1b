import contextlib
import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.data.damage import damaged
from tests.data.formats import written
from xlnet_tf import files
from xlnet_tf.data.options import LabelledTableOptions, TextColumns
from xlnet_tf.errors import XLNetError
from xlnet_tf.tasks.classification.reading import read_labelled


def read(cells, kind, labels=None, need_labels=True, **options):
    """Returns the examples' labels and the classes, of a table whose labels are `cells`."""
    with files.writing_text("ram://labelled/a.csv") as text:
        csv.writer(text).writerows([["text", "label"], *(["words", cell] for cell in cells)])
    options = LabelledTableOptions(**options)
    examples, classes, *_ = read_labelled(
        "ram://labelled/a.csv", TextColumns(), kind, options, labels, need_labels
    )
    return [example.label for example in examples], classes


def test_labels_are_found_under_their_commonest_spelling(caplog):
    labels, classes = read(["Good ", "good", "bad", "good", "BAD", "bad", "goood"], "class")
    assert classes == ("bad", "good", "goood")
    assert labels == ["good", "good", "bad", "good", "bad", "bad", "goood"]
    assert "respelled in ram://labelled/a.csv: 2. The first is line 2" in caplog.text
    assert "one example in ram://labelled/a.csv: 1. The first is line 8: 'goood'" in caplog.text


@pytest.mark.parametrize(
    ("suffix", "labels", "label_type"),
    [
        ("csv", ["-1", "10"], "int"),
        ("csv", ["1.0", "0.0"], "int"),
        ("csv", ["True", "False"], "bool"),
        ("csv", ["01", "02"], "str"),
        ("csv", ["1.5", "2"], "str"),
        *((suffix, [1, 0], "int") for suffix in ("jsonl", "parquet", "xlsx")),
        *((suffix, ["1", "0"], "str") for suffix in ("jsonl", "parquet")),
        *((suffix, [True, False], "bool") for suffix in ("jsonl", "parquet")),
    ],
)
def test_the_type_of_the_labels_is_found(tmp_path, suffix, labels, label_type):
    path = written(tmp_path, suffix, [{"text": "a", "label": label} for label in labels])
    found = read_labelled(path, TextColumns())
    assert found.label_type == label_type
    assert {type(example.label) for example in found.examples} == {str}


def test_numbered_classes_are_in_numeric_order():
    assert read(["10", "2.0", "2", "-1"], "class") == (["10", "2", "2", "-1"], ("-1", "2", "10"))


def test_a_row_without_a_label_is_counted_in_training_and_kept_in_prediction(caplog):
    assert read(["a", " ", "b"], "class")[0] == ["a", "b"]
    assert "without a label skipped in ram://labelled/a.csv: 1. The first is line 3" in caplog.text
    assert read(["1", "", "?"], "number", need_labels=False)[0] == [None] * 3


@pytest.mark.parametrize("both", ["b,a", "a; B", "a|b|", "['a', 'b']", '["a","b"]', "[a, b]"])
def test_several_labels_share_a_cell(both):
    assert read([both, "", "b", "b"], "classes") == ([("a", "b"), (), ("b",), ("b",)], ("a", "b"))


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["5.000", "2.5", "1e-1", "−3"], [5, 2.5, 0.1, -3]),
        (["1,234", "2,5"], [1.234, 2.5]),
        (["1,234", "2.5"], [1234, 2.5]),
        (["1.234", "1 000,5"], [1234, 1000.5]),
        (["0,125"], [0.125]),
    ],
)
def test_the_whole_column_decides_the_decimal_mark(cells, numbers):
    assert read(cells, "number") == (numbers, ())


@pytest.mark.parametrize(
    ("cells", "kind", "message"),
    [
        (["2", "1,234"], "number", "line 3: .*decimal_mark"),
        (["2.5", "3.5", "2,5"], "number", "line 4: '2,5' is not a finite number"),
        (["1", "NaN"], "number", "line 3: 'NaN' is not a finite number"),
        (["1e99"], "number", "line 2: '1e99' is not a finite number"),
        (["good,bad", "good|bad"], "classes", "line 3: .*label_separator"),
        (["good", "baad"], "class", "line 3: Unknown label 'baad'. Did you mean 'bad'"),
        (["[0, 1, 0]"], "classes", "line 2: .*a 0 or 1 for each class.*label_column"),
        ([""], "class", "holds no labelled examples"),
    ],
)
def test_unclear_labels_are_refused(cells, kind, message):
    with pytest.raises(XLNetError, match=message):
        read(cells, kind, labels=["bad", "good"])


def test_flags_settle_unclear_labels():
    assert read(["1,234"], "number", decimal_mark=",")[0] == [1.234]
    assert read(["1,234"], "number", decimal_mark=".")[0] == [1234]
    assert read(["a, b|c"], "classes", label_separator="|")[1] == ("a, b", "c")


def test_each_class_may_have_a_column(tmp_path):
    path, columns = tmp_path / "a.csv", TextColumns(label_column="rude, off_topic")
    path.write_text("text;Off topic;rude\nA;1;TRUE\nB;0;\nC;1,0;no\n")
    examples, classes, *_ = read_labelled(path, columns, "classes")
    assert classes == ("rude", "off_topic")
    assert [example.label for example in examples] == [("off_topic", "rude"), (), ("off_topic",)]
    with pytest.raises(XLNetError, match=r"Set label_column"):
        read_labelled(path, TextColumns(), "classes")
    path.write_text("text,off_topic,rude\nA,1,0.7\n")
    with pytest.raises(XLNetError, match=r"line 2: 'rude' must be 0 or 1, not '0.7'"):
        read_labelled(path, columns, "classes")
    path.write_text("text\nA\n")
    assert len(read_labelled(path, columns, "classes", need_labels=False)[0]) == 1


def test_json_lines_give_pairs_and_lists(tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_text('{"q": "A", "r": "B", "tags": [2, 1]}\n')
    columns = TextColumns("q", "r", "tags")
    assert read_labelled(path, columns, "classes")[:3] == (
        [("A", "B", ("1", "2"))],
        ("1", "2"),
        "int",
    )
    with pytest.raises(XLNetError, match=r"line 1: .*multi_label"):
        read_labelled(path, columns, "class")
    with pytest.raises(XLNetError, match=r"Unknown column 'label'.*Set label_column"):
        read_labelled(path, TextColumns("q"), "class")
    with pytest.raises(XLNetError, match="line 1: 'tags' must be a string"):
        read_labelled(path, TextColumns("tags"), need_labels=False)


@given(st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=5), st.booleans(), st.booleans())
def test_numbers_read_the_same_in_either_convention(numbers, commas, grouped):
    cells = [f"{number:{',' * grouped}.2f}" for number in numbers]
    swap = str.maketrans(",.", ".," if commas else ",.")
    labels, _ = read([cell.translate(swap) for cell in cells], "number")
    assert labels == [round(number, 2) for number in numbers]


@given(
    damaged('text,a,b\nx,1,0\ny,"1,0",1\n')
    | damaged('{"text": "x", "a": 1, "b": 0}\n{"text": "y", "a": [1, "c"], "b": null}\n'),
    st.sampled_from([("class", "b"), ("classes", "a"), ("classes", "a,b"), ("number", "b")]),
)
def test_a_damaged_table_gives_known_labels_or_is_refused_plainly(content, case):
    kind, column = case
    files.write_bytes("ram://labelled/any", content)
    with contextlib.suppress(XLNetError):
        examples, classes, *_ = read_labelled(
            "ram://labelled/any", TextColumns("text", "", column), kind
        )
        for text, _, label in examples:
            assert text.strip()
            names = label if kind == "classes" else [label]
            assert isinstance(label, float) if kind == "number" else set(names) <= set(classes)


def test_banking77_keeps_the_newlines_in_its_cells(shared):
    path = shared / "data/intent/banking77/train.csv"
    examples, classes, *_ = read_labelled(path, TextColumns(label_column="category"))
    assert (len(examples), len(classes)) == (10_003, 77)
    assert any("\n" in example.text for example in examples)
