"""What class weights, calibration and a teacher do on BANKING77's first 20 intents.

    python -m benchmarks.better_models imbalance|student RELEASE BANKING77_FOLDER STEPS

Every score is on test texts, which nothing is fitted to.
"""

import collections
import itertools
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence

import xlnet_tf

Rows = list[dict]
INTENTS, SEEDS = 20, (1, 2, 3)
COMMON: dict = {
    "max_seq_length": 48,
    "global_batch_size": 32,
    "summary_type": "mean",
    "dropout": 0,
    "dropatt": 0,
    "use_summ_proj": False,
    "learning_rate": 5e-3,
    "warmup_ratio": 0.1,
}


def by_intent(path: str) -> dict[str, Rows]:
    rows = collections.defaultdict(list)
    for row in xlnet_tf.read("classification", path, label_column="category"):
        rows[row["label"]].append(row)
    return rows


def joined(intents: Iterable[Rows]) -> Rows:
    return [row for rows in intents for row in rows]


def cut(intents: Sequence[Rows]) -> Rows:
    """Every second intent keeps a tenth of its texts."""
    return joined(rows[:: 10 if number % 2 else 1] for number, rows in enumerate(intents))


def show(title: str, run: os.PathLike, rows: Rows, *names: str) -> None:
    scores = xlnet_tf.evaluate(run, rows)
    shown = ", ".join(f"{name} {scores[name]:.3f}" for name in names)
    print(f"{title}, on {len(rows)} texts: {shown}", flush=True)


def imbalance(fine_tune: Callable, train: Sequence[Rows], test: Sequence[Rows]) -> None:
    errors = "eval_uncalibrated_error", "eval_calibration_error"
    for seed, weights in itertools.product(SEEDS, (None, "balanced")):
        run = fine_tune(cut(train), seed, class_weights=weights, dev_fraction=0.2, calibrate=True)
        title = f"seed {seed}, class_weights={weights}"
        show(title, run, joined(test), "eval_macro_f1", *errors)
        show(title, run, cut(test), "eval_macro_f1", *errors)


def student(fine_tune: Callable, train: Sequence[Rows], test: Sequence[Rows]) -> None:
    """The teacher has all the labels. Its students have one layer, and a fifth of the labels."""
    rows = joined(train)
    teacher = fine_tune(rows, SEEDS[0])
    show("teacher", teacher, joined(test), "eval_accuracy")
    others = [{"text": row["text"]} for i, row in enumerate(rows) if i % 5]
    ways: dict[str, dict] = {
        "alone": {},
        "with the teacher": {"teacher": teacher},
        "with unlabelled texts too": {"teacher": teacher, "unlabelled": others},
    }
    for seed, way in itertools.product(SEEDS, ways):
        run = fine_tune(rows[::5], seed, keep_layers=1, **ways[way])
        show(f"seed {seed}, {way}", run, joined(test), "eval_accuracy")


def main(experiment: str, release: str, data_dir: str, steps: str = "600") -> None:
    splits = [by_intent(f"{data_dir}/{split}.csv") for split in ("train", "test")]
    names = list(splits[0])[:INTENTS]

    def fine_tune(rows: Rows, seed: int, **options: object) -> os.PathLike:
        start = {"init_checkpoint": release, "model_dir": tempfile.mkdtemp(dir=folder)}
        given: dict = COMMON | options | start | {"seed": seed, "train_steps": int(steps)}
        return xlnet_tf.fine_tune("classification", rows, **given)

    with tempfile.TemporaryDirectory() as folder:
        train, test = ([split[name] for name in names] for split in splits)
        {"imbalance": imbalance, "student": student}[experiment](fine_tune, train, test)


if __name__ == "__main__":
    main(*sys.argv[1:])
