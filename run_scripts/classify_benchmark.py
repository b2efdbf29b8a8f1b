"""The part of `run_classifier` that works on GLUE, IMDB and Yelp."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from xlnet_tf.cli.flags import Flags
from xlnet_tf.config.benchmarks import BENCHMARKS
from xlnet_tf.config.options import Options, option
from xlnet_tf.config.tables import LabelledTableOptions, TextColumns
from xlnet_tf.errors import XLNetError, unknown

_FOR_OWN_DATA = {"multi_label", *TextColumns.rules(), *LabelledTableOptions.rules()} - {"encoding"}


@dataclass(frozen=True)
class DataFolder(Options):
    data_dir: str = option("", "The folder of the data set that --task_name names.")


def check(flags: Flags) -> None:
    flags.require("task_name", "data_dir", reason="without --train_file, --dev_file or --test_file")
    name = flags.typed["task_name"]
    if name not in BENCHMARKS:
        raise unknown("task", name, BENCHMARKS)
    is_regression = not BENCHMARKS[name].labels
    if flags.typed.get("is_regression", is_regression) != is_regression:
        raise XLNetError(f"--is_regression={not is_regression} contradicts the task {name}.")
    for flag in sorted(_FOR_OWN_DATA):
        if flags.typed.get(flag):
            raise XLNetError(f"--{flag} is for your own files, and {name} has a fixed layout.")


def run(flags: Flags) -> None:
    from run_scripts import task_data
    from run_scripts.fine_tuning import FineTuning
    from xlnet_tf import files
    from xlnet_tf.tasks.classification import ClassificationTask

    name = flags.typed["task_name"]
    benchmark = BENCHMARKS[name]
    if "dev" not in benchmark.splits:
        flags = flags.updated(eval_split="test")
    job = FineTuning(flags, ClassificationTask)
    logits_path, labels_path = (job.prediction_path(name + end) for end in (".logits.json", ".tsv"))
    submission = job.evaluation.eval_split == "test" and benchmark.submission
    submission_path = job.prediction_path("submission", submission) if submission else ""

    def write_labels(path: str, labels: Sequence[Any]) -> None:
        with files.writing_text(path) as text:
            text.write("index\tprediction\n")
            text.writelines(f"{index}\t{label}\n" for index, label in enumerate(labels))
        print(f"Wrote {len(labels)} predictions to {path}.")

    def write(examples: Sequence[Any], predictions: Sequence[Mapping[str, Any]]) -> None:
        files.write_json(logits_path, [answer["logits"] for answer in predictions], indent=None)
        labels = [answer["label"] for answer in predictions]
        write_labels(labels_path, labels)
        if submission_path:
            write_labels(submission_path, labels if benchmark.labels else _on_sts_scale(labels))

    variables = job.start.checkpoint.shapes if job.start.checkpoint else ()
    head = task_data.benchmark_head(flags, job.start.settings, variables)
    job.run(task_data.benchmark_split, write, **head)


def _on_sts_scale(scores: Sequence[float]) -> list[float]:
    """GLUE's server refuses scores outside the scale."""
    return [round(min(max(score, 0.0), 5.0), 3) for score in scores]
