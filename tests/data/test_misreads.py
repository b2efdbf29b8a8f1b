"""Data that holds the evidence for its meaning is read right, with no option."""

import csv

import pytest

from tests.data.formats import WRITERS, written
from xlnet_tf import XLNetError, read


def saved(folder, content, name="a.csv"):
    (folder / name).write_text(content, encoding="utf-8")
    return folder / name


def field(records, name="label"):
    return [record[name] for record in records]


@pytest.mark.parametrize("suffix", [*WRITERS, "memory"])
@pytest.mark.parametrize("name", ["text_pair", "Text Pair"])
def test_second_texts_are_found(tmp_path, suffix, name):
    rows = [{"text": "a", name: pair, "label": "x"} for pair in ("", "b", "c")]
    source = rows if suffix == "memory" else written(tmp_path, suffix, rows)
    assert field(read("classification", source), "text_pair") == ["b", "c"]


def test_a_column_without_second_texts_makes_no_pairs():
    records = [{"text": "a", "text_pair": None, "label": "x"}]
    assert read("classification", records) == records


@pytest.mark.parametrize(
    "labels",
    [
        ["-1", "0", "1"],
        ["+", "-"],
        ["none", "some"],
        ["0.5", "1", "4.5"],
        ["1", "1,5", "5"],
        ["01", "02"],
        ["C#", "C"],
    ],
    ids=str,
)
def test_ordinary_classes_are_not_doubted(labels):
    assert field(read("classification", {"text": labels, "label": labels})) == labels


def test_labels_that_are_listed_keep_their_own_case():
    rows = {"text": ["x", "y"], "label": ["a", "A"]}
    assert field(read("classification", rows, labels=["A", "a"])) == ["a", "A"]
    with pytest.raises(XLNetError, match="each class once"):
        read("classification", rows, labels=["a", "a"])


def test_a_row_of_totals_is_dropped_and_a_review_is_not(tmp_path):
    start = "text,label\nfine,1\nbad,0\ngood,1\n"
    for end in ("Total,2", "Sum:,1", "TOTAL,3\nAverage,0.67"):
        assert field(read("classification", saved(tmp_path, start + end))) == [1, 0, 1]
    for end in ("Average,0", "Total,pos", "Total loss,0"):
        assert len(read("classification", saved(tmp_path, start + end))) == 4
    assert len(read("classification", saved(tmp_path, start + "Total,2"), labelled=False)) == 4


def test_texts_of_several_lines_are_no_stray_quotes(tmp_path):
    texts = ["Hi, Bob\nthanks", "It cost 1,000\nwow", "a,b\nc", "one\ntwo", "three\n\nfour"]
    with open(tmp_path / "a.csv", "w", newline="") as stream:
        csv.writer(stream).writerows([("text", "label"), *((text, "x") for text in texts)])
    assert field(read("classification", tmp_path / "a.csv"), "text") == texts


@pytest.mark.parametrize("missing", ["#N/A", "#NAME?", "\\N", "<NA>"])
def test_a_missing_value_in_a_csv_is_no_text_and_no_class(tmp_path, missing):
    path = saved(tmp_path, f"text,label\n{missing},a\nx,{missing}\nNA,a\ny,b\n")
    assert field(read("classification", path), "text") == ["y"]


def test_a_failed_formula_is_not_an_empty_list_of_labels(tmp_path):
    path = saved(tmp_path, "text,label\nx,#N/A\ny,\nz,a\n")
    assert field(read("classification", path, multi_label=True)) == [[], ["a"]]


def test_pandas_missing_values_in_dicts_are_no_text_and_no_class():
    pandas = pytest.importorskip("pandas")
    for missing in (pandas.NaT, pandas.NA, float("nan")):
        rows = {"text": [missing, "x", "NA"], "label": ["a", missing, "b"]}
        assert field(read("classification", rows), "text") == ["NA"]


def question(label, options=("a", "b", "c", "d")):
    return {"context": "", "question": "?", "options": list(options), "label": label}


@pytest.mark.parametrize("suffix", ["jsonl", "parquet", "csv"])
def test_a_missing_option_is_refused(tmp_path, suffix):
    with pytest.raises(XLNetError, match=r"options\[1\] is missing"):
        read("race", written(tmp_path, suffix, [question(0, ["a", None, "c"])]))
    row = question(0) | {"a": "x", "b": None, "c": "z"}
    with pytest.raises(XLNetError, match=r"options\[1\] is missing"):
        read("race", written(tmp_path, suffix, [row]), option_columns="a,b,c")


def test_the_last_option_shows_that_labels_count_from_one():
    assert field(read("race", map(question, [1, 4, "B"]))) == [0, 3, 1]
    assert field(read("race", map(question, [0, 3, "B"]))) == [0, 3, 1]


@pytest.mark.parametrize("names", ["1234", "0123", "ABCD", ["first", "next", "third", "last"]])
def test_a_datasets_classes_are_the_options_in_their_order(tmp_path, names):
    datasets = pytest.importorskip("datasets")
    rows = datasets.Dataset.from_list([question(1), question(2)])
    rows = rows.cast_column("label", datasets.ClassLabel(names=list(names)))
    rows.to_parquet(tmp_path / "a.parquet")
    assert field(read("race", rows)) == field(read("race", tmp_path / "a.parquet")) == [1, 2]


SENTENCES = [
    {"words": ["Ann", "ran", "far"], "tags": ["B-PER", "O", "O"]},
    {"words": ["See", "R2", "go"], "tags": ["O", "B-PER", "O"]},
]


@pytest.mark.parametrize(
    ("line", "between"),
    [
        *((f"{id_}\t{{word}}\t{{tag}}", "\n") for id_ in ("{s}-{w}", "s{s}", "{s}.{w}\t{w}-9")),
        *((f"{id_}\t{{word}}\t{{tag}}", "") for id_ in ("s{s}", "{w}")),
        ("story\t{word}\t{tag}", "\n"),
        ("{word}\t{tag}\tO", "\n"),
    ],
)
def test_words_are_told_from_ids_and_tags_from_an_empty_column(tmp_path, line, between):
    blocks = (
        "".join(
            line.format(s=s, w=w, word=word, tag=tag) + "\n"
            for w, (word, tag) in enumerate(zip(*sentence.values(), strict=True), 1)
        )
        for s, sentence in enumerate(SENTENCES, 1)
    )
    assert read("tagging", saved(tmp_path, between.join(blocks), "a.conll")) == SENTENCES


def test_of_nested_spans_the_outer_one_is_learned():
    spans = [[0, 4, "LOC"], [0, 10, "ORG"]]
    [record] = read("tagging", [{"text": "Oslo Ferry ran", "label": spans}])
    assert record["tags"] == ["B-ORG", "I-ORG", "O"]


def test_the_rows_above_a_header_that_was_shuffled_are_no_title(tmp_path):
    rows, path = [f"text {n},a\n" for n in range(8)], tmp_path / "a.csv"
    path.write_text("".join([*rows[:7], "text,label\n", rows[7]]))
    with pytest.raises(XLNetError, match="line 8: this header has rows above it"):
        read("classification", path)
    path.write_text("".join(["Exported,today\n", "By,Ann\n", "text,label\n", *rows]))
    assert len(read("classification", path)) == 8


def test_classes_that_numpy_wrote_are_whole_numbers(tmp_path):
    (path := tmp_path / "a.csv").write_text("text,label\na,1.000e+00\nb,1.000e+01\nc,1\n")
    assert [record["label"] for record in read("classification", path)] == [1, 10, 1]
