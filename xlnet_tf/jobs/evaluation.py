"""Scoring a job's model, choosing among its checkpoints, and tuning it on the dev set."""

from __future__ import annotations

import collections
import dataclasses
import functools
import logging
import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from xlnet_tf.checkpoints import folder
from xlnet_tf.checkpoints.about import IN_TRAIN
from xlnet_tf.checkpoints.bundle import GLOBAL_STEP, Checkpoint
from xlnet_tf.checkpoints.locate import locate
from xlnet_tf.checkpoints.weights import named_weights, restore
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.inference.predictor import Predictor
from xlnet_tf.jobs.defaults import rows_a_step
from xlnet_tf.jobs.loading import tuned_key, tuned_settings
from xlnet_tf.jobs.options import FineTuningOptions
from xlnet_tf.jobs.preparing import Examples, Labelled
from xlnet_tf.jobs.task_list import TaskList, of_task
from xlnet_tf.metrics.confidence import confidence_scores
from xlnet_tf.metrics.scores import Goal, Scores, describe
from xlnet_tf.options import plain
from xlnet_tf.task import Prediction, Record, Split, Task
from xlnet_tf.task_options import ConfidenceOptions
from xlnet_tf.training import curves

if TYPE_CHECKING:
    from xlnet_tf.devices.replicas import Replicas
    from xlnet_tf.inference.runner import BatchRunner
    from xlnet_tf.model.headed import ManyHeads

_log = logging.getLogger(__name__)

Data = Mapping[str, Labelled]
"""One split, grouped by task name."""
Metrics = Mapping[str, Callable[[list[Record], list[Prediction]], float]]
"""A caller's own scores by name. Each is given the labelled records, and their answers."""

_FEW = 128


class Evaluator:
    """Runs a job's model: with its weights as they are, or with those of a checkpoint."""

    def __init__(
        self,
        tasks: TaskList,
        model: ManyHeads,
        replicas: Replicas,
        options: FineTuningOptions,
        metrics: Metrics,
    ) -> None:
        self.tasks = dict(tasks.tasks)
        """With any settings that were tuned for the checkpoint in use."""
        self.task_list, self.model = tasks, model
        self._replicas, self._options, self._metrics = replicas, options, metrics
        self._runner = functools.cache(self._new_runner)  # Each one traces the model.
        self._predictor = functools.cache(Predictor)  # Each one reports truncation once.
        self._never_predicted = collections.defaultdict[int, dict[str, list[str]]](dict)
        """By step and by task, the labels that the scored data has and no answer names."""

    def use(self, checkpoint: Checkpoint, purpose: str) -> None:
        """Takes a checkpoint's weights, and the settings that were tuned for them."""
        restore(named_weights(self.model), locate(checkpoint.prefix))  # With any base.
        _log.info("%s %s.", purpose, checkpoint.prefix)
        for name, task in self.task_list.tasks.items():
            tuned = tuned_settings(checkpoint, task.kind, task.settings)
            open_settings = task.settings.keys() - task.options.given
            tuned = {key: value for key, value in tuned.items() if key in open_settings}
            options = dataclasses.replace(task.options, **tuned)
            self.tasks[name] = type(task)(options, task.tokenizer) if tuned else task

    def answers(
        self, name: str, examples: Examples, sized_by: str = "eval_batch_size"
    ) -> Sequence[Prediction]:
        runner = self._runner(name, rows_a_step(self._options, sized_by, self.tasks[name]))
        return self._predictor(self.tasks[name], runner).all_answers(examples)

    def scores(self, data: Data, step: int) -> dict[str, float]:
        """Returns the scores of the weights as they are. Their pictures go to TensorBoard."""
        by_task = {}
        for name, (examples, in_train) in data.items():
            task, answers = self.tasks[name], self.answers(name, examples)
            by_task[name] = all_scores(task, examples, answers, self._metrics)
            by_task[name] |= {IN_TRAIN: in_train} if in_train else {}
            curves.show(of_task(name, task.pictures(examples, answers)), step)
            self._never_predicted[step][name] = _never_predicted(task, by_task[name], answers)
            if name:
                _log.info("%s: %s", name, describe(by_task[name]))
        return self.task_list.joined(by_task)

    def check_has(self, goal: Goal, data: Data) -> None:
        """Refuses an unknown metric before training. A few examples show most of the names."""
        few = {name: Labelled(own.examples[:_FEW]) for name, own in data.items()}
        if self._metrics or goal.metric not in self.scores(few, 0):
            goal.score(self.scores(data, 0))

    def best_of(
        self, checkpoints: Sequence[Checkpoint], data: Data, goal: Goal
    ) -> tuple[Checkpoint, Scores]:
        """Scores each checkpoint, and returns the first of the best with its scores."""
        best, best_scores = checkpoints[0], dict[str, float]()
        for checkpoint in checkpoints:
            self.use(checkpoint, "Scoring")
            scores = self.scores(data, checkpoint.step)
            curves.plot(scores, checkpoint.step)
            if len(checkpoints) > 1:
                _log.info("step %d | %s", checkpoint.step, describe(scores))
            if goal.prefers(scores, best_scores):
                best, best_scores = checkpoint, {**scores, GLOBAL_STEP: checkpoint.step}
        return best, best_scores

    def tune(self, checkpoint: Checkpoint, dev: Data) -> None:
        """Stores with a checkpoint the settings that suit it best, such as a temperature."""
        self.use(checkpoint, "Tuning")
        stored = folder.read_task(checkpoint.folder)
        has_several_heads = stored is not None and stored.kind == folder.MULTITASK
        tuned = dict(folder.read_tuned(checkpoint))
        for name, (examples, _) in dev.items():
            if (task := self.tasks[name]).can_tune and task.options.tunes:
                for key, value in task.tune(examples, self.answers(name, examples)).items():
                    tuned[tuned_key(task.kind, task.settings, key, has_several_heads)] = value
        if self._replicas.is_chief:
            folder.write_tuned(checkpoint, tuned)
        _log.info("Stored with %s: %s.", checkpoint.prefix, tuned)
        self._replicas.from_all(0)  # The others will read what the chief has stored.

    def warn_of_unpredicted(self, step: int) -> None:
        for name, labels in self._never_predicted[step].items():
            if labels:
                _log.warning(
                    "Labels that the scored data%s has, and the model never predicts (%d): %.300s. "
                    "More training may help, or for rare ones %s.",
                    name and f" of {name}",
                    len(labels),
                    ", ".join(labels),
                    flag("class_weights", "balanced"),
                )

    def _new_runner(self, name: str, batch_size: int) -> BatchRunner:
        from xlnet_tf.inference.runner import BatchRunner

        task = self.task_list.tasks[name]
        step = functools.partial(task.predict, self.model.models[name])
        return BatchRunner(step, self._replicas, task.axes, task.max_length, batch_size)


