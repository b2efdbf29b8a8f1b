"""The plain loop around the compiled step: resuming, logging, saving, evaluating and stopping."""

import contextlib
import dataclasses
import logging
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from xlnet_tf import files
from xlnet_tf.checkpoints.bundle import GLOBAL_STEP, Checkpoint
from xlnet_tf.checkpoints.weights import restore
from xlnet_tf.config.training import LoopOptions
from xlnet_tf.data.rows import Batch
from xlnet_tf.errors import Stopped, XLNetError
from xlnet_tf.metrics.scores import Goal, describe
from xlnet_tf.progress import progress_bar
from xlnet_tf.training import curves, lock
from xlnet_tf.training.feed import Feed
from xlnet_tf.training.optimizer import learning_rate
from xlnet_tf.training.run_folder import BEST_FOLDER, Description, RunFolder, record_scores
from xlnet_tf.training.signals import StopRequest
from xlnet_tf.training.trainer import StepResult, Trainer

_log = logging.getLogger(__name__)

_POINTS_A_CURVE = 1000


class Validation(NamedTuple):
    """Held-out scores during training."""

    scores: Callable[[int], Mapping[str, float]]
    """Scores the weights as they are at the given step. All workers call it together."""
    goal: Goal
    split: str = "dev"


@dataclasses.dataclass
class TrainingLoop:
    """Takes a trainer from where its folder left off, or from `initial`, to its last step."""

    trainer: Trainer
    folder: RunFolder
    description: Description
    options: LoopOptions
    initial: Checkpoint | None = None
    validation: Validation | None = None

    def run(self, stored_options: Mapping[str, Any]) -> list[dict[str, float]]:
        """Trains, and returns what it logged: a dict for each such step.

        `stored_options` go into the folder, for a later run to resume with.
        """
        replicas = self.trainer.replicas
        self._history: dict[int, dict[str, float]] = {}
        self._best_scores: Mapping[str, float] | None = None
        self._is_out_of_patience = False
        with contextlib.ExitStack() as stack:
            if replicas.is_chief:
                stack.enter_context(lock.holding(self.folder.path))
            best = self.folder.best()  # Before `_start`, in which the workers wait for each other.
            self._start()
            if best and self.validation:
                self._score_again(best, self.validation)
            if replicas.is_chief:
                stack.enter_context(curves.summaries(self.folder.path))
                if self.trainer.step < self._last_step:
                    self.folder.begin(self.description, stored_options, self.initial)
                    curves.tabulate(self.description.about)
            self._stop = stack.enter_context(StopRequest())
            self._saved_step, self._saved_at = self.trainer.step, time.monotonic()
            if self._is_due(self.options.eval_steps):
                # At step 0 this shows a wrong metric early. Later, the run may have been stopped
                # between saving this step and scoring it.
                self._validate()
            else:
                self._check_patience()
            self._train()
            # This also keeps every worker from reading the folder before the chief has finished it.
            if any(replicas.from_all(self._stop.signal_number)):
                raise self._stop.error()
        return list(self._history.values())

    def _start(self) -> None:
        trainer = self.trainer
        if self.validation and self.options.eval_steps:
            self.folder.check_best(self.validation.goal.metric)
        if newest := self.folder.newest():
            trainer.restore(newest)
            _log.info("Resuming from %s.", newest.prefix)
        elif self.initial:
            new = restore(trainer.objective.weights, self.initial, allow_new_head=True)
            _log.info("Starting from %s.", self.initial.prefix)
            if new:
                _log.info("New weights, which it does not have: %s.", ", ".join(new))
        if len(set(trainer.replicas.from_all(trainer.step))) > 1:
            raise XLNetError("The workers found different checkpoints: --model_dir must be shared.")
        if trainer.step < self._last_step:
            _log.info(
                "Training from step %d to %d: %s.", trainer.step, self._last_step, trainer.plan
            )
            if (warmup_steps := trainer.optimizer.options.warmup_steps) > self._last_step:
                _log.warning(
                    "The run ends before its --warmup_steps=%d, so it never reaches its "
                    "--learning_rate.",
                    warmup_steps,
                )
        else:
            _log.warning(
                "This run is finished, at step %d, so nothing is trained. To go on, raise "
                "--train_steps; to start anew, give another --model_dir.",
                trainer.step,
            )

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
            if self.trainer.step < self._last_step:
                self.description.write(best.folder)  # The settings that it was scored with.
            record_scores(best.folder, validation.split, scores, self.description.about.data)

    def _train(self) -> None:
        trainer, options = self.trainer, self.options
        losses, logged_at = [], time.monotonic()
        between_points = min(options.iterations, self._last_step // _POINTS_A_CURVE + 1)
        bar = progress_bar("Training", total=self._last_step, initial=trainer.step)
        with bar, contextlib.closing(Feed(trainer)) as feed:
            while trainer.step < self._last_step and not self._is_out_of_patience:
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
                self._save_and_validate(*(results[-1].votes > 0))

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

    def _save_and_validate(self, stop: bool, overdue: bool) -> None:
        validate = self._is_due(self.options.eval_steps) and self.validation is not None
        scheduled = self._is_due(self.options.save_steps) or self.trainer.step == self._last_step
        if scheduled or validate or stop or overdue:
            self._save(interim=not scheduled)
        if stop:
            self.trainer.replicas.from_all(0)  # The others wait until the chief has saved.
            raise self._stop.error()
        if validate:
            self._validate()

    def _save(self, interim: bool) -> None:
        if self.trainer.step != self._saved_step:
            state = self.trainer.state()
            if self.trainer.replicas.is_chief:
                self.folder.save(state, interim, self.options.max_save)
        self._saved_step, self._saved_at = self.trainer.step, time.monotonic()

    def _validate(self) -> None:
        if self.validation is None:
            return
        step, (score, goal, split) = self.trainer.step, self.validation
        # Several workers can agree to stop only in a step.
        with self._stop.all_saved() if self._alone else contextlib.nullcontext():
            scores = score(step)
        self._report(scores)
        curves.plot(scores, step)
        value, state = goal.score(scores), self.trainer.state()
        if step and self.trainer.replicas.is_chief:
            about, scores = self.description.about, {**scores, GLOBAL_STEP: step}
            record_scores(self.folder.path, split, scores, about.data)
            if goal.prefers(scores, self._best_scores):
                self._best_scores, about = scores, about.scored(split, scores, {})
                described = dataclasses.replace(self.description, about=about)
                self.folder.keep_best(state, described, goal.metric, value)
        self._check_patience()

    def _check_patience(self) -> None:
        """The wait follows from the step of the best model, so a resumed run knows it too."""
        patience, interval = self.options.early_stopping_patience, self.options.eval_steps
        step, replicas = self.trainer.step, self.trainer.replicas
        if not patience or step >= self._last_step:
            return
        best_step = int(self._best_scores[GLOBAL_STEP]) if self._best_scores else step
        waited = step // interval - best_step // interval
        # Only the chief keeps the best model.
        self._is_out_of_patience = any(replicas.from_all(replicas.is_chief and waited >= patience))
        if self._is_out_of_patience and replicas.is_chief:
            _log.info(
                "Stopping early, at step %d: no evaluation has been better than that of step %d, "
                "whose model is in %s. To go on, raise --early_stopping_patience.",
                step,
                best_step,
                files.join(self.folder.path, BEST_FOLDER),
            )

    def _report(self, values: Mapping[str, float]) -> None:
        step = self.trainer.step
        _log.info("step %d | %s", step, describe(values))
        self._history.setdefault(step, {"step": step}).update(values)

    def _steps_until_due(self) -> int:
        """Returns how many steps can run before the host has something to do."""
        options, step = self.options, self.trainer.step
        intervals = options.iterations, options.save_steps, options.eval_steps, self._last_step
        return min(interval - step % interval for interval in intervals if interval)

    def _point(self, result: StepResult, step: int) -> dict[str, float]:
        rate = learning_rate(self.trainer.optimizer.options, step - 1)
        return {"loss": result.loss, "learning_rate": rate, "gradient_norm": result.gradient_norm}

    def _is_due(self, interval: int | None) -> bool:
        """Whether something done every `interval` steps, and at the end, is due now."""
        step = self.trainer.step
        return bool(interval and (step % interval == 0 or step == self._last_step))

    @property
    def _alone(self) -> bool:
        return self.trainer.replicas.workers == 1

    @property
    def _last_step(self) -> int:
        return self.trainer.optimizer.options.train_steps
