"""A step of LoRA against a step of full fine-tuning: time, peak memory and the checkpoint's size.

    python -m tests.benchmarks.lora RELEASE [WAY ...]

Each way trains a classifier on rows that fill 8 x 128, in a process of its own. Run it on an idle
machine. Times are medians over the steps after the first two.
"""

import concurrent.futures
import importlib
import multiprocessing
import os
import resource
import statistics
import sys
import tempfile
import time
from unittest import mock

import xlnet_tf

WAYS = {
    "full": {},
    "lora": {"lora_rank": 8},
    "lora_feed_forward": {"lora_rank": 8, "lora_feed_forward": True},
    "freeze_layers": {"freeze_layers": 6},
}
SIZES = {"train_steps": 7, "train_batch_size": 8, "max_seq_length": 128}
RECORDS = [{"text": f"Row {number} of many. " * 40, "label": number % 2} for number in range(16)]


def measure(release, options):
    """Returns a step's seconds and CPU seconds, two peaks in GB, and the checkpoint in MB."""
    from xlnet_tf.checkpoints.bundle import Checkpoint
    from xlnet_tf.training.trainer import Trainer

    importlib.import_module("xlnet_tf.jobs.fine_tuning")
    of_imports = peak_gb()
    seconds, cpu_seconds, train_steps = [], [], Trainer.train_steps

    def timed(trainer, batches, *arguments):
        start, cpu_start = time.perf_counter(), time.process_time()
        results = train_steps(trainer, batches, *arguments)
        seconds.append((time.perf_counter() - start) / len(batches))
        cpu_seconds.append((time.process_time() - cpu_start) / len(batches))
        return results

    with tempfile.TemporaryDirectory() as folder, mock.patch.object(Trainer, "train_steps", timed):
        options = options | SIZES | {"learning_rate": 1e-4, "iterations": 1}
        run = xlnet_tf.fine_tune(
            "classification", RECORDS, init_checkpoint=release, model_dir=folder, **options
        )
        size = sum(map(os.path.getsize, Checkpoint(run.checkpoint).paths()))
    times = (statistics.median(steps[2:]) for steps in (seconds, cpu_seconds))
    return *times, peak_gb() - of_imports, peak_gb(), size / 1e6


def peak_gb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def main(release, *chosen):
    print("| Way | Seconds | CPU seconds | GB above the imports | GB in all | Checkpoint, MB |")
    print("|---|--:|--:|--:|--:|--:|")
    found = {}
    for name in ("full", *chosen) if chosen else WAYS:
        with concurrent.futures.ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn")
        ) as pool:
            found[name] = pool.submit(measure, release, WAYS[name]).result()
        pairs = zip(found[name], found["full"], strict=True)
        cells = [f"{own:.2f} ({own / full:.2f})" for own, full in pairs]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