def checked_metrics(metrics: object) -> Metrics:
    if metrics is None:
        return {}
    if not isinstance(metrics, Mapping) or not all(
        isinstance(name, str) and callable(metric) for name, metric in metrics.items()
    ):
        raise XLNetError(
            "metrics takes functions by name, as in {'hits': lambda records, answers: 0.0}, not "
            f"{metrics!r:.80}."
        )
    return metrics


def all_scores(
    task: Task, examples: Examples, answers: Sequence[Prediction], metrics: Metrics
) -> dict[str, float]:
    """Returns the task's scores, with those of its confidence and the caller's own."""
    scores = task.score(examples, answers) | _confidence(task, examples, answers)
    if metrics:
        records = task.records_of(Split(examples, task.settings))
        by_record = [own for answer in answers for own in task.answers_by_record(answer)]
    for name, metric in metrics.items():
        if (key := f"eval_{name}") in scores:
            raise XLNetError(f"This task has {key} already. Give your metric another name.")
        try:
            score = plain(metric(records, by_record))
        except Exception as error:
            error.add_note(
                f"In the metric {name}, which gets two lists of dicts: records, answers."
            )
            raise
        if not (isinstance(score, int | float) and math.isfinite(score)):
            raise XLNetError(f"The metric {name} must give a finite number, not {score!r:.80}.")
        scores[key] = float(score)
    return scores


def _confidence(task: Task, examples: Examples, answers: Sequence[Prediction]) -> dict[str, float]:
    """Returns the scores of confidence, if the model is calibrated or has a `min_confidence`."""
    options = task.options
    if (
        task.has_probabilities
        and isinstance(options, ConfidenceOptions)
        and options.minds_confidence
    ):
        choices = map(task.choices, examples, answers)
        return confidence_scores(choices, options.temperature, options.min_confidence)
    return {}


def _never_predicted(task: Task, scores: Scores, answers: Sequence[Prediction]) -> list[str]:
    missed = [
        label
        for label in task.classes
        if scores.get(f"eval_support/{label}") and not scores[f"eval_recall/{label}"]
    ]
    named = {label for answer in answers for label in task.labels_in(answer)} if missed else ()
    return [label for label in missed if label not in named]
