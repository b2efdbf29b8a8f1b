"""What this package raises: one error for all that a user can fix, and a request to stop."""

import contextlib
import contextvars
import csv
import difflib
import io
import shlex
from collections.abc import Iterable, Iterator, Mapping

_MOST_CHOICES_SHOWN = 20
_OUR_NAMES = {
    "batch_size": "global_batch_size",
    "per_device_train_batch_size": "train_batch_size",
    "per_device_eval_batch_size": "eval_batch_size",
    "lr": "learning_rate",
    "lr_scheduler_type": "decay_method",
    "max_grad_norm": "clip",
    "epochs": "num_epochs",
    "num_train_epochs": "num_epochs",
    "max_steps": "train_steps",
    "steps": "train_steps",
    "max_length": "max_seq_length seq_len",
    "max_len": "max_seq_length seq_len",
    "model": "init_checkpoint",
    "model_name": "init_checkpoint",
    "model_name_or_path": "init_checkpoint",
    "resume_from_checkpoint": "model_dir",
    "overwrite_output_dir": "overwrite",
    "train_dataset": "train train_file",
    "eval_dataset": "dev dev_file",
    "validation_data": "dev dev_file",
    "validation_file": "dev_file",
    "validation_split": "dev_fraction",
    "num_labels": "labels",
    "id2label": "labels",
    "class_weight": "class_weights",
    "sample_weight": "weight_column",
    "label_smoothing_factor": "label_smoothing",
    "logging_steps": "iterations",
    "eval_strategy": "eval_each_epoch",
    "evaluation_strategy": "eval_each_epoch",
    "load_best_model_at_end": "eval_each_epoch",
    "metric_for_best_model": "best_metric",
    "compute_metrics": "metrics",
    "report_to": "callbacks",
    "patience": "early_stopping_patience",
    "save_total_limit": "max_save",
    "gradient_checkpointing": "remat",
    "fp16": "use_float16",
    "bf16": "use_bfloat16",
    "do_lower_case": "uncased",
    "additional_special_tokens": "add_tokens",
}
"""What transformers and Keras call an option, and what it is here: the first that a job has."""

_AS_FLAGS = contextvars.ContextVar("as_flags", default=False)
_ALIASES = contextvars.ContextVar[Mapping[str, str] | None]("aliases", default=None)


class XLNetError(ValueError):
    """Bad input. The message says what is wrong and what to do; commands show no traceback."""


class Stopped(KeyboardInterrupt):
    """A signal asked the job to stop, and it has saved its work."""

    def __init__(self, message: str, exit_status: int) -> None:
        super().__init__(message)
        self.exit_status = exit_status


def flag(name: str, value: object = None) -> str:
    """Returns an option as the caller writes it, for a message.

    `flag("header", False)` is `--header=false` in a command, and `header=False` in Python.
    """
    name = (_ALIASES.get() or {}).get(name, name)
    if not _AS_FLAGS.get():
        value = list(value) if isinstance(value, tuple) else value
        return name if value is None else f"{name}={value!r}"
    if value is None or value is True:
        return f"--{name}"
    if isinstance(value, list | tuple):
        listed = io.StringIO()  # A list's flag is read as a row of a CSV.
        csv.writer(listed, lineterminator="").writerow(value)
        value = listed.getvalue()
    return f"--{name}={'false' if value is False else shlex.quote(str(value))}"


def as_flags() -> contextlib.AbstractContextManager[None]:
    """In this block, `flag` writes options for a command line."""
    return _setting(_AS_FLAGS, True)


def with_aliases(**aliases: str) -> contextlib.AbstractContextManager[None]:
    """In this block, `flag` gives these options the names that the caller knows them by."""
    return _setting(_ALIASES, aliases)


@contextlib.contextmanager
def _setting(variable: contextvars.ContextVar, value: object) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def unknown(kind: str, name: str, known: Iterable[str]) -> XLNetError:
    """Returns the error for a `name` that is not among `known`, with the nearest match."""
    choices = list(known)
    message = f"Unknown {kind} {name!r}."
    if nearest := _nearest(name, choices):
        message += f" Did you mean {nearest!r}?"
    if 0 < len(choices) <= _MOST_CHOICES_SHOWN:
        message += f" Choose from: {', '.join(choices)}."
    return XLNetError(message)


def _nearest(name: str, choices: list[str]) -> str | None:
    bare = name.lstrip("-")
    dashes = name.removesuffix(bare)
    likeness = 0.6 if len(name) < 5 else 0.72  # Long names are 0.6 alike by chance.
    translated = [dashes + ours for ours in _OUR_NAMES.get(bare, "").split()]
    longer = [choice for choice in choices if choice.startswith(f"{name}_")]
    alike = difflib.get_close_matches(name, choices, 1, likeness)
    return next((choice for choice in (*translated, *longer, *alike) if choice in choices), None)


def needs_from_checkpoint(given: object) -> XLNetError:
    """Returns the error for a constructor that was given a path."""
    return XLNetError(f"To load a model from {given!r:.80}, call `from_checkpoint`.")
