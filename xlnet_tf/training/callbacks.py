"""Keras's callbacks, told of the run's epochs, batches and scores as `fit` would tell them."""

from __future__ import annotations

import contextlib
import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NoReturn

import keras

from xlnet_tf.errors import XLNetError, flag, unknown
from xlnet_tf.metrics.scores import Goal, Scores
from xlnet_tf.training.optimizer import learning_rate
from xlnet_tf.training.options import OptimizerOptions
from xlnet_tf.training.schedule import Interval, Schedule

if TYPE_CHECKING:
    from xlnet_tf.training.trainer import Trainer

_RATE_IS_SCHEDULED = "the rate follows learning_rate, warmup_steps and decay_method"
_RUN_IS_SAVED = "the run saves itself, and the same call resumes it"
_REFUSED = {
    "LearningRateScheduler": _RATE_IS_SCHEDULED,
    "ReduceLROnPlateau": _RATE_IS_SCHEDULED,
    "BackupAndRestore": _RUN_IS_SAVED,
    "OrbaxCheckpoint": _RUN_IS_SAVED,
    "SwapEMAWeights": "the optimizer keeps no moving average of the weights",
}
_BATCH_HOOKS = ("on_batch_begin", "on_batch_end", "on_train_batch_begin", "on_train_batch_end")
_OF_TRAINING = ("loss", "learning_rate")


def checked_callbacks(given: object) -> list[keras.callbacks.Callback]:
    """Returns a caller's `callbacks` as a list, and refuses any that could not do its work."""
    callbacks = list(given) if isinstance(given, list | tuple) else [given]
    for callback in callbacks:
        if not isinstance(callback, keras.callbacks.Callback):
            raise XLNetError(f"callbacks takes a list of Keras callbacks, not {callback!r:.80}.")
        for name, reason in _REFUSED.items():
            if isinstance(callback, getattr(keras.callbacks, name, ())):
                raise XLNetError(f"The callback {type(callback).__name__} cannot work: {reason}.")
    return callbacks


def metric_to_restore(callbacks: Sequence[keras.callbacks.Callback]) -> dict[str, object]:
    """Returns the options by which the folder keeps the weights that a callback would restore."""
    for callback in callbacks:
        if getattr(callback, "restore_best_weights", False):
            if callback.monitor in _OF_TRAINING:
                raise XLNetError(
                    f"{type(callback).__name__} cannot restore the best weights by "
                    f"{callback.monitor}. Monitor a score of the dev set, such as val_loss."
                )
            direction = {"min": False, "max": True}.get(callback.mode)
            return {"best_metric": _our_name(callback.monitor), "greater_is_better": direction}
    return {}


