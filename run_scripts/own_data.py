"""What commands do with a user's `--train_file`, `--dev_file` and `--test_file`."""

import functools
import logging
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from run_scripts import fine_tuning_flags
from xlnet_tf.cli.flags import Flags
from xlnet_tf.config.jobs import EvaluationOptions
from xlnet_tf.errors import XLNetError
from xlnet_tf.metrics.by_label import label_table

if TYPE_CHECKING:
    from run_scripts.fine_tuning import FineTuning

_log = logging.getLogger(__name__)

Read = Callable[[str, bool], Sequence[Any]]
"""Returns the examples of a path; the second argument says whether they must have labels."""
Write = Callable[[str, Sequence[Any], Sequence[Any]], Sequence[str]]
"""Writes the examples and the predictions of a split, and returns the paths that it wrote."""


def check(flags: Flags) -> None:
    """Refuses a command line that lacks the file for something that it asks for."""
    fine_tuning_flags.check(flags)
    typed = flags.typed
    if typed.get("do_train"):
        flags.require("train_file", reason="to train")
        if typed.get("eval_steps"):
            flags.require("dev_file", reason="for --eval_steps")
    if typed.get("do_eval"):
        split = flags.get(EvaluationOptions).eval_split
        flags.require(f"{split}_file", reason=f"for --do_eval with --eval_split={split}")
    if typed.get("do_predict"):
        flags.require(f"{_split_to_predict(flags)}_file", reason="to predict")


def stored_labels(job: "FineTuning") -> tuple[str, ...]:
    """Returns the labels of a model that is not being trained."""
    if "labels" not in job.stored:
        where = job.start.prefix if job.start else job.paths.model_dir
        raise XLNetError(f"{where} has no head and labels for this task. Fine-tune it first.")
    return tuple(job.stored["labels"])


def run_splits(job: "FineTuning", training: Sequence[Any], read: Read, write: Write) -> None:
    """Trains, scores and predicts, as asked. Every file is read first, so mistakes show at once."""
    typed, read = job.flags.typed, functools.cache(read)

    def examples(split: str, is_wanted: object, need_labels: bool = True) -> Sequence[Any]:
        return read(typed[f"{split}_file"], need_labels) if is_wanted else ()

    split = _split_to_predict(job.flags)
    held_out = examples("dev", job.training.do_train and typed.get("eval_steps"))
    to_score = examples(job.evaluation.eval_split, job.evaluation.do_eval)
    to_predict = examples(split, job.prediction.do_predict, need_labels=False)
    if job.training.do_train:
        job.train(training, held_out)
    if to_score and (table := label_table(job.evaluate(to_score))):
        _log.info("%s", table)
    if to_predict:
        predictions = job.predict(to_predict)
        if job.replicas.is_chief:
            print(f"Wrote {' and '.join(write(split, to_predict, predictions))}.")


def _split_to_predict(flags: Flags) -> str:
    only_dev = flags.typed.get("dev_file") and not flags.typed.get("test_file")
    return flags.typed.get("eval_split", "dev" if only_dev else "test")
