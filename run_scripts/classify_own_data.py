"""The part of `run_classifier` that works on a user's own files."""

import logging
import os
from collections.abc import Sequence
from typing import Any

from run_scripts import own_data
from xlnet_tf.cli.flags import Flags
from xlnet_tf.config.benchmarks import BENCHMARKS
from xlnet_tf.config.classification import ClassificationSettings, HeadOptions, check_head_name
from xlnet_tf.config.tables import DataFiles, LabelledTableOptions
from xlnet_tf.data.examples import TextExample
from xlnet_tf.errors import XLNetError

_log = logging.getLogger(__name__)


def check(flags: Flags) -> None:
    name = flags.typed.get("task_name") or ""
    if flags.typed.get("data_dir") or name.lower() in BENCHMARKS:
        raise XLNetError(
            "Give either a benchmark's --task_name and --data_dir, "
            "or your own --train_file, --dev_file and --test_file."
        )
    own_data.check(flags)
    check_head_name("task_name", name)
    if flags.get(HeadOptions).is_regression and flags.typed.get("multi_label"):
        raise XLNetError("Give --is_regression or --multi_label, not both.")


def run(flags: Flags) -> None:
    from run_scripts.fine_tuning import FineTuning
    from xlnet_tf import files
    from xlnet_tf.data.labelled import LabelKind, read_labelled
    from xlnet_tf.data.tables import write_records
    from xlnet_tf.tasks.classification import ClassificationTask

    job, options, paths = FineTuning(flags), flags.get(LabelledTableOptions), flags.get(DataFiles)
    settings = flags.get(ClassificationSettings, job.stored)
    is_regression = flags.typed.get("is_regression", "labels" in job.stored and not settings.labels)
    kind: LabelKind = "number" if is_regression else "classes" if settings.multi_label else "class"
    if job.training.do_train:
        training, labels = read_labelled(paths.train_file, settings, kind, options)
        check_labels(paths.train_file, kind, labels)
    else:
        training, labels = [], own_data.stored_labels(job)
        if is_regression == bool(labels):
            raise XLNetError(f"--is_regression={is_regression} contradicts the trained model.")
    pair = bool(settings.text_pair_column)
    if settings.pair not in (None, pair):
        advice = "pairs. Name the second text's column with" if settings.pair else "no pairs. Drop"
        raise XLNetError(f"This model reads {advice} --text_pair_column.")
    name = flags.get(HeadOptions).cls_scope or (flags.typed.get("task_name") or "").lower()
    scope = f"{'regression' if is_regression else 'classification'}_{name or 'custom'}"
    if not name:
        scope = job.stored.get("head_scope", scope)
    job.make_task(ClassificationTask, labels=labels, pair=pair, head_scope=scope)

    def read(path: str, need_labels: bool) -> list[TextExample]:
        return read_labelled(path, settings, kind, options, labels, need_labels)[0]

    def write(split: str, examples: Sequence[TextExample], predictions: Sequence[Any]) -> list[str]:
        suffix = os.path.splitext(flags.typed[f"{split}_file"])[1].lower()
        suffix = suffix if suffix in (".csv", ".tsv") else ".jsonl"
        path = files.join(job.predict_dir, f"{split}_predictions{suffix}")
        texts = (dict(zip(job.task.input_fields, example, strict=False)) for example in examples)
        write_records(path, map(dict.__or__, texts, predictions))
        return [path]

    own_data.run_splits(job, training, read, write)


def check_labels(path: str, kind: str, labels: Sequence[str]) -> None:
    """Refuses too few classes, and warns of classes that look like another kind of label."""
    from xlnet_tf.data.numbers import parse_number

    if kind == "number":
        return
    if len(labels) < (2 if kind == "class" else 1):
        raise XLNetError(
            f"{path} has too few classes to learn from: {list(labels)}. Check --label_column."
        )
    _log.info("Found %d classes: %.300s", len(labels), ", ".join(labels))
    numbers = [parse_number(label.replace(",", "."), ".") for label in labels]
    if None not in numbers and any(number % 1 for number in numbers if number):
        _log.warning("Each of these numbers is a class. To predict numbers, pass --is_regression.")
    elif kind == "class" and any(set(label) & set(",;|") for label in labels):
        _log.warning("Each cell is one class. If cells list several, pass --multi_label.")
