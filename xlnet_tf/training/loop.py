"""The plain loop around the compiled step: resuming, logging, saving, evaluating and stopping."""

from __future__ import annotations

import contextlib
import dataclasses
import logging
import statistics
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from xlnet_tf.checkpoints.about import read_about
from xlnet_tf.checkpoints.bundle import GLOBAL_STEP, Checkpoint
from xlnet_tf.checkpoints.weights import restore
from xlnet_tf.data.rows import Batch
from xlnet_tf.errors import Stopped, XLNetError, flag
from xlnet_tf.metrics.scores import Goal, Scores, describe
from xlnet_tf.options import Values
from xlnet_tf.progress import progress_bar
from xlnet_tf.training import curves, lock
from xlnet_tf.training.feed import Feed
from xlnet_tf.training.optimizer import learning_rate
from xlnet_tf.training.options import LoopOptions
from xlnet_tf.training.run_folder import Description, RunFolder, record_scores
from xlnet_tf.training.schedule import Interval, Schedule
from xlnet_tf.training.signals import StopRequest

if TYPE_CHECKING:
    from xlnet_tf.training.callbacks import Callbacks
    from xlnet_tf.training.trainer import StepResult, Trainer

_log = logging.getLogger(__name__)

History = list[dict[str, float]]
"""What a run logged or scored: a dict for each such step."""

_POINTS_A_CURVE = 1000


class Validation(NamedTuple):
    """Held-out scores during training."""

    scores: Callable[[int], Scores]
    """Scores the weights as they are at the given step. All workers call it together."""
    goal: Goal
    split: str = "dev"


