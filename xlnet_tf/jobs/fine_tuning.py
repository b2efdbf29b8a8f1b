"""Training, evaluation and prediction, written once for every task."""

import collections
import functools
import logging
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import keras

from xlnet_tf import files
from xlnet_tf.checkpoints import folder
from xlnet_tf.checkpoints.bundle import GLOBAL_STEP, Checkpoint
from xlnet_tf.checkpoints.locate import locate, whole_checkpoints
from xlnet_tf.checkpoints.weights import named_weights, restore
from xlnet_tf.config.catalog import MULTITASK
from xlnet_tf.config.task import temperature_key
from xlnet_tf.data.batches import ShuffledBatches, padding_for
from xlnet_tf.data.row_tables import RowTable
from xlnet_tf.errors import XLNetError
from xlnet_tf.inference.runner import KerasPredictor
from xlnet_tf.jobs import outputs
from xlnet_tf.jobs.result_files import ResultFiles
from xlnet_tf.jobs.specs.spec import Settings, TaskSpec
from xlnet_tf.jobs.task_job import Examples, TaskJob
from xlnet_tf.metrics.confidence import coverage_table
from xlnet_tf.metrics.scores import Goal, describe, label_table
from xlnet_tf.task import Prediction, Task
from xlnet_tf.tasks.features import training_rows
from xlnet_tf.tasks.multitask import Batches, of_task
from xlnet_tf.tasks.trust import fitted_temperature, never_predicted, trust_scores
from xlnet_tf.training import curves
from xlnet_tf.training.loop import Validation
from xlnet_tf.training.objective import Objective
from xlnet_tf.training.run_folder import Description, record_scores

_log = logging.getLogger(__name__)


class Part(NamedTuple):
    """A job's only task or one of its several, with its model and its share of some data."""

    name: str
    """Empty for the only one."""
    task: Task
    model: keras.Model
    examples: Examples


