"""Training, evaluation and prediction, written once for every task."""

import functools
import logging
import math
from collections.abc import Callable, Sequence
from typing import Any

import keras

from run_scripts.fine_tuning_flags import split_to_predict
from run_scripts.job import Job
from run_scripts.starting_point import StartingPoint
from run_scripts.task_data import Reader
from xlnet_tf import files
from xlnet_tf.checkpoints import folder
from xlnet_tf.checkpoints.bundle import GLOBAL_STEP, Checkpoint
from xlnet_tf.checkpoints.locate import locate
from xlnet_tf.checkpoints.weights import named_weights, restore
from xlnet_tf.cli import outputs
from xlnet_tf.cli.flags import Flags
from xlnet_tf.config.jobs import EvaluationOptions, FineTuningOptions, PredictionOptions
from xlnet_tf.data.batches import ShuffledBatches, padding_for
from xlnet_tf.data.rows import RowTable
from xlnet_tf.errors import XLNetError
from xlnet_tf.inference.loading import build_model
from xlnet_tf.inference.predictor import Predictor
from xlnet_tf.metrics.by_label import label_table
from xlnet_tf.metrics.comparison import describe, is_better, score_of
from xlnet_tf.tasks.features import training_rows
from xlnet_tf.tasks.multitask import Batches
from xlnet_tf.tasks.task import Prediction, Task
from xlnet_tf.training import curves
from xlnet_tf.training.loop import Validation
from xlnet_tf.training.objective import Objective
from xlnet_tf.training.run_folder import Description

_log = logging.getLogger(__name__)

Examples = Sequence[Any]
Write = Callable[[Examples, Sequence[Prediction]], None]
"""Writes the predictions for some examples. Only the chief calls it."""


