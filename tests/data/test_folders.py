"""Tables in folders of parts, data sets of several splits, and frames of every library."""

import gzip
import shutil

import pyarrow
import pyarrow.dataset
import pytest

from tests.data.formats import written
from tests.support import ROOT
from xlnet_tf import XLNetError, files, fine_tune, read

CASES = ROOT / "tests/cases"
TOPICS = [{"text": "a", "label": "x"}, {"text": "b", "label": "y"}]


def texts(source, *split, **options):
    return "".join(record["text"] for record in read("classification", source, *split, **options))


def parts(folder, suffix, **names):
    """Writes a part of one row for each text, under its name."""
    for text, name in names.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        written(folder, suffix, [{"text": text, "label": "x"}]).rename(folder / name)
    return folder


def test_sparks_folder_and_binary_strings():
    records = read("classification", CASES / "spark-output.parquet")
    assert len(records) == 6
    for path in (CASES / "spark-output.parquet").iterdir():
        files.write_bytes(f"ram://spark/{path.name}", path.read_bytes())
    assert read("classification", "ram://spark") == records
    records = read("classification", CASES / "binary-strings.parquet")
    assert (len(records), records[-1]["text"]) == (7, "Café shut.")


@pytest.mark.parametrize(
    ("suffix", "names"),
    [
        ("parquet", ["0000.parquet", "0001.parquet"]),
        ("parquet", ["part.2.parquet", "part.10.parquet"]),
        ("parquet", ["000000_0", "000001_0"]),
        ("parquet", ["day=1/part-0.parquet", "day=2/hour=0/part-0.parquet"]),
        ("parquet", ["HIVE_UNION_SUBDIR_1/000000_0", "HIVE_UNION_SUBDIR_2/000000_0"]),
        ("parquet", ["a.parquet.gzip", "b.parquet/part-0.parquet"]),
        ("csv", ["out-000000000000.csv", "out-000000000001.csv"]),
        ("csv", ["data_0_0_0.csv", "data_0_1_0.csv"]),
        ("csv", ["part-00000-5c1e-c000.csv", "part-00003-5c1e-c000.csv"]),
        ("jsonl", ["part-00000-5c1e-c000.json", "part-00001-5c1e-c000.json"]),
    ],
)
def test_parts_are_read_in_their_order(tmp_path, suffix, names):
    for other in ("_SUCCESS", "_metadata", f".{suffix}.crc", "README.md"):
        (tmp_path / other).touch()
    assert texts(parts(tmp_path, suffix, a=names[0], b=names[1])) == "ab"


def test_a_partitions_name_is_a_column(tmp_path):
    table = pyarrow.table({"text": [*"abc"], "label": ["x/y", "z", None]})
    layout = {"partitioning": ["label"], "partitioning_flavor": "hive"}
    pyarrow.dataset.write_dataset(table, tmp_path, format="parquet", **layout)
    assert [record["label"] for record in read("classification", tmp_path)] == ["x/y", "z"]


def test_a_folder_that_lacks_rows_or_has_stale_ones_is_refused(tmp_path):
    with pytest.raises(XLNetError, match="some are missing"):
        texts(parts(tmp_path, "parquet", a="0000.parquet", b="0002.parquet"))
    with pytest.raises(XLNetError, match="and so does more in it"):
        texts(parts(tmp_path, "parquet", b="0001.parquet", c="more/0000.parquet"))
    for log, kind in ((".hoodie", "Hudi"), ("_delta_log", "Delta")):
        (tmp_path / log).mkdir()
        with pytest.raises(XLNetError, match=f"{kind} table"):
            texts(tmp_path)


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (r'"a \"b\" \\ c"', 'a "b" \\ c'),
        (r'"5\""', '5"'),
        (r'"5\", or so"', '5", or so'),
        ('"\\"a\nb"', '"a\nb'),
    ],
)
def test_spark_puts_a_backslash_before_a_quote(tmp_path, cell, text):
    (tmp_path / "part-00000.csv.gz").write_bytes(gzip.compress(b""))
    (tmp_path / "part-00001.csv").write_text(f'text,label\n<,x\n{cell},y\nC:\\\\,x\n",>",y\n')
    assert texts(tmp_path) == f"<{text}C:\\\\,>"