class Callbacks:
    """Runs a caller's callbacks on the chief. All workers call its methods together.

    Args:
        callbacks: Those of `checked_callbacks`.
        models: One for each task, on one backbone. They see the first as `self.model`.
        scores: Scores the weights at a step, if the job has a dev set.
        goal_of: Says which way a metric improves.
    """

    def __init__(
        self,
        callbacks: Sequence[keras.callbacks.Callback],
        models: Sequence[keras.Model],
        scores: Callable[[int], Scores] | None,
        goal_of: Callable[[str], Goal],
    ) -> None:
        self._callbacks, self._model, self._scores = callbacks, models[0], scores
        if models[1:] and any(isinstance(c, keras.callbacks.ModelCheckpoint) for c in callbacks):
            raise XLNetError(
                f"The callback ModelCheckpoint would save one of the tasks only: {_RUN_IS_SAVED}."
            )
        self._monitors = [c for c in callbacks if isinstance(getattr(c, "monitor", None), str)]
        for callback in self._monitors:
            if callback.monitor not in _OF_TRAINING and not scores:
                raise XLNetError(
                    f"{type(callback).__name__} monitors {callback.monitor}, and there is no dev "
                    f"set. Give {flag('dev_file')}, or let it monitor loss."
                )
            # Keras tells the direction by a compiled model's metrics, of which ours has none.
            if getattr(callback, "mode", None) == "auto" and callback.monitor != "loss":
                is_lower = goal_of(_our_name(callback.monitor)).lower_is_better
                callback.mode = "min" if is_lower else "max"
        self._stoppers = [c for c in callbacks if isinstance(c, keras.callbacks.EarlyStopping)]

    @property
    def stopping_rule(self) -> str:
        """Describes when `EarlyStopping` would stop; "" without one."""
        rules = (
            (c.monitor, c.mode, c.patience, abs(c.min_delta), c.baseline, c.start_from_epoch)
            for c in self._stoppers
        )
        return "; ".join(" ".join(map(str, rule)) for rule in rules)

    def has_stopped_early(self) -> bool:
        """Only the chief knows. Any other stop, such as for a time limit, is a pause."""
        return any(callback.stopped_epoch for callback in self._stoppers)

    def interval(self, schedule: Schedule) -> Interval:
        """Returns the most steps that may pass before they are told."""
        hooks = (getattr(c, name) for c in self._callbacks for name in _BATCH_HOOKS)
        does_nothing = (getattr(hook, "_is_default", False) for hook in hooks)  # Keras's mark.
        return schedule.epoch if all(does_nothing) else 1

    @contextlib.contextmanager
    def watching(self, trainer: Trainer, schedule: Schedule) -> Iterator[None]:
        """The block is the training."""
        self._trainer, self._schedule, self._model.stop_training = trainer, schedule, False
        self._epoch: int | None = None
        self._losses: list[float] = []
        self._logs: dict[str, float] = {}
        self._model.optimizer, self._model.train_function = _OptimizerView(trainer), None
        epochs, steps = (schedule.last_step - 1) // schedule.epoch + 1, math.ceil(schedule.epoch)
        own = list(self._callbacks) if trainer.replicas.is_chief else []
        self._list = keras.callbacks.CallbackList(
            own, model=self._model, verbose=0, epochs=epochs, steps=steps
        )
        self._list.on_train_begin()
        yield
        self._list.on_train_end(self._logs)

    def before_steps(self) -> None:
        if self._epoch is None:
            self._epoch, self._losses = self._trainer.step // self._schedule.epoch, []
            self._list.on_epoch_begin(self._epoch)
        self._batch = self._trainer.step - math.ceil(self._epoch * self._schedule.epoch)
        self._list.on_train_batch_begin(self._batch)

    def after_steps(self, losses: Sequence[float]) -> bool:
        """Returns whether a callback wants the run to stop."""
        self._losses += losses
        self._list.on_train_batch_end(self._batch + len(losses) - 1, self._training_logs())
        return self._wants_to_stop()

    def after_scoring(self, scores: Scores | None, is_last: bool) -> bool:
        """Ends the epoch, if it is over, and returns whether a callback wants the run to stop.

        `scores` are those that the loop has taken at this step, if any.
        """
        step = self._trainer.step
        if not (is_last or self._schedule.is_due(step, self._schedule.epoch)):
            return False
        self._logs = self._training_logs()
        if self._scores:
            self._list.on_test_begin()
            scores = scores or self._scores(step)
            self._list.on_test_end({n.replace("eval_", "", 1): v for n, v in scores.items()})
            self._logs.update(scores)
            self._logs |= {n.replace("eval_", "val_", 1): v for n, v in scores.items()}
        for callback in self._monitors:  # Keras would only warn, and never stop or save.
            if callback.monitor not in self._logs:
                raise unknown("monitor", callback.monitor, self._logs)
        self._list.on_epoch_end(self._epoch, self._logs)
        self._epoch = None
        return self._wants_to_stop()

    def _training_logs(self) -> dict[str, float]:
        """As in Keras, the loss is the mean of the epoch so far."""
        rate = self._model.optimizer.learning_rate
        return {"loss": statistics.fmean(self._losses), "learning_rate": float(rate)}

    def _wants_to_stop(self) -> bool:
        return any(self._trainer.replicas.from_all(bool(self._model.stop_training)))


class _OptimizerView:
    """What callbacks read of `model.optimizer`. The trainer has its own Adam."""

    name = "adam"

    def __init__(self, trainer: Trainer) -> None:
        self._trainer = trainer

    @property
    def iterations(self) -> keras.KerasTensor:
        return keras.ops.convert_to_tensor(self._trainer.step, "int64")

    @property
    def learning_rate(self) -> keras.KerasTensor:
        """That of the last step."""
        step = max(self._trainer.step - 1, 0)
        return keras.ops.convert_to_tensor(learning_rate(self._trainer.optimizer.options, step))

    @learning_rate.setter
    def learning_rate(self, rate: float) -> NoReturn:
        raise XLNetError(f"A callback cannot set the optimizer's rate: {_RATE_IS_SCHEDULED}.")

    def get_config(self) -> dict[str, object]:
        options = self._trainer.optimizer.options
        return {"name": self.name} | {n: getattr(options, n) for n in OptimizerOptions.rules()}


def _our_name(monitor: str) -> str:
    """Keras's `val_loss` is our `eval_loss`."""
    task, slash, name = monitor.rpartition("/") if "/val_" in monitor else ("", "", monitor)
    return f"{task}{slash}e{name}" if name.startswith("val_") else monitor
