"""The part of `run_classifier` that works on GLUE, IMDB and Yelp."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from run_scripts import fine_tuning_flags
from xlnet_tf.cli.flags import Flags
from xlnet_tf.config.benchmarks import BENCHMARKS, head_scope
from xlnet_tf.config.classification import HeadOptions
from xlnet_tf.config.options import Options, option
from xlnet_tf.config.tables import EncodingOptions, LabelledTableOptions, TextColumns
from xlnet_tf.errors import XLNetError, unknown

_STS_RANGE = (0.0, 5.0)
_FOR_OWN_DATA = {"multi_label", *TextColumns.rules(), *LabelledTableOptions.rules()} - {"encoding"}


@dataclass(frozen=True)
class BenchmarkOptions(Options):
    data_dir: str = option("", "The folder of the data set that --task_name names.")


def check(flags: Flags) -> None:
    fine_tuning_flags.check(flags)
    flags.require("task_name", "data_dir", reason="without --train_file, --dev_file or --test_file")
    name = flags.typed["task_name"].lower()
    if name not in BENCHMARKS:
        raise unknown("task", name, BENCHMARKS)
    is_regression = not BENCHMARKS[name].labels
    if flags.typed.get("is_regression", is_regression) != is_regression:
        raise XLNetError(f"--is_regression={not is_regression} contradicts the task {name}.")
    for flag in sorted(_FOR_OWN_DATA):
        if flags.typed.get(flag):
            raise XLNetError(f"--{flag} is for your own files, and {name} has a fixed layout.")


def run(flags: Flags) -> None:
    from run_scripts.fine_tuning import FineTuning
    from xlnet_tf.data.benchmarks import read_benchmark
    from xlnet_tf.tasks.classification import ClassificationTask

    name, data_dir = flags.typed["task_name"].lower(), flags.get(BenchmarkOptions).data_dir
    benchmark, encoding = BENCHMARKS[name], flags.get(EncodingOptions).encoding
    job = FineTuning(Flags({**flags.typed, "task_name": name}, flags.defaults))
    variables = job.start.shapes if job.start else ()
    scope = head_scope(name, flags.get(HeadOptions).cls_scope, job.stored, variables)
    job.make_task(
        ClassificationTask, head_scope=scope, labels=benchmark.labels, pair=benchmark.pair
    )

    split = "test" if name == "ax" else job.evaluation.eval_split
    scores = job.evaluation.do_eval or flags.typed.get("eval_steps")
    examples = []
    if scores or job.prediction.do_predict:
        examples = read_benchmark(name, data_dir, split, encoding)
    if scores and any(example.label is None for example in examples):
        raise XLNetError(f"The {split} split of {name} has no labels. Use --do_predict alone.")

    if job.training.do_train:
        job.train(read_benchmark(name, data_dir, "train", encoding), examples)
    if job.evaluation.do_eval:
        job.evaluate(examples)
    if job.prediction.do_predict:
        predictions = job.predict(examples)
        if job.replicas.is_chief:
            _write_predictions(job.predict_dir, name, split, predictions)


def _write_predictions(
    folder: str, name: str, split: str, predictions: Sequence[Mapping[str, Any]]
) -> None:
    from xlnet_tf import files

    def write_labels(path: str, labels: Sequence[Any]) -> None:
        with files.writing_text(path) as text:
            text.write("index\tprediction\n")
            text.writelines(f"{index}\t{label}\n" for index, label in enumerate(labels))
        print(f"Wrote {len(labels)} predictions to {path}.")

    logits = [prediction["logits"] for prediction in predictions]
    files.write_json(files.join(folder, f"{name}.logits.json"), logits, indent=None)
    labels = [prediction["label"] for prediction in predictions]
    write_labels(files.join(folder, f"{name}.tsv"), labels)
    if split == "test" and (submission := BENCHMARKS[name].submission):
        if not BENCHMARKS[name].labels:  # GLUE's server refuses scores outside the scale.
            labels = [round(min(max(label, _STS_RANGE[0]), _STS_RANGE[1]), 3) for label in labels]
        write_labels(files.join(folder, "submission", submission), labels)
