import contextlib
import csv
import gzip
import io
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.data.damage import damaged
from xlnet_tf import files
from xlnet_tf.errors import XLNetError
from xlnet_tf.tasks.classification.benchmark_files import read_benchmark
from xlnet_tf.tasks.classification.benchmarks import BENCHMARKS
from xlnet_tf.tasks.classification.reading import TextExample

SIZES = {
    "cola": ("glue/CoLA", 8551, 1043, 1063),
    "sst-2": ("glue/SST-2", 67349, 872, 1821),
    "mrpc": ("glue/MRPC", 3668, 408, 1725),
    "sts-b": ("glue/STS-B", 5749, 1500, 1379),
    "qqp": ("glue/QQP", 320, 9, 9),
    "mnli_matched": ("glue/MNLI", 480, 11, 5),
    "mnli_mismatched": ("glue/MNLI", 480, 5, 5),
    "qnli": ("glue/QNLI", 320, 2000, 500),
    "rte": ("glue/RTE", 2490, 277, 3000),
    "wnli": ("glue/WNLI", 635, 71, 146),
    "ax": ("glue/diagnostic", 1104),
    "imdb": ("imdb", 800, 400, 400),
    "yelp5": ("yelp5", 1000, 300, 300),
}


@pytest.mark.parametrize("name", SIZES)
def test_the_real_files_lose_no_row(shared, caplog, name):
    benchmark, (folder, *sizes) = BENCHMARKS[name], SIZES[name]
    for split, size in zip(benchmark.splits, sizes, strict=True):
        examples = read_benchmark(name, shared / "data" / folder, split)
        assert len(examples) == size
        assert all(example.text for example in examples)
        assert {bool(example.text_pair) for example in examples} == {benchmark.pair}
        if split == "train" and benchmark.labels:
            assert {example.label for example in examples} == set(benchmark.labels)
    assert not caplog.messages


def test_rows_cut_short_are_skipped_in_training_and_kept_in_a_submission(tmp_path, caplog):
    header = "id\tquestion1\tquestion2"
    rows = '1\t"A\t"""B"""\t1\n2\tCut\nhere"\t0\n'
    (tmp_path / "train.tsv").write_text(f"{header}\tis_duplicate\n{rows}")
    (tmp_path / "test.tsv").write_text(f"{header}\n0\tCut\n1\tA\tB\n")
    assert read_benchmark("qqp", tmp_path, "train") == [TextExample('"A', '"B"', "1")]
    assert "train.tsv: 2. The first is line 3: '2\\tCut'" in caplog.text
    assert read_benchmark("qqp", tmp_path, "test") == [("Cut", "", None), ("A", "B", None)]


@pytest.mark.parametrize("delimiter", "\t,;")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_files_that_a_spreadsheet_saved_again_read_the_same(tmp_path, delimiter, quoting):
    text = '"One; two," he said'
    saved = {
        "sst-2": ("train.tsv", [["sentence", "label"], [text, 1.0]]),
        "cola": ("train.tsv", [["source", 1, "", text]]),
        "yelp5": ("train.csv", [[1, text]]),
    }
    for name, (file, rows) in saved.items():
        with open(tmp_path / file, "w", encoding="utf-16", newline="") as stream:
            csv.writer(stream, delimiter=delimiter, quoting=quoting).writerows(rows)
        assert read_benchmark(name, tmp_path, "train") == [(text, None, "1")]


@given(st.sampled_from(["cola", "sts-b", "yelp5"]), st.data())
def test_a_damaged_table_gives_known_labels_or_is_refused_plainly(name, data):
    content = {
        "cola": 'a\t1\t\t"One\nb\t0\t*\tTwo',
        "sts-b": "sentence1\tsentence2\tscore\nA\tB\t1.5\nC\tD\t0\n",
        "yelp5": '"5","One, two"\n"1","Three"\n',
    }
    benchmark = BENCHMARKS[name]
    files.write_bytes(f"ram://glue/{benchmark.splits['train']}", data.draw(damaged(content[name])))
    with contextlib.suppress(XLNetError):
        for *_, label in read_benchmark(name, "ram://glue", "train"):
            assert label in benchmark.labels if benchmark.labels else isinstance(label, float)


@given(st.data())
def test_a_damaged_archive_gives_true_reviews_or_is_refused_plainly(data):
    review, member = b"A fine film. " * 39, tarfile.TarInfo("aclImdb/train/pos/1.txt")
    member.size = len(review)
    with tarfile.open(fileobj=(tar := io.BytesIO()), mode="w") as archive:
        archive.addfile(member, io.BytesIO(review))
    packed = gzip.compress(tar.getvalue()[:2048], compresslevel=0, mtime=0)
    files.write_bytes("ram://imdb/aclImdb.tar.gz", data.draw(damaged(packed)))
    with contextlib.suppress(XLNetError):
        assert read_benchmark("imdb", "ram://imdb", "train") == [(review.decode(), None, "pos")]


def test_yelp_is_unescaped_as_the_original_did_it(tmp_path):
    (tmp_path / "test.csv").write_text('"5","A \\""gem\\"".\\nGo, """"now"""""\n')
    assert read_benchmark("yelp5", tmp_path, "dev") == [('A "gem".\\nGo, "now"', None, "5")]


def test_imdb_reads_the_same_from_its_folders_and_its_archive(tmp_path):
    root = tmp_path / "unpacked" / "aclImdb"
    reviews = {"pos/1.txt": "Good\x85<br />film", "neg/2.txt": "Bad", "unsup/3.txt": "Unrated"}
    for name, text in reviews.items():
        (root / "train" / name).parent.mkdir(parents=True)
        (root / "train" / name).write_text(text, encoding="utf-8")
    archive = tmp_path / "aclImdb_v1.tar.gz"
    with tarfile.open(archive, "w:gz") as packed:
        packed.add(root, "aclImdb")
    for data_dir in (root, root.parent, archive, tmp_path):
        examples = read_benchmark("imdb", data_dir, "train")
        assert examples == [("Bad", None, "neg"), ("Good\x85 film", None, "pos")]

    archive.write_bytes(archive.read_bytes()[:200])
    with pytest.raises(XLNetError, match="cut off or damaged"):
        read_benchmark("imdb", archive, "train")


@pytest.mark.parametrize(
    ("name", "split", "message"),
    [
        ("rte", "train", "line 3: Unknown label 'entailmnt'. Did you mean 'entailment'"),
        ("sts-b", "train", "line 1: Unknown column 'score'"),
        ("rte", "dev", "dev.tsv does not exist"),
        ("ax", "train", "ax has no train split"),
        ("imdb", "train", "has neither train/neg"),
        ("sst2", "train", "Did you mean 'sst-2'"),
    ],
)
def test_mistakes_are_named(tmp_path, name, split, message):
    rows = "sentence1\tsentence2\tlabel\na\tb\t Entailment\na\tb\tentailmnt\n"
    (tmp_path / "train.tsv").write_text(rows)
    with pytest.raises(XLNetError, match=message):
        read_benchmark(name, tmp_path, split)
