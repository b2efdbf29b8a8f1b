"""Time and peak memory of whole commands on large data, at a tenth of the size and at full size.

    python -m benchmarks.large_runs RELEASE YELP_CSV [classes labels reviews]

`classes` and `labels` score 10,000 made-up rows of 5,000 classes, with one and with several a row.
`reviews` trains for 200 steps on 650,000 reviews: those of YELP_CSV, again and again.
"""

import itertools
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

Figures = tuple[float, float, float]
CLASSES = 5000


def run_classifier(**flags: object) -> Figures:
    """Returns the command's seconds, its seconds of CPU time, and its peak memory in GB."""
    command = [sys.executable, "-m", "run_scripts.run_classifier"]
    command += [f"--{name}={value}" for name, value in flags.items()]
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stderr=subprocess.DEVNULL).pid, 0)
    assert status == 0, command
    peak = usage.ru_maxrss * 1024 / 1e9
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak


def write_classes(path: Path, count: int, labels_a_row: int) -> Path:
    draw, words = random.Random(0), __doc__.replace(",", "").split()
    with path.open("w") as text:
        text.write("text,label\n")
        for row in range(count):
            labels = "|".join(f"class {(row + n) % CLASSES}" for n in range(labels_a_row))
            text.write(f"{' '.join(draw.choices(words, k=20))},{labels}\n")
    return path


def score(folder: Path, release: str, labels_a_row: int) -> Iterator[tuple[int, Figures]]:
    train = write_classes(folder / "train.csv", CLASSES, labels_a_row)
    flags = {"init_checkpoint": release, "train_file": train, "multi_label": labels_a_row > 1}
    run_classifier(**flags, model_dir=folder / "run", do_train=True, train_steps=1)
    for count in (1000, 10_000):
        dev = write_classes(folder / "dev.csv", count, labels_a_row)
        yield count, run_classifier(model_dir=folder / "run", dev_file=dev, do_eval=True)


def train(folder: Path, release: str, reviews: str) -> Iterator[tuple[int, Figures]]:
    lines = Path(reviews).read_text(encoding="utf-8").splitlines(keepends=True)
    flags: dict[str, object] = {
        "init_checkpoint": release,
        "task_name": "yelp5",
        "data_dir": folder,
    }
    flags |= {"do_train": True, "train_steps": 200, "max_seq_length": 512}
    for count in (65_000, 650_000):
        with (folder / "train.csv").open("w", encoding="utf-8") as text:
            text.writelines(itertools.islice(itertools.cycle(lines), count))
        yield count, run_classifier(**flags, model_dir=folder / str(count))


if __name__ == "__main__":
    release, reviews, *names = sys.argv[1:]
    cases: dict[str, tuple[Callable, object]] = {
        "classes": (score, 1),
        "labels": (score, 3),
        "reviews": (train, reviews),
    }
    for name in names or cases:
        measure, argument = cases[name]
        with tempfile.TemporaryDirectory() as scratch:
            for count, (seconds, cpu, peak) in measure(Path(scratch), release, argument):
                figures = f"{seconds:6.1f} s {cpu:6.1f} CPU s {peak:5.2f} GB"
                print(f"{name:<8}{count:>9,} rows {figures}", flush=True)