class FineTuning(TaskJob):
    def __init__(self, spec: TaskSpec) -> None:
        super().__init__(spec)
        self._never_predicted: dict[int, dict[str, list[str]]] = collections.defaultdict(dict)
        """By step and by task, the labels that the scored data has and no answer names."""

    def run(self) -> None:
        """Every file is read, and every output checked, first, so that mistakes show at once."""
        spec, read = self.spec, functools.cache(self._read)
        results = self._result_files() if spec.prediction.do_predict else None
        self.task, training = self._task_and_training_data()
        held_out = read("dev", True) if spec.validates else []
        to_calibrate = self._calibration_data(read("dev", True)) if spec.calibrates else []
        to_score = read(spec.evaluation.eval_split, True) if spec.scores else []
        to_predict = read(spec.split_to_predict, False) if results else []
        if spec.trains:
            self._train(training, held_out, to_score)
        if to_calibrate:
            self._calibrate(to_calibrate)
        scored = self._evaluate(to_score) if to_score else None
        if checkpoint := scored or (self.folder.best() if held_out else None):
            self._warn_of_unpredicted(checkpoint)
        if results and to_predict:
            named = spec.prediction.predict_ckpt
            self._use(locate(named) if named else scored or self._outcome(), "Predicting with")
            predictor = self._predictor(self.task, self._model, spec.prediction.predict_batch_size)
            predictions = predictor.all_answers(to_predict)
            if self.replicas.is_chief:
                self._write(results, to_predict, predictions)

    def _train(self, examples: Examples, held_out: Examples, to_score: Examples) -> None:
        task, plan = self.task, self.plan(per_device=True)
        description = Description(self.start.config, task.tokenizer.vocabulary, task.stored())
        self.folder.check_can_hold(description, self.start.initial)  # Before the cache is written.
        if self.spec.loop.best_metric and to_score and not held_out:
            self._check_best_metric(to_score)
        batches, num_rows = self._batches(task, examples, plan.size)
        loss = functools.partial(task.loss, self._model)
        objective = Objective(named_weights(self._model), loss, batches)
        dev = held_out or (to_score if self.spec.evaluation.eval_split == "dev" else [])
        validation = Validation(functools.partial(self._scores, dev), self._goal) if dev else None
        epochs = self.spec.training.num_epochs
        steps = None if epochs is None else math.ceil(epochs * num_rows / plan.size)
        self.run_training(objective, description, plan, validation, steps)

    def _check_best_metric(self, examples: Examples) -> None:
        """Refuses an unknown one before training. A few examples show most of the names."""
        if self._goal.metric not in self._scores(
            examples[: self.spec.evaluation.eval_batch_size], 0
        ):
            self._goal.score(self._scores(examples, 0))

    def _batches(self, task: Any, examples: Examples, size: int) -> tuple[Batches, int]:
        """Returns the batches to train on, and the number of rows in an epoch."""
        rows = self._features(task, examples)
        examples.clear()  # Their text may take more memory than all the rest.
        padding = padding_for(self.replicas, task.axes, task.max_length, rows)
        return ShuffledBatches(rows, padding, size, self.weight_options.seed), len(rows)

    def _features(self, task: Task, examples: Examples) -> RowTable:
        """Returns the rows to train on, by way of the cache."""
        options = self.spec.training
        cache = options.output_dir or files.join(self.model_dir, "features")
        teacher = self._origins[task].teacher if task in self._origins else None
        # Workers run a teacher together, so none of them may find its logits ready.
        reads = not (options.overwrite_data or (teacher and self.replicas.workers > 1))
        return training_rows(task, examples, cache, reads, self.replicas.is_chief, teacher)

    def _outcome(self) -> Checkpoint:
        """Returns the model to score and predict with: the newest, or with patience the best."""
        stops_early = self.spec.trains and self.spec.loop.early_stopping_patience
        return (self.folder.best() if stops_early else None) or self.trained()

    def _candidates(self) -> list[Checkpoint]:
        if self.spec.evaluation.eval_all_ckpt:
            return whole_checkpoints(self.trained().folder)
        return [self._outcome()]

    def _calibration_data(self, dev: Examples) -> Examples:
        """Returns `dev`, and refuses now what could not be calibrated after training."""
        if not any(part.task.has_probabilities for part in self._parts(dev)):
            raise XLNetError("--calibrate is for a model that predicts classes, tags or options.")
        if not self.spec.trains:
            outputs.check_folder(self.trained().folder)
        return dev

    def _calibrate(self, dev: Examples) -> None:
        """Gives a temperature to each checkpoint that this job uses, and to the best one."""
        named = self.spec.prediction.predict_ckpt
        best = self.folder.best() if self.model_dir else None
        used = [self.trained(), *self._candidates(), named and locate(named), best]
        for checkpoint in {c.prefix: c for c in used if c}.values():
            self._use(checkpoint, "Calibrating")
            stored = folder.read_task(checkpoint.folder)
            is_shared = stored is not None and stored.kind == MULTITASK
            for name, task, model, examples in self._parts(dev):
                if task.has_probabilities:
                    answers = self._answers(task, model, examples)
                    key = temperature_key(task.stored().settings) if is_shared else "temperature"
                    self._store_tuned({key: fitted_temperature(name, task, examples, answers)})
        self.replicas.from_all(0)  # The others read what the chief has stored.
        if best:  # What it says of itself is what `Run.scores` gives.
            self._use(best, "Recording the calibrated scores of")
            scores = {**self._scores(dev, best.step), GLOBAL_STEP: best.step}
            if self.replicas.is_chief:
                record_scores(best.folder, "dev", scores, self.data)

    def _store_tuned(self, settings: Settings) -> None:
        """Adds to what has been tuned for the checkpoint in use."""
        if self.replicas.is_chief:
            folder.write_tuned(self._in_use, {**folder.read_tuned(self._in_use), **settings})

    def _evaluate(self, examples: Examples) -> Checkpoint:
        """Scores the job's model, or with `eval_all_ckpt` all of them, and returns the best."""
        checkpoints, split = self._candidates(), self.spec.evaluation.eval_split
        best, best_scores = checkpoints[0], dict[str, float]()
        with self.evaluation_curves(split):
            for checkpoint in checkpoints:
                self._use(checkpoint, "Scoring")
                scores = self._scores(examples, checkpoint.step)
                curves.plot(scores, checkpoint.step)
                if len(checkpoints) > 1:
                    _log.info("step %d | %s", checkpoint.step, describe(scores))
                if self._goal.prefers(scores, best_scores):
                    best, best_scores = checkpoint, scores
            self.report(best, best_scores, split)  # Before the curves close, which can fail.
        if isinstance(self.task, Task):
            for table in filter(None, (label_table(best_scores), coverage_table(best_scores))):
                _log.info("%s", table)
        return best

    def _parts(self, examples: Examples) -> list[Part]:
        return [Part("", self.task, self._model, examples)]

    def _scores(self, examples: Examples, step: int) -> dict[str, float]:
        [part] = self._parts(examples)
        return self._assess(part, step)

    def _assess(self, part: Part, step: int) -> dict[str, float]:
        """Returns a task's scores, and shows its pictures."""
        name, task, model, examples = part
        answers = self._answers(task, model, examples)
        scores = task.score(examples, answers) | trust_scores(task, examples, answers)
        pictures = task.pictures(examples, answers)
        curves.show(of_task(name, pictures) if name else pictures, step)
        self._never_predicted[step][name] = never_predicted(task, scores, answers)
        return scores

    def _answers(self, task: Task, model: keras.Model, examples: Examples) -> Sequence[Prediction]:
        predictor = self._predictor(task, model, self.spec.evaluation.eval_batch_size)
        return predictor.all_answers(examples)

    def _warn_of_unpredicted(self, checkpoint: Checkpoint) -> None:
        for name, labels in self._never_predicted[checkpoint.step].items():
            if labels:
                _log.warning(
                    "Labels that the scored data%s has, and the model never predicts (%d): %.300s. "
                    "More training may help, or for rare ones --class_weights=balanced.",
                    name and f" of {name}",
                    len(labels),
                    ", ".join(labels),
                )

    def _result_files(self) -> ResultFiles:
        options = self.spec.prediction
        if not (self.spec.trains or self.has_folder or options.predict_ckpt):
            self.given.require("predict_dir", reason="when --model_dir is not a folder")
        return ResultFiles(self.spec, options.predict_dir or self.model_dir)

    def _write(
        self, results: ResultFiles, examples: Examples, predictions: Sequence[Prediction]
    ) -> None:
        self.prediction_files = results.write(self.task, examples, predictions)

    def _use(self, checkpoint: Checkpoint, purpose: str) -> None:
        """Takes a checkpoint's weights, and the settings that were tuned for them."""
        restore(named_weights(self._model), locate(checkpoint.prefix))  # With any base.
        _log.info("%s %s.", purpose, checkpoint.prefix)
        tuned = folder.read_tuned(checkpoint)
        for task, origin in self._origins.items():
            task.settings = origin.spec.given.get(type(task.settings), {**origin.untuned, **tuned})
        self._in_use = checkpoint

    @functools.cached_property
    def _predictor(self) -> Any:
        """Keeps each `KerasPredictor`, since a new one traces the model again."""
        return functools.cache(
            lambda task, model, size: KerasPredictor(task, model, self.replicas, size)
        )

    @functools.cached_property
    def _model(self) -> keras.Model:
        return self.build(self.start.config, self.task.build_model, **self.task.backbone_options())

    @property
    def _goal(self) -> Goal:
        metric = self.spec.loop.best_metric or self.task.main_metric
        return Goal(metric, self.task.lower_is_better(metric))
