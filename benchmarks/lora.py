"""A step of LoRA against a step of full fine-tuning: time, peak memory and the checkpoint's size.

    python -m benchmarks.lora RELEASE [WAY ...]

Each way trains a classifier on rows that fill 8 x 128, in a process of its own. Run it on an idle
machine. Times are medians over the steps after the first two.
"""

import os
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import xlnet_tf
from run_scripts import timing

WAYS = {
    "full": {},
    "lora": {"lora_rank": 8},
    "lora_feed_forward": {"lora_rank": 8, "lora_feed_forward": True},
    "freeze_layers": {"freeze_layers": 6},
}
SIZES = {"train_steps": 7, "train_batch_size": 8, "max_seq_length": 128}
RECORDS = [{"text": f"Row {number} of many. " * 40, "label": number % 2} for number in range(16)]


def measure(release: str, options: dict) -> tuple[float, ...]:
    """Returns a step's seconds and CPU seconds, the peak in GB, and the checkpoint in MB."""
    clocks: list[tuple[float, float]] = []

    def lap() -> None:
        clocks.append((time.perf_counter(), time.process_time()))

    with tempfile.TemporaryDirectory() as folder, timing.lap_at_each_logged_step(lap):
        options |= SIZES | {"init_checkpoint": release, "model_dir": folder, "iterations": 1}
        xlnet_tf.fine_tune("classification", RECORDS, **options)
        size = sum(map(os.path.getsize, Path(folder).glob("model.ckpt-*")))
    times = map(statistics.median, np.diff(clocks[1:], axis=0).T)
    return *times, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9, size / 1e6


def main(release: str, *chosen: str) -> None:
    print("| Way | Seconds | CPU seconds | Peak GB | Checkpoint, MB |")
    print("|---|--:|--:|--:|--:|")
    found = {}
    for name in ("full", *chosen) if chosen else WAYS:
        found[name] = timing.in_own_process(measure, release, WAYS[name])
        pairs = zip(found[name], found["full"], strict=True)
        cells = [f"{own:.2f} ({own / full:.2f})" for own, full in pairs]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
