"""The part of `run_classifier` that works on a user's own files."""

import os
from collections.abc import Sequence
from typing import Any

from run_scripts import fine_tuning_flags
from xlnet_tf.cli.flags import Flags
from xlnet_tf.config.benchmarks import BENCHMARKS
from xlnet_tf.config.classification import check_head_name
from xlnet_tf.errors import XLNetError


def check(flags: Flags) -> None:
    name = flags.typed.get("task_name")
    if flags.typed.get("data_dir") or name in BENCHMARKS:
        raise XLNetError(
            "Give either a benchmark's --task_name and --data_dir, "
            "or your own --train_file, --dev_file and --test_file."
        )
    fine_tuning_flags.check_files(flags)
    check_head_name("task_name", name)
    if flags.typed.get("is_regression") and flags.typed.get("multi_label"):
        raise XLNetError("Give --is_regression or --multi_label, not both.")


def run(flags: Flags) -> None:
    from run_scripts import task_data
    from run_scripts.fine_tuning import FineTuning
    from xlnet_tf.data.tables import write_records
    from xlnet_tf.tasks.classification import ClassificationTask

    job, split = FineTuning(flags, ClassificationTask), fine_tuning_flags.split_to_predict(flags)
    suffix = os.path.splitext(flags.typed.get(f"{split}_file", ""))[1].lower()
    suffix = suffix if suffix in (".csv", ".tsv") else ".jsonl"
    path = job.prediction_path(f"{split}_predictions{suffix}")

    def write(examples: Sequence[Any], predictions: Sequence[Any]) -> None:
        texts = (dict(zip(job.task.input_fields, example, strict=False)) for example in examples)
        write_records(path, map(dict.__or__, texts, predictions))
        print(f"Wrote {path}.")

    head = task_data.classification_head(flags, job.start.settings)
    job.run(task_data.classification_split, write, **head)
