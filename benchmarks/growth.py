"""CPU time and memory of the readers and of `xlnet-tf predict`, at a usual size and ten times it.

    python -m benchmarks.growth [CASE ...]

The inputs are made up, with texts of 20 words. Each run is a process of its own, forked after the
imports, and its memory is how far its peak lies above its start. It needs Linux.
"""

import csv
import json
import logging
import multiprocessing
import random
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.dataset

import xlnet_tf
from run_scripts import predict
from tests.data import tools
from xlnet_tf.data.options import TableOptions, TextColumns
from xlnet_tf.data.text_file import TextFile
from xlnet_tf.pretraining.options import CorpusOptions
from xlnet_tf.pretraining.writing.corpus import read_sentences
from xlnet_tf.tasks.classification.benchmark_files import read_benchmark
from xlnet_tf.tasks.classification.reading import read_labelled
from xlnet_tf.tasks.race.reading import read_split
from xlnet_tf.tasks.ranking.reading import read_queries
from xlnet_tf.tasks.squad.reading import read_questions
from xlnet_tf.tasks.tagging.conll import read_conll

Case = tuple[str, int, Callable, Callable]
"""The file's name, the usual number of rows, its writer and its reader."""

MODEL = Path(__file__).parent.parent / "tests/samples/model_v1"
WORDS = re.findall(r"[a-z]+", __doc__)


def texts(count: int) -> Iterator[str]:
    draw = random.Random(0)
    return (" ".join(draw.choices(WORDS, k=20)) for _ in range(count))


def write_table(path: Path, count: int) -> None:
    rows = ((text, f"query {n // 10}", n % 2) for n, text in enumerate(texts(count)))
    with path.open("w", newline="") as stream:
        writer = csv.writer(stream, delimiter="\t" if path.suffix == ".tsv" else ",")
        writer.writerow(["sentence", "query", "label"])
        writer.writerows(rows)


def write_json_list(path: Path, count: int) -> None:
    path.write_text(json.dumps([{"sentence": text} for text in texts(count)]))


def write_json_lines(path: Path, count: int) -> None:
    path.write_text("".join(json.dumps({"sentence": text}) + "\n" for text in texts(count)))


def write_lines(path: Path, count: int) -> None:
    path.write_text("".join(f"{text.capitalize()}.\n" for text in texts(count)))


def write_conll(path: Path, count: int) -> None:
    path.write_text("".join(text.replace(" ", " O\n") + " B-END\n\n" for text in texts(count)))