def test_a_folder_gives_the_shards_of_its_last_save_and_all_of_them(tmp_path):
    datasets = pytest.importorskip("datasets")
    datasets.Dataset.from_list(TOPICS * 3).save_to_disk(tmp_path, num_shards=3)
    datasets.Dataset.from_list(TOPICS).save_to_disk(tmp_path, num_shards=2)
    assert [record["text"] for record in read("classification", tmp_path)] == ["a", "b"]
    (tmp_path / "data-00001-of-00002.arrow").unlink()
    with pytest.raises(XLNetError, match=r"00001-of-00002\.arrow is missing"):
        read("classification", tmp_path)
    (tmp_path / "state.json").unlink()
    with pytest.raises(XLNetError, match="some are missing, or are left from an earlier save"):
        read("classification", tmp_path)


@pytest.mark.parametrize(
    "name",
    [
        "{}-00000-of-00001.parquet",
        "{}.parquet",
        "{}/0000.parquet",
        "split={}/part-0.parquet",
        "set={}/day=1/part-0.parquet",
        "data/{}-00000-of-00001.parquet",
        "default/partial-{}/0000.parquet",
    ],
)
def test_splits_are_never_mixed(tmp_path, name):
    parts(tmp_path, "parquet", a=name.format("train"), b=name.format("validation"))
    assert (texts(tmp_path), texts(tmp_path, "dev")) == ("a", "b")
    with pytest.raises(XLNetError, match=r"no test split\. Give one of its own: train, validation"):
        texts(tmp_path, "test")


def test_read_takes_the_named_split_of_a_dataset_dict(tmp_path):
    datasets = pytest.importorskip("datasets")
    names = {"train": "a", "validation": "b", "extra": "c"}
    whole = datasets.DatasetDict(
        {n: datasets.Dataset.from_list([{"text": t, "label": 0}]) for n, t in names.items()}
    )
    whole.save_to_disk(tmp_path)
    for source in (whole, tmp_path):
        assert [texts(source, split) for split in (*names, "dev")] == [*"abcb"]


@pytest.mark.slow
def test_fine_tune_takes_a_dataset_dicts_train_and_validation_splits(tiny_release, tmp_path):
    datasets = pytest.importorskip("datasets")
    sizes = {"test": 1, "validation": 3, "train": 5}
    whole = datasets.DatasetDict({n: datasets.Dataset.from_list(TOPICS * sizes[n]) for n in sizes})
    options = {"init_checkpoint": tiny_release, "train_steps": 1, "max_seq_length": 8}
    run = fine_tune("classification", whole, test=whole, model_dir=tmp_path, **options)
    assert run.scores["eval_support/x"] == 3
    assert files.read_json(tmp_path / "about.json")["data"]["train"]["examples"] == 10
    assert len((tmp_path / "test_predictions.jsonl").read_text().splitlines()) == 2


def test_what_a_mac_packs_beside_the_classes_is_no_class(tmp_path):
    folder = shutil.copytree(CASES / "folder-a-class/train", tmp_path / "train")
    (folder / "__MACOSX/pos").mkdir(parents=True)
    assert read("classification", folder) == read("classification", CASES / "folder-a-class/train")


def test_frames_of_every_library():
    polars, datasets = pytest.importorskip("polars"), pytest.importorskip("datasets")
    rows = [*TOPICS, {"text": None, "label": "x"}]
    frame, dataset = polars.DataFrame(rows), datasets.Dataset.from_list(rows)
    dataset = dataset.class_encode_column("label")
    formatted = [dataset.with_format(name) for name in ("arrow", "pandas", "polars")]
    streamed = dataset.to_iterable_dataset().with_format("arrow")
    for source in (frame, frame.lazy(), dataset.data.table, *formatted, streamed):
        assert read("classification", source) == read("classification", TOPICS)


def test_a_frames_columns_may_be_integers():
    frame = pytest.importorskip("pandas").DataFrame([["a", "x", "c"], ["b", "y", "d"]])
    records = read("classification", frame, text_column=2, text_pair_column=0, label_column=1)
    assert records[1] == {"text": "d", "text_pair": "b", "label": "y"}
    [record] = read("tagging", {0: [["Ann"]], 1: [["B-PER"]]}, word_column=0, tag_column=1)
    assert record == {"words": ["Ann"], "tags": ["B-PER"]}
