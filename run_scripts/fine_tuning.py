"""Training, evaluation and prediction, written once for every task."""

import contextlib
import functools
import logging
import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import keras

from run_scripts.job import Job
from xlnet_tf import files
from xlnet_tf.checkpoints import folder
from xlnet_tf.checkpoints.bundle import GLOBAL_STEP, Checkpoint
from xlnet_tf.checkpoints.locate import locate
from xlnet_tf.checkpoints.weights import named_weights, restore
from xlnet_tf.cli.flags import Flags
from xlnet_tf.config.jobs import EvaluationOptions, FineTuningOptions, PredictionOptions
from xlnet_tf.config.task import TextSettings
from xlnet_tf.config.training import LoopOptions
from xlnet_tf.data.batches import ShuffledBatches, padding_for
from xlnet_tf.data.rows import RowTable
from xlnet_tf.errors import XLNetError
from xlnet_tf.inference.loading import build_model, open_tokenizer
from xlnet_tf.inference.predictor import Predictor
from xlnet_tf.metrics.comparison import describe, is_better, score_of
from xlnet_tf.tasks.features import training_rows
from xlnet_tf.tasks.multitask import Batches, chosen
from xlnet_tf.tasks.task import Prediction, Task
from xlnet_tf.text.tokenizer import XLNetTokenizer
from xlnet_tf.training import curves
from xlnet_tf.training.loop import Validation
from xlnet_tf.training.objective import Objective
from xlnet_tf.training.run_folder import Description

_log = logging.getLogger(__name__)

TaskT = TypeVar("TaskT", bound=Task)


