"""The values that a training job takes for what its caller leaves out.

A run that is resumed takes none: it has stored its own. A line that the 2019 code could run keeps
that code's. Any other run gets values that follow its data.
"""

from __future__ import annotations

import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from xlnet_tf.data.rows import bucket
from xlnet_tf.options import Options, Values
from xlnet_tf.task import Task
from xlnet_tf.text.options import PRETRAINED_LENGTH
from xlnet_tf.training.options import OptimizerOptions

if TYPE_CHECKING:
    from xlnet_tf.jobs.start import Start

_log = logging.getLogger(__name__)

_COLUMNS = (
    "learning_rate", "adam_epsilon", "train_batch_size", "train_steps", "max_seq_length"
)  # fmt: skip
_SCRIPTS = {
    "run_classifier":  (1e-5, 1e-8,  8,   1_000, 128),
    "run_squad":       (3e-5, 1e-6, 48,   8_000, 512),
    "run_race":        (2e-5, 1e-6,  8,  12_000, 512),
    "run_pretraining": (1e-4, 1e-8, 16, 100_000, 512),
}  # fmt: skip
_IN_ALL_SCRIPTS = {
    "warmup_steps": 0,
    "layer_decay_on": "gradients",
    "standardize_targets": False,
    "eval_each_epoch": False,
}
AS_IN_2019: Mapping[str, Values] = {
    script: dict(zip(_COLUMNS, row, strict=True)) | _IN_ALL_SCRIPTS
    for script, row in _SCRIPTS.items()
}
"""For a job that one of these scripts had, if it gives `train_steps`."""

FOR_UNKNOWN_DATA: dict[str, object] = {"max_seq_length": PRETRAINED_LENGTH}
"""For a trained model that stores no length."""

# The published runs of XLNet have rates from 2e-5 to 5e-5, batches of 32 on all small sets, no
# fewer than 800 steps, and about a tenth of them to warm up. LoRA's paper has 4e-4 to 5e-4.
_RATE, _LORA_RATE, _PRETRAINING_RATE = 3e-5, 5e-4, 1e-4
_FOR_NEW_RUNS = {"adam_epsilon": 1e-6, "layer_decay_on": "rates", "standardize_targets": True}
_BATCH_SIZES, _FEWEST_STEPS_AN_EPOCH = (32, 16, 8), 40
_FEWEST_EPOCHS, _MOST_EPOCHS, _STEPS_TO_CONVERGE = 3, 20, 800
_SHORTEST_ROW, _TOKENS_A_STEP = 128, 128 * 128
_POINTS_IN_HISTORY, _MOST_STEPS_A_POINT = 50, 1000

_EXPLAINED = (
    "max_seq_length",
    "train_batch_size",
    "global_batch_size",
    "train_steps",
    "warmup_steps",
    "learning_rate",
)


def rows_a_step(options: Options, name: str, task: Task) -> int:
    """Returns the batch size `name`, for predicting. Unless it is given, long rows are fewer."""
    size = getattr(options, name)
    fitting = max(_TOKENS_A_STEP // task.options.max_seq_length, 1)
    return size if name in options.given else min(size, fitting)


class Defaults:
    """Gives the `derived` values of `resolve`, as a job comes to know its data.

    Args:
        start: The job's.
        given: What its caller gave.
        script: The one that had this job in 2019, if any did.
    """

    def __init__(self, start: Start, given: Values, script: str) -> None:
        self._start, self._given = start, frozenset(given)
        asked = start.options.to_dict()
        begins = bool(start.is_new_run or asked.get("do_prepro"))
        self.follow_data = begins and not (script and "train_steps" in self._given)
        self.values: dict[str, object] = {}
        """Those that are known before any data is read."""
        if self.follow_data:
            rate = _PRETRAINING_RATE if script == "run_pretraining" else _RATE
            self.values = {"learning_rate": _LORA_RATE if asked.get("lora_rank") else rate}
            self.values |= _FOR_NEW_RUNS | {"eval_each_epoch": "eval_steps" not in self._given}
        elif script and not start.stored_options:
            self.values = dict(AS_IN_2019[script])
        self._chosen = {**self.values}

    def length(self, task: Task, examples: Iterable[object]) -> dict[str, object]:
        """Returns the `max_seq_length` that covers the examples. `task` has the longest allowed."""
        length = _SHORTEST_ROW
        reads_segments = task.max_length > task.options.max_seq_length
        for example in () if reads_segments else examples:
            if length < PRETRAINED_LENGTH and len(ascii(example)) > length // 2:  # Or it fits.
                rows = task.encode(example).rows
                length = max([length, *(bucket(row["token_ids"].shape[-1]) for row in rows)])
        return self._choose(max_seq_length=min(length, PRETRAINED_LENGTH))

    def batch(self, num_rows: int) -> dict[str, object]:
        """A small set gets a small batch, so that its epochs have enough steps."""
        if not self.follow_data or self._given & {"train_batch_size", "global_batch_size"}:
            return {}
        fitting = (size for size in _BATCH_SIZES if num_rows >= size * _FEWEST_STEPS_AN_EPOCH)
        size, devices = next(fitting, min(_BATCH_SIZES[-1], num_rows)), self._start.replicas.count
        return self._choose(global_batch_size=size + -size % devices)

    @property
    def splits_long_rows(self) -> bool:
        """It is left to a caller who has seen to the memory, and to a run that has begun."""
        is_sized = self._given >= {"max_seq_length", "train_batch_size"}
        saves_memory = self._given & {"gradient_accumulation_steps", "remat"}
        return self.follow_data and not (is_sized or saves_memory)

    def schedule(
        self, options: OptimizerOptions, num_rows: int, batch_size: int
    ) -> dict[str, object]:
        """Returns the length of the run and what depends on it. `options` are those so far."""
        epochs, steps = options.num_epochs, options.train_steps
        if self.follow_data and not (epochs or "train_steps" in self._given):
            needed = math.ceil(_STEPS_TO_CONVERGE * batch_size / num_rows)
            epochs = min(max(needed, _FEWEST_EPOCHS), _MOST_EPOCHS)
        steps = math.ceil(epochs * num_rows / batch_size) if epochs else steps
        iterations = min(max(steps // _POINTS_IN_HISTORY, 1), _MOST_STEPS_A_POINT)
        warmup = {"warmup_steps": steps // 10} if self.follow_data else {}
        self._epochs = f"{steps * batch_size / num_rows:.3g} epochs of {num_rows:,} rows"
        return self._choose(train_steps=steps, iterations=iterations, **warmup)

    def log(self, options: Sequence[Options]) -> None:
        """Says in one line which of these `options` were chosen here, and why."""
        chosen = dict.fromkeys(
            f"{name}={value}"
            for name in _EXPLAINED
            for own in options
            if name in self._chosen and name in own.rules() and name not in own.given
            for value in [getattr(own, name)]
        )
        if chosen and self.follow_data:
            why = f"Chosen by XLNet's published runs, for {self._epochs}"
            _log.info("%s: %s.", why, ", ".join(chosen))
        elif chosen and self.values:
            _log.info("As in the 2019 code, since it had this job: %s.", ", ".join(chosen))

    def _choose(self, **values: object) -> dict[str, object]:
        self._chosen |= values
        return values
