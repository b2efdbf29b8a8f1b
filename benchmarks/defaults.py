"""The defaults that follow the data, beside the fixed ones of 2019, at the same learning rate.

    python -m benchmarks.defaults MODEL DATA_FOLDER SET... [--learning_rate=RATE]

The folder has glue/, aclImdb/, banking77/ and WNUT-17's emerging.*.conll. Without a rate, each
side takes its own. The new defaults choose the best epoch on the data that is scored, so each
epoch's score is printed too.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import xlnet_tf
from xlnet_tf.jobs.defaults import AS_IN_2019

Job = tuple[str, dict, str]
"""The kind of task, the options that name its data, and the score to show."""


def glue(name: str, metric: str) -> Callable[[Path], Job]:
    def job(data: Path) -> Job:
        return "classification", {"task_name": name, "data_dir": data / "glue" / name}, metric

    return job


def intents(data: Path, classes: int = 77, rows_each: int | None = None) -> Job:
    def read(split: str, most: int | None) -> list[dict]:
        path = data / f"banking77/{split}.csv"
        rows = xlnet_tf.read("classification", path, label_column="category")
        names = sorted({row["label"] for row in rows})[:classes]
        return [row for name in names for row in [r for r in rows if r["label"] == name][:most]]

    splits = {"train": read("train", rows_each), "dev": read("test", None)}
    return "classification", splits, "eval_accuracy"


def imdb(data: Path) -> Job:
    return "classification", {"task_name": "imdb", "data_dir": data / "aclImdb"}, "eval_accuracy"


def tagging(data: Path) -> Job:
    return "tagging", {s: data / f"emerging.{s}.conll" for s in ("train", "dev")}, "eval_f1"


SETS: dict[str, Callable[[Path], Job]] = {
    "sst-2": glue("SST-2", "eval_accuracy"),
    "sts-b": glue("STS-B", "eval_pearsonr"),
    "intents": intents,
    "few-intents": lambda data: intents(data, classes=20, rows_each=12),
    "imdb": imdb,
    "tagging": tagging,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="+", choices=SETS)
    parser.add_argument("--learning_rate", type=float)
    arguments = parser.parse_args()
    rate = {"learning_rate": arguments.learning_rate} if arguments.learning_rate else {}
    for name in arguments.sets:
        kind, data, metric = SETS[name](arguments.data)
        old: dict = dict(AS_IN_2019["run_classifier"])
        if kind != "classification":
            del old["standardize_targets"]
        for side, options in (("new", {}), ("old", old)):
            with tempfile.TemporaryDirectory() as folder:
                model: dict = {"init_checkpoint": arguments.model, "model_dir": folder}
                run = xlnet_tf.fine_tune(kind, **model, **data, **options | rate)
            epochs = [round(point[metric], 3) for point in run.history if metric in point]
            steps = f"step {run.scores['global_step']} of {run.history[-1]['step']}"
            print(
                f"{name}, {side}: {metric} {run.scores[metric]:.3f} at {steps}", epochs, flush=True
            )


if __name__ == "__main__":
    main()
