"""Fine-tunes, scores and runs a classifier or a regression model.

    xlnet-tf run_classifier --task_name=sst-2 --data_dir=glue/SST-2 \\
        --init_checkpoint=xlnet-base-cased --model_dir=runs/sst-2 --do_train --do_eval
"""

import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from run_scripts import fine_tuning_flags
from xlnet_tf.cli.command import Command
from xlnet_tf.cli.flags import Flags
from xlnet_tf.config.benchmarks import BENCHMARKS
from xlnet_tf.config.classification import ClassificationSettings
from xlnet_tf.config.options import Options, option
from xlnet_tf.errors import XLNetError, unknown

_MNLI_TASKS = ("mnli_matched", "mnli_mismatched", "ax")
_STS_RANGE = (0.0, 5.0)


@dataclass(frozen=True)
class BenchmarkOptions(Options):
    data_dir: str = option("", "The folder of the data set that --task_name names.")
    cls_scope: str | None = option(None, "The head's name in checkpoints, if not the task's.")
    is_regression: bool = option(False, "Predict a number. A known task needs no such flag.")


def check(flags: Flags) -> None:
    fine_tuning_flags.check(flags)
    flags.require("task_name", "data_dir")
    name = flags.typed["task_name"].lower()
    if name not in BENCHMARKS:
        raise unknown("task", name, BENCHMARKS)
    is_regression = not BENCHMARKS[name].labels
    if flags.typed.get("is_regression", is_regression) != is_regression:
        raise XLNetError(f"--is_regression={not is_regression} contradicts the task {name}.")
    if "." in (flags.typed.get("cls_scope") or ""):
        raise XLNetError("--cls_scope may not hold a dot.")


def run(flags: Flags) -> None:
    from run_scripts.fine_tuning import FineTuning
    from xlnet_tf.data.benchmarks import read_benchmark
    from xlnet_tf.tasks.classification import ClassificationTask

    name, options = flags.typed["task_name"].lower(), flags.get(BenchmarkOptions)
    benchmark = BENCHMARKS[name]
    job = FineTuning(Flags({**flags.typed, "task_name": name}, flags.defaults))
    scope = _head_scope(name, options.cls_scope, job.stored, job.start.shapes if job.start else ())
    job.make_task(
        ClassificationTask, head_scope=scope, labels=benchmark.labels, pair=benchmark.pair
    )

    split = "test" if name == "ax" else job.evaluation.eval_split
    scores = job.evaluation.do_eval or flags.typed.get("eval_steps")
    examples = []
    if scores or job.prediction.do_predict:
        examples = read_benchmark(name, options.data_dir, split)
    if scores and any(example.label is None for example in examples):
        raise XLNetError(f"The {split} split of {name} has no labels. Use --do_predict alone.")

    if job.training.do_train:
        job.train(read_benchmark(name, options.data_dir, "train"), examples)
    if job.evaluation.do_eval:
        job.evaluate(examples)
    if job.prediction.do_predict:
        predictions = job.predict(examples)
        if job.replicas.is_chief:
            _write_predictions(job.predict_dir, name, split, predictions)


def _head_scope(
    name: str, cls_scope: str | None, stored: Mapping[str, Any], variables: Collection[str]
) -> str:
    """Names the head as the 2019 code did, except that MNLI's tasks share whichever is there."""
    if not BENCHMARKS[name].labels:
        return f"regression_{name}"
    if cls_scope:
        return f"classification_{cls_scope}"
    relatives = _MNLI_TASKS if name in _MNLI_TASKS else ()
    if stored.get("task_name") in (name, *relatives):
        return stored["head_scope"]
    scopes = [f"classification_{relative}" for relative in (name, *relatives)]
    return next((s for s in scopes if f"model/{s}/logit/kernel" in variables), scopes[0])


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


main = Command(
    __doc__,
    run,
    [BenchmarkOptions, ClassificationSettings, *fine_tuning_flags.GROUPS],
    ignored={
        **fine_tuning_flags.IGNORED,
        "num_passes": (1, "the data is shuffled anew for each pass"),
    },
    check=check,
)

if __name__ == "__main__":
    sys.exit(main())