@dataclasses.dataclass
class TrainingLoop:
    """Takes a trainer to its last step: from `resumed`, or as a new run from `initial`."""

    trainer: Trainer
    folder: RunFolder
    description: Description
    schedule: Schedule
    resumed: Checkpoint | None = None
    initial: Checkpoint | None = None
    validation: Validation | None = None
    callbacks: Callbacks | None = None

    def run(self, stored_options: Values) -> History:
        """Trains, and returns what it logged.

        `stored_options` go into the folder, for a later run to resume with.
        """
        replicas = self.trainer.replicas
        self._history: dict[int, dict[str, float]] = {}
        self._best_scores: Scores | None = None
        with contextlib.ExitStack() as stack:
            if replicas.is_chief:
                stack.enter_context(lock.holding(self.folder.path))
            # These read the folder before `_start`, in which the workers wait for each other.
            best = self.folder.best() if self.resumed else None
            self._best_step, was_scored = best.step if best else None, self._was_scored()
            self._start(best)
            has_steps = not self._is_finished()
            scores_now = self._owes_scores() and not (best and was_scored)
            if best and self.validation and (has_steps or scores_now):
                self._score_again(best, self.validation)
            if replicas.is_chief:
                self._prepare_folder(stored_options, has_steps)
                stack.enter_context(curves.summaries(self.folder.path))
                if has_steps:
                    curves.tabulate(self.description.about)
            self._stop = stack.enter_context(StopRequest())
            self._saved_step, self._saved_at = self.trainer.step, time.monotonic()
            if scores_now:
                self._validate()
            if has_steps and self._train():
                _log.info("A callback has stopped the run, at step %d.", self.trainer.step)
            else:
                self._log_end(has_steps)
            # This also keeps every worker from reading the folder before the chief has finished it.
            if any(replicas.from_all(self._stop.signal_number)):
                raise self._stop.error()
        return list(self._history.values())

    def _owes_scores(self) -> bool:
        """A run may have been stopped between saving a step and scoring it.

        Scores at step 0 show a misspelt `best_metric` early.
        """
        if self.trainer.step == 0:
            return bool(self.options.eval_steps or self.options.best_metric)
        return self._is_due(self.schedule.evaluation)

    def _was_scored(self) -> bool:
        """Whether the step to resume from has competed with the best model."""
        if not (self.resumed and self.validation):
            return False
        scores = read_about(self.folder.path).scores.get(self.validation.split, {})
        return scores.get(GLOBAL_STEP) == self.resumed.step

    def _start(self, best: Checkpoint | None) -> None:
        trainer = self.trainer
        if best and self.validation:
            self.folder.check_best(self.validation.goal)
        if self.resumed:
            trainer.restore(self.resumed)
            _log.info("Resuming from %s.", self.resumed.prefix)
        elif self.initial:
            new = restore(trainer.objective.weights, self.initial, allow_new_head=True)
            _log.info("Starting from %s.", self.initial.prefix)
            if new:
                _log.info("New weights, which it does not have: %s.", ", ".join(new))
        if len(set(trainer.replicas.from_all(trainer.step))) > 1:
            raise XLNetError(
                f"The workers found different checkpoints: {flag('model_dir')} must be shared."
            )
        if self._is_finished():
            return
        _log.info("Training from step %d to %d: %s.", trainer.step, self._last_step, trainer.plan)
        if (warmup_steps := trainer.optimizer.options.warmup_steps) > self._last_step:
            _log.warning(
                "The run ends before its %s, so it never reaches its %s.",
                flag("warmup_steps", warmup_steps),
                flag("learning_rate"),
            )

    def _prepare_folder(self, stored_options: Values, has_steps: bool) -> None:
        self.folder.remove_features()
        if self.options.overwrite:
            self.folder.clear(self.description.results)
        elif repr(self.folder.newest()) != repr(self.resumed):
            raise XLNetError(f"Another process has just trained in {self.folder.path}. Run again.")
        if has_steps:
            if not (self.resumed and self.validation):  # The steps to come could not compete.
                self.folder.set_best_aside()
            self.folder.begin(self.description, stored_options, self.initial)
        elif self.folder.stored_options():
            self.folder.write_task(self.description.task)  # Such as a threshold may have changed.

    def _score_again(self, best: Checkpoint, validation: Validation) -> None:
        """The data or the settings may have changed, and with them the score to beat."""
        weights = self.trainer.objective.weights
        current = {name: weight.numpy() for name, weight in weights.items()}
        restore(weights, best)
        self._best_scores = scores = {**validation.scores(best.step), GLOBAL_STEP: best.step}
        for name, weight in weights.items():
            weight.assign(current[name])
        _log.info("The best model so far now scores: %s", describe(scores))
        if self.trainer.replicas.is_chief:
            record_scores(best.folder, validation.split, scores, self.description.about.data)

    def _log_end(self, had_steps: bool) -> None:
        step = self.trainer.step
        if step == self.schedule.stopped_at:
            _log.info(
                "EarlyStopping ended this run, at step %d. To go on, raise its patience.", step
            )
        elif step < self._last_step:
            _log.info(
                "Stopping early, at step %d: no evaluation has been better than that of step %d. "
                "To go on, raise %s.",
                step,
                self._best_step,
                flag("early_stopping_patience"),
            )
        elif not had_steps:
            _log.info(
                "This run is finished, at step %d. To go on, raise %s.", step, flag("train_steps")
            )

    def _train(self) -> bool:
        """Returns whether a callback has stopped the run."""
        trainer, options, callbacks = self.trainer, self.options, self.callbacks
        losses, logged_at = [], time.monotonic()
        between_points = min(options.iterations, self._last_step // _POINTS_A_CURVE + 1)
        bar = progress_bar("Training", total=self._last_step, initial=trainer.step)
        watched = (
            callbacks.watching(trainer, self.schedule) if callbacks else contextlib.nullcontext()
        )
        with bar, contextlib.closing(Feed(trainer)) as feed, watched:
            while not self._is_finished():
                if callbacks:
                    callbacks.before_steps()
                first_step, started_at = trainer.step + 1, time.monotonic()
                results = self._steps(feed.take(self._steps_until_due()))
                feed.pace(len(results), time.monotonic() - started_at)
                losses += [result.loss for result in results]
                bar.set_postfix(loss=losses[-1], refresh=False)
                bar.update(len(results))
                if self._is_due(options.iterations):
                    seconds = (time.monotonic() - logged_at) / len(losses)
                    means = {"loss": statistics.fmean(losses), "seconds_a_step": seconds}
                    self._report(self._point(results[-1], trainer.step) | means)
                    losses, logged_at = [], time.monotonic()
                for step, result in enumerate(results, first_step):
                    if step % between_points == 0 or step == self._last_step:
                        curves.plot(self._point(result, step), step)
                is_last = bool(callbacks and callbacks.after_steps([r.loss for r in results]))
                scores = self._save_and_validate(is_last, *(results[-1].votes > 0))
                if callbacks and callbacks.after_scoring(scores, is_last or self._is_finished()):
                    self._save(interim=False)
                    if scores is None:
                        self._validate()  # The last model competes for the best, as always.
                    if callbacks.has_stopped_early():
                        self.folder.note_early_stop(trainer.step, callbacks.stopping_rule)
                    return True
        return False

    def _steps(self, batches: Sequence[Batch]) -> list[StepResult]:
        def votes() -> tuple[bool, bool]:
            overdue = time.monotonic() - self._saved_at >= self.options.save_secs
            return bool(self._stop.signal_number), overdue

        def give_up_if_asked() -> None:
            # A step of many parts can take minutes. Several workers can agree only at its end.
            if self._stop.signal_number and self._alone:
                raise self._stop.error()

        try:
            *earlier, last = self.trainer.train_steps(batches, votes, give_up_if_asked)
        except Stopped:
            self._save(interim=True)
            raise
        return [*earlier, last._replace(votes=last.votes + votes()) if self._alone else last]

    def _save_and_validate(self, is_last: bool, stop: bool, overdue: bool) -> Scores | None:
        validate = self.validation and (is_last or self._is_due(self.schedule.evaluation))
        scheduled = self._is_due(self.options.save_steps) or self.trainer.step == self._last_step
        if scheduled or validate or stop or overdue:
            self._save(interim=not scheduled)
        if stop:
            self.trainer.replicas.from_all(0)  # The others wait until the chief has saved.
            raise self._stop.error()
        return self._validate() if validate else None

    def _save(self, interim: bool) -> None:
        if self.trainer.step != self._saved_step:
            state = self.trainer.state()
            if self.trainer.replicas.is_chief:
                self.folder.save(state, interim, self.options.max_save)
        self._saved_step, self._saved_at = self.trainer.step, time.monotonic()

    def _validate(self) -> Scores | None:
        if self.validation is None:
            return None
        step, (score, goal, split) = self.trainer.step, self.validation
        # Several workers can agree to stop only in a step.
        with self._stop.all_saved() if self._alone else contextlib.nullcontext():
            scores = score(step)
        self._report(scores)
        curves.plot(scores, step)
        goal.score(scores)
        state, is_best = self.trainer.state(), step > 0 and goal.prefers(scores, self._best_scores)
        # The workers' scores could differ by rounding, and all must stop at the same step.
        if self.trainer.replicas.from_all(is_best)[0]:
            self._best_scores, self._best_step = scores, step
        if step and self.trainer.replicas.is_chief:
            about, at_step = self.description.about, {**scores, GLOBAL_STEP: step}
            if is_best:
                self.folder.keep_best(state, goal, split, about.scored(split, at_step, {}))
            record_scores(self.folder.path, split, at_step, about.data)
        return scores

    def _is_finished(self) -> bool:
        return self.schedule.is_finished(self.trainer.step, self._best_step)

    def _report(self, values: Scores) -> None:
        step = self.trainer.step
        _log.info("step %d | %s", step, describe(values))
        self._history.setdefault(step, {"step": step}).update(values)

    def _steps_until_due(self) -> int:
        """Returns how many steps can run before the host has something to do."""
        options, schedule = self.options, self.schedule
        intervals = [options.iterations, options.save_steps, schedule.evaluation]
        intervals += [self.callbacks.interval(schedule)] if self.callbacks else []
        return schedule.steps_until(self.trainer.step, *intervals)

    def _point(self, result: StepResult, step: int) -> dict[str, float]:
        rate = learning_rate(self.trainer.optimizer.options, step - 1)
        return {"loss": result.loss, "learning_rate": rate, "gradient_norm": result.gradient_norm}

    def _is_due(self, interval: Interval) -> bool:
        return self.schedule.is_due(self.trainer.step, interval)

    @property
    def options(self) -> LoopOptions:
        return self.schedule.options

    @property
    def _alone(self) -> bool:
        return self.trainer.replicas.workers == 1

    @property
    def _last_step(self) -> int:
        return self.trainer.optimizer.options.train_steps