class FineTuning(Job):
    """A command reads its data, calls `make_task`, and then `train`, `evaluate` and `predict`."""

    task: Task

    def __init__(self, flags: Flags) -> None:
        super().__init__(flags)
        self.training = flags.get(FineTuningOptions)
        self.evaluation = flags.get(EvaluationOptions)
        self.prediction = flags.get(PredictionOptions)
        self.predict_dir = self.prediction.predict_dir or self.paths.model_dir
        self._to_predict_with = self.prediction.predict_ckpt
        trained = self.newest() if self.training.do_train else self._trained()
        self.start = trained or self.initial
        """The checkpoint that this job begins with; None to train from new weights."""
        self.stored: dict[str, Any] = {}
        """The settings that come with it: all of a trained model's, or an initial one's casing."""
        self._stored_kind: str | None = None
        if self.start is None:
            flags.require(
                "model_config_path", "spiece_model_file", reason="without --init_checkpoint"
            )
            self.config = folder.read_config(self.paths.model_config_path or "")
            self._vocabulary_path: files.Path = self.paths.spiece_model_file
        else:
            source = self.source(self.start)
            self.config, self._vocabulary_path = source.config, source.vocabulary_path
            if source.task and trained:
                stored = self._own_part(source.task)
                self._stored_kind, self.stored = stored.kind, dict(stored.settings)
            elif source.task:
                inherited = source.task.settings
                self.stored = {k: v for k, v in inherited.items() if k in TextSettings.rules()}
        self._untuned = self.stored
        self._model: keras.Model | None = None
        self._predictors: dict[int, Predictor] = {}

    def make_task(self, task_type: type[TaskT], **from_data: Any) -> TaskT:
        """Returns the task. `from_data` are settings that a stored model must agree with."""
        self.check_stored(task_type.kind, self.stored, from_data)
        self._untuned = {**self.stored, **from_data}
        settings = self.flags.get(task_type.settings_type, self._untuned)
        self.task = task = task_type(settings, self.open_tokenizer(settings))
        return task

    def check_stored(
        self, kind: str, stored: Mapping[str, Any], from_data: Mapping[str, Any]
    ) -> None:
        """Refuses a trained model of another kind, or whose `stored` settings the data denies."""
        other = f"{self.start.folder if self.start else ''} holds a model of another task"
        if self._stored_kind not in (None, kind):
            raise XLNetError(f"{other}, {self._stored_kind}.")
        for name, value in from_data.items():
            if stored.get(name) is not None and _as_json(stored[name]) != _as_json(value):
                raise XLNetError(
                    f"{other}: its {name} is {stored[name]!r:.200}, not {_as_json(value)!r:.200}."
                )

    def open_tokenizer(self, settings: TextSettings) -> XLNetTokenizer:
        return open_tokenizer(self._vocabulary_path, settings, self.config)

    @property
    def model(self) -> keras.Model:
        if self._model is None:
            options = self.backbone_options()
            self._model = build_model(self.task, self.config, self.replicas, **options)
        return self._model

    def features(self, examples: Sequence[Any], task: Task | None = None) -> RowTable:
        """Returns the rows to train on, by way of the cache."""
        cache = self.training.output_dir or files.join(self.paths.model_dir, "features")
        read, write = not self.training.overwrite_data, self.replicas.is_chief
        return training_rows(task or self.task, examples, cache, read, write)

    def train(self, examples: Sequence[Any], held_out: Sequence[Any] = ()) -> None:
        """Trains on `examples`. With `--eval_steps`, it scores `held_out` along the way."""
        task, plan = self.task, self.plan(per_device=True)
        description = Description(self.config, task.tokenizer.vocabulary, task.stored())
        self.folder.check_can_hold(description, self.initial)  # Before the cache is written.
        if self.flags.get(LoopOptions).eval_steps and not held_out:
            raise XLNetError("--eval_steps needs labelled data to evaluate on.")
        batches, num_rows = self._batches(examples, plan.size)
        objective = Objective(
            named_weights(self.model), functools.partial(task.loss, self.model), batches
        )
        validation = Validation(lambda step: self._scores(held_out, step), self._best_metric)
        steps = None
        if self.training.num_epochs is not None:
            steps = max(1, math.ceil(self.training.num_epochs * num_rows / plan.size))
        self.run_training(objective, description, plan, validation, steps)

    def evaluate(self, examples: Sequence[Any]) -> dict[str, float]:
        """Scores the newest checkpoint, or with `--eval_all_ckpt` the best, and reports that."""
        checkpoints = [self._newest_trained()]
        if self.evaluation.eval_all_ckpt:
            checkpoints = folder.list_checkpoints(checkpoints[0].folder)
        metric = self._best_metric
        best: dict[str, float] = {}
        with self._evaluation_curves():
            for checkpoint in checkpoints:
                self._use(checkpoint)
                scores = self._scores(examples, checkpoint.step)
                curves.plot(scores, checkpoint.step)
                scores[GLOBAL_STEP] = checkpoint.step
                if len(checkpoints) > 1:
                    _log.info("%s: %s", checkpoint.prefix, describe(scores))
                if not best or is_better(metric, score_of(scores, metric), best[metric]):
                    best = scores
        self.report(best, self.evaluation.eval_split)
        return best

    def checkpoint_to_predict_with(self) -> Checkpoint:
        return locate(self._to_predict_with) if self._to_predict_with else self._newest_trained()

    def predict(self, examples: Sequence[Any]) -> list[Prediction]:
        """Returns the predictions. Every worker gets them, and only the chief should write them."""
        self._use(self.checkpoint_to_predict_with())
        return list(self._predictor(self.prediction.predict_batch_size).answers(examples))

    def _own_part(self, stored: folder.StoredTask) -> folder.StoredTask:
        """A model of several tasks can be scored and run as one of them, but not resumed."""
        is_whole = self.training.do_train
        return stored if is_whole else chosen(stored, self.flags.typed.get("task_name"))

    def _batches(self, examples: Sequence[Any], size: int) -> tuple[Batches, int]:
        """Returns the batches to train on, and the number of rows in an epoch."""
        return self._batches_of(self.task, examples, size)

    def _batches_of(self, task: Task, examples: Sequence[Any], size: int) -> tuple[Batches, int]:
        rows = self.features(examples, task)
        padding = padding_for(self.replicas, task.axes, task.max_length, rows)
        return ShuffledBatches(rows, padding, size, self.weight_options.seed), len(rows)

    def _use(self, checkpoint: Checkpoint) -> None:
        """Takes a checkpoint's weights, and the settings that were tuned for them."""
        restore(named_weights(self.model), checkpoint)
        tuned = {**self._untuned, **folder.read_tuned(checkpoint)}
        self.task.settings = self.flags.get(type(self.task.settings), tuned)

    def _scores(self, examples: Sequence[Any], step: int) -> dict[str, float]:
        predictions = list(self._predictor(self.evaluation.eval_batch_size).answers(examples))
        curves.show(self.task.pictures(examples, predictions), step)
        return self.task.score(examples, predictions)

    def _predictor(self, batch_size: int) -> Predictor:
        if batch_size not in self._predictors:
            self._predictors[batch_size] = Predictor(
                self.task, self.model, self.replicas, batch_size
            )
        return self._predictors[batch_size]

    def _trained(self) -> Checkpoint:
        """Returns the model of a job that does not train."""
        newest = self.newest()
        if self._to_predict_with and not (newest and self.evaluation.do_eval):
            return locate(self._to_predict_with)
        return newest or self.initial or locate(self.paths.model_dir)

    def _newest_trained(self) -> Checkpoint:
        return locate(self.paths.model_dir) if self.training.do_train else self._trained()

    def _evaluation_curves(self) -> contextlib.AbstractContextManager:
        """Opens TensorBoard's curves of the split, if this is a run of ours to add them to."""
        stack = contextlib.ExitStack()
        if self.replicas.is_chief and self.paths.model_dir and self.folder.stored_options():
            path = files.join(self.paths.model_dir, self.evaluation.eval_split)
            with contextlib.suppress(XLNetError):  # `report` warns of a read-only folder.
                stack.enter_context(curves.summaries(path))
        return stack

    @property
    def _best_metric(self) -> str:
        return self.flags.get(LoopOptions).best_metric or self.task.main_metric


def _as_json(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value
