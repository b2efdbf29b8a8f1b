"""Tiny made-up files under the names that the manual uses."""

import dataclasses
import shutil

from tests import job_support, pretraining_support, support
from tests.docs.pages import DOCS, blocks
from xlnet_tf.tasks.classification.benchmarks import BENCHMARKS

RELEASE = "xlnet_cased_L-12_H-768_A-12"

_GLUE = {
    "MNLI": "mnli_matched",
    "QNLI": "qnli",
    "QQP": "qqp",
    "RTE": "rte",
    "SST-2": "sst-2",
    "STS-B": "sts-b",
}
_TEXT_COLUMNS = ["text", "body", "candidate", "atext"]
_QUERY_COLUMNS = ["query", "qtext"]
_LABEL_COLUMNS = ["label", "topic", "category"]
_TEXTS = ["a name", "a key", "a list", "a type"]


def write_stand_ins(folder, vocabulary):
    (folder / RELEASE).mkdir()
    config = dataclasses.replace(support.TINY, n_layer=1, d_head=16)  # As transformers needs.
    support.write_release(folder / RELEASE, vocabulary, config)
    for name in ("BASE", "LARGE"):
        (folder / name).symlink_to(RELEASE)
    shutil.copytree(folder / RELEASE, folder / "demo/pretrained")
    _write_tables(folder)
    for path, text in _texts().items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8")
    return folder


def _write_tables(folder):
    for name, task in _GLUE.items():
        benchmark = BENCHMARKS[task]
        columns, labels = benchmark.text_columns, benchmark.labels or (0.5, 4.0)
        rows = [[*[text] * len(columns), y] for text, y in zip(_TEXTS, labels * 2, strict=False)]
        for split in benchmark.splits.values():
            header = [*columns, benchmark.label_column]
            job_support.write_table(folder / "glue" / name / split, header, rows, "\t")

    # Pages give one name to different tables, so this one has the columns of them all.
    header = [*_TEXT_COLUMNS, *_QUERY_COLUMNS, *_LABEL_COLUMNS]
    rows = [
        [text] * len(_TEXT_COLUMNS)
        + ["which"] * len(_QUERY_COLUMNS)
        + [i % 2] * len(_LABEL_COLUMNS)
        for i, text in enumerate(_TEXTS)
    ]
    for name in (".", "demo", "banking77", "trecqa"):
        for split in ("train", "dev", "test"):
            job_support.write_table(folder / name / f"{split}.csv", header, rows)


def _texts():
    """JSON files are the manual's own examples of their formats."""
    [tasks], [squad, race] = (
        [block.code for block in blocks(DOCS / "guide" / page) if block.language == "json"]
        for page in ("multi-task.md", "squad-and-race.md")
    )
    texts = dict.fromkeys(["reviews.txt", "texts.txt"], "\n".join(_TEXTS))
    texts |= {"tasks.json": tasks, "train-v2.0.json": squad, "dev-v2.0.json": squad}
    corpus = pretraining_support.prose(count=200) * 3  # Enough for a batch of the default records.
    for split in ("train", "dev"):
        texts[f"RACE/{split}/high/1.txt"] = race
        texts[f"text/{split}/1.txt"] = texts[f"books/{split}/1.txt"] = corpus
        texts[f"{split}.conll"] = texts[f"emerging.{split}.conll"] = "Ann B-PER\nleft O\n"
    for split in ("train", "test"):
        texts |= {f"imdb/{split}/{label}/1.txt": "a name " * 50 for label in ("neg", "pos")}
    return texts
