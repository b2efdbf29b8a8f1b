"""Every format serves every task, and a bad file of any is refused plainly."""

import contextlib
import gzip
import json

import pyarrow
import pyarrow.feather
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.data.damage import damaged
from tests.data.formats import WRITERS, write_workbook, written
from xlnet_tf import XLNetError, read
from xlnet_tf.data import arrow, lines, workbook
from xlnet_tf.pretraining.options import CorpusOptions
from xlnet_tf.pretraining.writing.corpus import read_sentences

TEXT = st.text("aé林 ,;|\t\"'\n\\[=<", max_size=6).map(lambda text: f"x{text}y")
WORD = st.text("aé林,\"'\\[", min_size=1, max_size=3)
TOPICS = [{"text": "a", "label": "x"}, {"text": "b", "label": "y"}]


def rows(**fields):
    record = st.tuples(*fields.values()).map(lambda row: dict(zip(fields, row, strict=True)))
    return st.lists(record, min_size=1, max_size=3)


def _sentence(pairs):
    return {"words": [word for word, _ in pairs], "tags": [tag for _, tag in pairs]}


SENTENCE = st.lists(st.tuples(WORD, st.sampled_from(["O", "B-a b"])), min_size=1, max_size=3)
ANSWER = st.fixed_dictionaries({"text": TEXT, "answer_start": st.integers(0, 9)})
PAIRS = {"text_pair_column": "text_pair"}
TASKS = {
    "class": ("classification", PAIRS, rows(text=TEXT, text_pair=TEXT, label=st.just("a, b"))),
    "classes": (
        "classification",
        PAIRS | {"multi_label": True},
        rows(text=TEXT, text_pair=TEXT, label=st.sampled_from([["a", "b's"], ["a"]])),
    ),
    "number": (
        "classification",
        PAIRS | {"is_regression": True},
        rows(text=TEXT, text_pair=TEXT, label=st.floats(-1e9, 1e9, allow_subnormal=False)),
    ),
    "tagging": ("tagging", {}, st.lists(SENTENCE.map(_sentence), min_size=1, max_size=3)),
    "ranking": ("ranking", {}, rows(query=st.just("q"), candidate=TEXT, label=st.integers(0, 3))),
    "squad": (
        "squad",
        {},
        rows(
            id=TEXT, context=TEXT, question=TEXT, answers=st.lists(ANSWER, min_size=1, max_size=2)
        ),
    ),
    "race": (
        "race",
        {},
        rows(
            context=TEXT,
            question=TEXT,
            options=st.lists(TEXT, min_size=2, max_size=3),
            label=st.integers(0, 1),
        ),
    ),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("formats")


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
@settings(max_examples=20)
@given(data=st.data())
def test_the_same_examples_in_each_format_give_the_same_records(folder, task, data):
    kind, options, strategy = TASKS[task]
    records = data.draw(strategy)
    assert read(kind, records, **options) == records
    for suffix in WRITERS:
        path = written(folder, suffix, records)
        assert read(kind, path, quoting=True, **options) == records, suffix


def test_a_saved_dataset_names_its_classes_and_its_tags(tmp_path):
    datasets = pytest.importorskip("datasets")
    names = datasets.ClassLabel(names=["O", "B-KEY"])
    columns = {"text": list("abc"), "label": [1, -1, 0], "tokens": [["a", "it's"]] * 3}
    saved = datasets.Dataset.from_dict(columns | {"ner_tags": [[0, 1]] * 3})
    saved = saved.cast_column("label", names).cast_column("ner_tags", datasets.List(names))
    saved.to_parquet(tmp_path / "a.parquet")
    saved.save_to_disk(tmp_path / "saved", num_shards=2)
    for source in (saved, tmp_path / "a.parquet", tmp_path / "saved"):
        assert [record["label"] for record in read("classification", source)] == ["B-KEY", "O"]
        assert read("tagging", source) == [{"words": ["a", "it's"], "tags": ["O", "B-KEY"]}] * 3
    saved.to_csv(tmp_path / "a.csv")  # It has NumPy's lists, and only the tags' numbers.
    with pytest.raises(XLNetError, match=r"'0' is not a tag.*Write the tags' names"):
        read("tagging", tmp_path / "a.csv")


def test_a_sheet_is_read_like_a_table(tmp_path):
    table = [["Tickets"], [], ["", "Text", "Label"], ["", 7, 1], [], ["", "b", "x"]]
    path = write_workbook(tmp_path / "a.xlsx", empty=[], tickets=table)
    assert [(r["text"], r["label"]) for r in read("classification", path)] == [
        ("7", "1"),
        ("b", "x"),
    ]
    write_workbook(path, notes=[["x", "a"]], tickets=table)
    with pytest.raises(XLNetError, match=r"the sheets notes, tickets. Name one: sheet='notes'"):
        read("classification", path)
    numbered = {"header": False, "text_column": "2", "label_column": "1"}
    assert read("classification", path, sheet="notes", **numbered)[0]["label"] == "x"
    with pytest.raises(XLNetError, match=r"a.xlsx, row 6: 'x' is not a finite number"):
        read("classification", path, sheet="tickets", is_regression=True)


def test_a_stray_cell_at_the_end_of_a_sheet_is_refused(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", data={"A1": "text", "XFD1048576": "x"})
    with pytest.raises(XLNetError, match="1,048,576 rows and 16,384 columns, and the limit"):
        read("classification", path)


@pytest.mark.parametrize(
    ("suffix", "module", "limit", "message"),
    [
        *((suffix, arrow, "MAX_ROWS", "has more than 0 rows") for suffix in ("parquet", "arrow")),
        ("arrow", arrow, "MAX_LINE_LENGTH", "a cell is longer than the limit"),
        ("xlsx", workbook, "MAX_UNPACKED_BYTES", "unpacks to more than the limit"),
    ],
)
def test_limits(tmp_path, monkeypatch, suffix, module, limit, message):
    monkeypatch.setattr(module, limit, 0)
    with pytest.raises(XLNetError, match=message):
        read("classification", written(tmp_path, suffix, TOPICS))


@pytest.mark.parametrize("write", [pyarrow.parquet.write_table, pyarrow.feather.write_feather])
def test_a_small_file_that_unpacks_to_10_gb_is_refused_but_may_be_streamed(tmp_path, write):
    texts = pyarrow.DictionaryArray.from_arrays([0] * 10_000, ["a" * 10**6])
    path = tmp_path / ("a.parquet" if write is pyarrow.parquet.write_table else "a.arrow")
    write(pyarrow.table({"text": texts, "title": ["a"] * 10_000, "label": [0, 1] * 5000}), path)
    with pytest.raises(XLNetError, match="unpacks to more than 4 GiB"):
        read("classification", path)
    assert len(read("classification", path, text_column="title")) == 10_000
    assert len(next(read_sentences(str(path), CorpusOptions()))) == 10**6


@pytest.mark.parametrize(
    ("kind", "name"), [("classification", "a.csv.gz"), ("tagging", "a.gz"), ("squad", "a.json.gz")]
)
def test_gzipped_text_has_the_same_limit(tmp_path, monkeypatch, kind, name):
    monkeypatch.setattr(lines, "MAX_UNPACKED_BYTES", 100)
    (tmp_path / name).write_bytes(gzip.compress(b"Ann O\n" * 100))
    with pytest.raises(XLNetError, match="unpacks to more than"):
        read(kind, tmp_path / name)


def test_other_columns_of_a_compressed_arrow_file_stay_packed(tmp_path):
    table = pyarrow.table({"text": ["a"], "picture": [b"\7" * 99_999], "label": ["x"]})
    pyarrow.feather.write_feather(table, path := tmp_path / "a.arrow", compression="zstd")
    content = path.read_bytes()
    start = content.index((99_999).to_bytes(8, "little") + b"\x28\xb5\x2f\xfd") + 8  # zstd's mark.
    path.write_bytes(content[:start] + bytes(4) + content[start + 4 :])
    assert read("classification", path)[0]["text"] == "a"
    with pytest.raises(XLNetError, match="damaged"):
        read("classification", path, text_column="picture")


@pytest.mark.parametrize("suffix", ["parquet", "arrow", "xlsx"])
def test_a_cut_file_and_a_misnamed_one_are_refused(tmp_path, suffix):
    whole = (path := written(tmp_path, suffix, TOPICS)).read_bytes()
    for content in (whole[:-30], b"text,label\na,x\n", b""):
        path.write_bytes(content)
        with pytest.raises(XLNetError, match=f"records.{suffix} is cut off, damaged"):
            read("classification", path)
    (misnamed := tmp_path / "a.csv").write_bytes(whole)
    with pytest.raises(
        XLNetError, match=r"end the name of a table in \.parquet, \.arrow or \.xlsx"
    ):
        read("classification", misnamed)


@pytest.mark.parametrize("suffix", ["parquet", "arrow", "xlsx"])
@given(data=st.data())
def test_a_damaged_file_is_read_or_refused_plainly(folder, suffix, data):
    path = written(folder, suffix, TOPICS)
    path.write_bytes(data.draw(damaged(path.read_bytes())))
    with contextlib.suppress(XLNetError):
        assert all(isinstance(record["text"], str) for record in read("classification", path))


def test_a_class_beyond_the_stored_names_is_refused(tmp_path):
    features = {"info": {"features": {"label": {"names": ["a"]}}}}
    table = pyarrow.table(
        {"text": ["a"], "label": [1]}, metadata={"huggingface": json.dumps(features)}
    )
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    with pytest.raises(XLNetError, match="'label' holds 1, and names 1 classes"):
        read("classification", tmp_path / "a.parquet")


def test_views_and_runs_count_once_for_each_row(tmp_path):
    polars = pytest.importorskip("polars")
    frame = polars.select(text=polars.repeat("a" * 10**6, 10_000), label=polars.lit("x"))
    frame.write_ipc(tmp_path / "views.ipc")
    runs = pyarrow.RunEndEncodedArray.from_arrays([10_000], ["a" * 10**6])
    table = pyarrow.table({"text": runs, "label": ["x"] * 10_000})
    pyarrow.feather.write_feather(table, tmp_path / "runs.arrow")
    for path in tmp_path.iterdir():
        with pytest.raises(XLNetError, match="unpacks to more than 4 GiB"):
            read("classification", path)
    frame.head(2).write_ipc(tmp_path / "views.ipc")
    assert len(read("classification", tmp_path / "views.ipc")) == 2


def test_binary_strings_and_maps_may_be_nested(tmp_path):
    rows = [{"context": b"a b", "question": b"?", "answers": {"text": [b"b"], "answer_start": [2]}}]
    [record] = read("squad", written(tmp_path, "parquet", rows))
    assert record["answers"] == [{"text": "b", "answer_start": 2}]
    rows = [{"text": b"a", "label": b"x", "answer": answer} for answer in (b"accept", b"reject")]
    assert len(read("classification", written(tmp_path, "parquet", rows))) == 1
    pairs = pyarrow.array([[("k", "x")]], pyarrow.map_(pyarrow.string(), pyarrow.string()))
    pyarrow.feather.write_feather(pyarrow.table({"text": ["a"], "m": pairs}), tmp_path / "a.arrow")
    assert read("classification", tmp_path / "a.arrow", label_column="m.k")[0]["label"] == "x"