def write_squad(path: Path, count: int) -> None:
    def paragraph(text: str) -> dict:
        question = {"question": text, "answers": [{"text": text[:9], "answer_start": 0}]}
        return {"context": text * 6, "qas": [question] * 5}

    path.write_text(json.dumps({"data": [{"paragraphs": list(map(paragraph, texts(count // 5)))}]}))


def write_race(path: Path, count: int) -> None:
    (folder := path / "high").mkdir(parents=True)
    for number, text in enumerate(texts(count // 4)):
        article = {"article": text * 15, "questions": [text] * 4, "options": [[text[:30]] * 4] * 4}
        (folder / f"{number}.txt").write_text(json.dumps(article))


def check_texts(path: Path) -> None:
    TextFile(path, "sentence", TableOptions())


def read_corpus(path: Path) -> None:
    for _ in read_sentences(str(path), CorpusOptions(join_lines=True)):
        pass


def run_predict(path: Path) -> None:
    flags = [f"--model_dir={MODEL}", f"--input_file={path}", f"--output_file={path}.jsonl"]
    assert predict.main(flags) == 0


def write_conllu(path: Path, count: int) -> None:
    def sentence(text: str) -> str:
        words = enumerate(text.split(), 1)
        return "".join(f"{n}\t{w}\t{w}\tNOUN\t_\t_\t0\tdep\t_\t_\n" for n, w in words) + "\n"

    path.write_text("".join(map(sentence, texts(count))))


def write_parts(path: Path, count: int) -> None:
    table = pyarrow.table({"text": list(texts(count)), "label": [n % 2 for n in range(count)]})
    sizes = {"max_rows_per_file": 5000, "max_rows_per_group": 5000}
    layout = {"partitioning": ["label"], "partitioning_flavor": "hive"}
    pyarrow.dataset.write_dataset(table, path, format="parquet", **sizes, **layout)


RECORDS: dict[str, Callable[[str], dict]] = {
    "classification": lambda text: {"text": text, "label": ["x", "y-z"][: 1 + len(text) % 2]},
    "tagging": lambda text: {"words": text.split(), "tags": ["B-PER", "O"] * 10},
    "squad": lambda text: {
        "id": "q",
        "context": text * 6,
        "question": text,
        "answers": [{"text": text[:9], "answer_start": 0}],
    },
    "race": lambda text: {"question": text, "options": text.split()[:4], "label": 2},
    "ranking": lambda text: {"query": text[:9], "candidate": text, "label": len(text) % 2},
}


def tool(kind: str, writer: Callable, count: int = 20_000, **options: Any) -> Case:
    """Returns the case of a tool's layout. The tool names its file, so a note says where it is."""

    def write(note: Path, count: int) -> None:
        note.write_text(str(writer(note.parent, list(map(RECORDS[kind], texts(count))))))

    return "note", count, write, lambda note: xlnet_tf.read(kind, note.read_text(), **options)


def classes(name: str) -> Case:
    return tool("classification", tools.CLASSES[name], multi_label=True)


CASES: dict[str, Case] = {
    "labelled": ("a.csv", 20_000, write_table, lambda p: read_labelled(p, TextColumns("sentence"))),
    "glue": ("dev.tsv", 20_000, write_table, lambda p: read_benchmark("sst-2", p.parent, "dev")),
    "ranking": (
        "a.csv",
        20_000,
        write_table,
        lambda p: read_queries(p, TextColumns("query", "sentence")),
    ),
    "conll": ("a.conll", 5_000, write_conll, read_conll),
    "squad": ("a.json", 20_000, write_squad, read_questions),
    "race": ("dev", 5_000, write_race, lambda p: read_split(p.parent, "dev")),
    "studio": tool("tagging", tools.ENTITIES["Label Studio"], 2_000),
    "studio_csv": classes("Label Studio, CSV"),
    "prodigy": classes("Prodigy"),
    "spacy": classes("spaCy, pairs"),
    "doccano": classes("doccano"),
    "fasttext": classes("fastText"),
    "conllu": ("a.conllu", 2_000, write_conllu, lambda p: xlnet_tf.read("tagging", p)),
    "mrqa": tool("squad", tools.SPANS["MRQA"]),
    "squad_csv": tool("squad", tools.SPANS["Dataset.to_csv"]),
    "beir": tool("ranking", tools.RELEVANCE["BEIR"]),
    "arc": tool("race", tools.QUESTIONS["ARC, as first published"]),
    "parts": ("a", 20_000, write_parts, lambda p: xlnet_tf.read("classification", p)),
    "json_lines": ("a.jsonl", 50_000, write_json_lines, check_texts),
    "json_list": ("a.json", 50_000, write_json_list, check_texts),
    "corpus": ("a.txt", 50_000, write_lines, read_corpus),
    "predict": ("a.txt", 10_000, write_lines, run_predict),
}


def mebibytes(field: str) -> int:
    [kibibytes] = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) >> 10


def measure(name: str, count: int, read: Callable, path: Path) -> None:
    logging.disable(logging.WARNING)
    memory, start = mebibytes("VmRSS"), time.process_time()
    read(path)
    seconds, added = time.process_time() - start, mebibytes("VmHWM") - memory
    print(f"{name:<12}{count:>9,} rows {seconds:7.2f} s {added:6} MiB", flush=True)


def in_a_process(function: Callable, *arguments: object) -> None:
    process = multiprocessing.get_context("fork").Process(target=function, args=arguments)
    process.start()
    process.join()
    assert process.exitcode == 0


if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        file_name, usual, write, read = CASES[name]
        for count in (usual, 10 * usual):
            with tempfile.TemporaryDirectory() as scratch:
                in_a_process(write, Path(scratch, file_name), count)
                in_a_process(measure, name, count, read, Path(scratch, file_name))
