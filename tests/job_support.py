"""A small made-up job for every task: its command, and flags that train and score it."""

import csv
import json
import random
from typing import NamedTuple

import numpy as np

from run_scripts.__main__ import command
from tests import pretraining_support, reading_sets, support
from tests.reading_sets import WORDS
from xlnet_tf.checkpoints.bundle import is_weight
from xlnet_tf.checkpoints.locate import locate

TRAIN_SIZE, DEV_SIZE = 26, 7
FINE_TUNING = [
    "classification",
    "regression",
    "multi-label",
    "squad",
    "race",
    "tagging",
    "ranking",
    "listwise ranking",
    "long documents",
    "multi-task",
]
NAMES = [*FINE_TUNING, "pretraining"]
NO_DROPOUT = {"dropout": 0, "dropatt": 0}


class Job(NamedTuple):
    command: str
    flags: dict

    def run(self, model_dir, **flags):
        support.run(command(self.command), **self.flags_for(model_dir, **flags))
        return model_dir

    def refusal(self, capsys, model_dir, **flags):
        return support.refusal(command(self.command), capsys, **self.flags_for(model_dir, **flags))

    def arguments(self, model_dir, **flags):
        return [self.command, *support.arguments(**self.flags_for(model_dir, **flags))]

    def flags_for(self, model_dir, **flags):
        """A flag that is given as None is left out."""
        merged = {**self.flags, "model_dir": model_dir, **flags}
        return {name: value for name, value in merged.items() if value is not None}


def without_overlap(scores):
    """Only a job that reads the training data can count the dev rows that are in it."""
    return {name: value for name, value in scores.items() if name != "eval_in_train"}


def stored_arrays(path, weights_only=False):
    checkpoint = locate(path)
    names = [name for name in checkpoint.shapes if is_weight(name) or not weights_only]
    return {name: checkpoint.read(name) for name in names}


def largest_difference(first, second):
    """Compares the arrays of `first` with those of the same names in `second`."""
    return max(np.abs(value - second[name]).max() for name, value in first.items())


def sentences(count):
    """Returns texts of many lengths. Every second one has the word "key"."""
    draw = random.Random(0)
    return [
        [*draw.choices(WORDS[:-1], k=draw.randrange(1, 9)), *["key"] * (number % 2)]
        for number in range(count)
    ]


def write_table(path, header, rows, delimiter=","):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream, delimiter=delimiter).writerows([header, *rows])
    return path


def write_sst2(folder, dev_size=DEV_SIZE):
    for split, count in (("train", TRAIN_SIZE), ("dev", dev_size)):
        rows = [(" ".join(words), int("key" in words)) for words in sentences(count)]
        write_table(folder / f"{split}.tsv", ["sentence", "label"], rows, "\t")
    return folder


def write_jobs(folder, release):
    """Returns the jobs by name. Each is scored on the very data that they learn."""
    texts = sentences(TRAIN_SIZE - 1)

    def table(name, header, row):
        path = write_table(folder / f"{name}.csv", header, map(row, texts))
        return {"train_file": path, "dev_file": path}

    conll = folder / "tagging.conll"
    tagged = ("".join(f"{w} {'B-KEY' if w == 'key' else 'O'}\n" for w in text) for text in texts)
    conll.write_text("\n".join(tagged))
    several = folder / "several.jsonl"
    rows = ({"text": " ".join(t), "label": sorted({"key", "name"} & set(t))} for t in texts)
    several.write_text("\n".join(map(json.dumps, rows)))
    squad = reading_sets.write_random_squad(folder / "squad.json", DEV_SIZE)
    for split in ("train", "dev"):
        reading_sets.write_random_race(folder / "race" / split, DEV_SIZE)
    corpus = pretraining_support.write_corpus(folder / "corpus")
    records = pretraining_support.create(corpus, release / "spiece.model", folder / "records")

    numbers = table("numbers", ["text", "label"], lambda t: (" ".join(t), len(t) / 4))
    lists = table(
        "lists",
        ["query", "candidate", "label"],
        lambda t: (WORDS[len(t) // 3], " ".join(t), int("key" in t)),
    )
    sst2 = {"task_name": "sst-2", "data_dir": write_sst2(folder)}
    names = {"task_name": "names", "kind": "tagging", "train_file": conll, "dev_file": conll}
    (folder / "tasks.json").write_text(json.dumps([sst2, names], default=str))
    fine_tuning = {
        "classification": ("run_classifier", sst2),
        "regression": ("run_classifier", {**numbers, "is_regression": True}),
        "multi-label": (
            "run_classifier",
            {"train_file": several, "dev_file": several, "multi_label": True},
        ),
        "squad": ("run_squad", {"train_file": squad, "predict_file": squad, "max_query_length": 8}),
        "race": ("run_race", {"data_dir": folder / "race", "max_qa_length": 12}),
        "tagging": ("run_ner", {"train_file": conll, "dev_file": conll}),
        "ranking": ("run_ranking", lists),
        "listwise ranking": ("run_ranking", {**lists, "ranking_loss": "listwise"}),
        "long documents": ("run_classifier", {**sst2, "max_seq_length": 8, "mem_len": 6}),
        "multi-task": ("run_multitask", {"tasks_file": folder / "tasks.json"}),
    }
    common = {"init_checkpoint": release, "do_train": True, "train_steps": 10}
    common |= {"global_batch_size": 8, "learning_rate": 1e-3}
    jobs = {
        name: Job(script, {**common, "max_seq_length": 32, **flags})
        for name, (script, flags) in fine_tuning.items()
    }
    pretraining = {"record_info_dir": records, "mem_len": 12, "eval_split": "train"}
    return jobs | {"pretraining": Job("run_pretraining", common | pretraining)}