class FineTuning(Job):
    """A command makes one for its type of task, and calls `run` with a reader and a writer."""

    task: Any  # A Task; or a MultiTask, which has only what training and scoring need of one.

    def __init__(self, flags: Flags, task_type: Any) -> None:
        self.training = flags.get(FineTuningOptions)
        self.evaluation = flags.get(EvaluationOptions)
        self.prediction = flags.get(PredictionOptions)
        super().__init__(flags, self.training.do_train)
        self._task_type = task_type
        trained = self.newest() if self.trains else self._trained()
        self.start = StartingPoint.find(self, task_type.kind, trained)
        self._untuned = self.start.settings
        self._predictor = functools.cache(self._new_predictor)

    def make_task(self, **settled: Any) -> None:
        """`settled` are settings that follow from the data, which a trained model must share."""
        self.start.check_agrees(self.start.settings, settled)
        self._untuned = {**self.start.settings, **settled}
        settings = self.flags.get(self._task_type.settings_type, self._untuned)
        if hasattr(settings, "labels") and "labels" not in self._untuned:
            path = self._trained().prefix
            raise XLNetError(f"{path} has no head and labels for this task. Fine-tune it first.")
        self.task = self._task_type(settings, self.start.open_tokenizer(settings))

    def prediction_path(self, *names: str) -> str:
        """Returns the path of a file of predictions. Asked before `run`, it refuses a bad one."""
        place = self.prediction.predict_dir or self.paths.model_dir
        path = files.join(place, *names)
        if self.prediction.do_predict:
            if not (self.trains or self.has_folder or self.prediction.predict_ckpt):
                self.flags.require("predict_dir", reason="when --model_dir is not a folder")
            outputs.check_file(path, self.flags)
        return path

    def run(self, reader: Reader, write: Write, **settled: Any) -> None:
        """Makes the task, and then trains, scores and predicts, as the flags ask."""
        training: Examples = ()
        if self.trains:
            self.start.check_agrees(self.start.settings, settled)  # Before the data is read.
            training, from_data = reader(self.flags, "train", self.start.settings, True)
            settled = {**settled, **from_data}
        self.make_task(**settled)
        known = self.task.settings.to_dict()

        def read(split: str, labelled: bool) -> Examples:
            return reader(self.flags, split, known, labelled).examples

        self._run_splits(training, read, write)

    def features(self, examples: Examples, task: Task) -> RowTable:
        """Returns the rows to train on, by way of the cache."""
        cache = self.training.output_dir or files.join(self.paths.model_dir, "features")
        read, write = not self.training.overwrite_data, self.replicas.is_chief
        return training_rows(task, examples, cache, read, write)

    def checkpoint_to_predict_with(self) -> Checkpoint:
        path = self.prediction.predict_ckpt
        return locate(path) if path else self._trained()

    def _run_splits(
        self, training: Examples, read: Callable[[str, bool], Examples], write: Write | None = None
    ) -> None:
        """Every file is read first, so that mistakes show at once."""
        read = functools.cache(read)
        held_out = read("dev", True) if self.trains and self.loop.eval_steps else ()
        to_score = read(self.evaluation.eval_split, True) if self.evaluation.do_eval else ()
        to_predict = read(split_to_predict(self.flags), False) if self.prediction.do_predict else ()
        if self.trains:
            self._train(training, held_out, to_score)
        if to_score:
            self._evaluate(to_score)
        if to_predict and write:
            self._use(self.checkpoint_to_predict_with(), "Predicting with")
            predictor = self._predictor(self.prediction.predict_batch_size)
            predictions = list(predictor.answers(to_predict))
            if self.replicas.is_chief:
                write(to_predict, predictions)

    def _train(self, examples: Examples, held_out: Examples, to_score: Examples) -> None:
        task, plan = self.task, self.plan(per_device=True)
        description = Description(self.start.config, task.tokenizer.vocabulary, task.stored())
        self.folder.check_can_hold(description, self.initial)  # Before the cache is written.
        if self.loop.best_metric and to_score and not held_out:
            self._check_best_metric(to_score)
        batches, num_rows = self._batches(examples, plan.size)
        loss = functools.partial(task.loss, self._model)
        objective = Objective(named_weights(self._model), loss, batches)
        validation = Validation(lambda step: self._scores(held_out, step), self._best_metric)
        steps = None
        if self.training.num_epochs is not None:
            steps = math.ceil(self.training.num_epochs * num_rows / plan.size)
        self.run_training(objective, description, plan, validation, steps)

    def _check_best_metric(self, examples: Examples) -> None:
        """Refuses an unknown one before training. A few examples show most of the names."""
        if self._best_metric not in self._scores(examples[: self.evaluation.eval_batch_size], 0):
            score_of(self._scores(examples, 0), self._best_metric)

    def _evaluate(self, examples: Examples) -> None:
        """Scores the newest checkpoint, or with `--eval_all_ckpt` the best, and reports that."""
        checkpoints, split = [self._trained()], self.evaluation.eval_split
        if self.evaluation.eval_all_ckpt:
            checkpoints = folder.list_checkpoints(checkpoints[0].folder)
        metric = self._best_metric
        best: dict[str, float] = {}
        with self.evaluation_curves(split):
            for checkpoint in checkpoints:
                self._use(checkpoint, "Scoring")
                scores = self._scores(examples, checkpoint.step)
                curves.plot(scores, checkpoint.step)
                scores[GLOBAL_STEP] = checkpoint.step
                if len(checkpoints) > 1:
                    _log.info("%s", describe(scores))
                    score_of(scores, metric)  # Refuses an unknown one.
                if not best or is_better(metric, scores[metric], best[metric]):
                    best = scores
            self.report(best, split)  # Before the curves are closed, which a full disk can fail.
        if table := label_table(best):
            _log.info("%s", table)

    def _batches(self, examples: Examples, size: int) -> tuple[Batches, int]:
        """Returns the batches to train on, and the number of rows in an epoch."""
        return self._batches_of(self.task, examples, size)

    def _batches_of(self, task: Task, examples: Examples, size: int) -> tuple[Batches, int]:
        rows = self.features(examples, task)
        padding = padding_for(self.replicas, task.axes, task.max_length, rows)
        return ShuffledBatches(rows, padding, size, self.weight_options.seed), len(rows)

    def _use(self, checkpoint: Checkpoint, purpose: str) -> None:
        """Takes a checkpoint's weights, and the settings that were tuned for them."""
        restore(named_weights(self._model), checkpoint)
        _log.info("%s %s.", purpose, checkpoint.prefix)
        tuned = {**self._untuned, **folder.read_tuned(checkpoint)}
        self.task.settings = self.flags.get(type(self.task.settings), tuned)

    def _scores(self, examples: Examples, step: int) -> dict[str, float]:
        predictions = list(self._predictor(self.evaluation.eval_batch_size).answers(examples))
        curves.show(self.task.pictures(examples, predictions), step)
        return self.task.score(examples, predictions)

    def _trained(self) -> Checkpoint:
        """Returns the model to score, as it is now."""
        path = self.prediction.predict_ckpt
        if self.trains:
            return locate(self.paths.model_dir)  # Never the initial model.
        if path and not (self.evaluation.do_eval and self.newest()):
            return locate(path)
        return self.latest()

    def _new_predictor(self, batch_size: int) -> Predictor:
        return Predictor(self.task, self._model, self.replicas, batch_size)

    @functools.cached_property
    def _model(self) -> keras.Model:
        return build_model(self.task, self.start.config, self.replicas, **self.backbone_options())

    @property
    def _best_metric(self) -> str:
        return self.loop.best_metric or self.task.main_metric
