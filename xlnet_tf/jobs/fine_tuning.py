"""Training, evaluation and prediction, written once for every task."""

import functools
import logging
import math
from collections.abc import Collection, Sequence
from typing import Any

import keras

from xlnet_tf import files
from xlnet_tf.checkpoints import folder
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.locate import locate
from xlnet_tf.checkpoints.weights import named_weights, restore
from xlnet_tf.data.batches import ShuffledBatches, padding_for
from xlnet_tf.data.row_tables import RowTable
from xlnet_tf.errors import XLNetError
from xlnet_tf.inference.keras_predictor import KerasPredictor
from xlnet_tf.inference.predictor import LazyList
from xlnet_tf.jobs import outputs
from xlnet_tf.jobs.job import Job
from xlnet_tf.jobs.provenance import fingerprint
from xlnet_tf.jobs.specs.spec import Settings, Split, TaskSpec
from xlnet_tf.metrics.scores import Goal, describe, label_table
from xlnet_tf.tasks.features import training_rows
from xlnet_tf.tasks.multitask import Batches
from xlnet_tf.tasks.task import Prediction, Task
from xlnet_tf.training import curves
from xlnet_tf.training.loop import Validation
from xlnet_tf.training.objective import Objective
from xlnet_tf.training.run_folder import Description

_log = logging.getLogger(__name__)

Examples = list[Any]


class FineTuning(Job):
    spec: TaskSpec
    task: Any  # A Task; or a MultiTask, which has only what training and scoring need of one.
    _not_inherited: Collection[str] = ()

    def run(self) -> None:
        """Every file is read, and every output checked, first, so that mistakes show at once."""
        spec, read = self.spec, functools.cache(self._read)
        paths = self._result_paths() if spec.prediction.do_predict else []
        self.task, training = self._task_and_training_data()
        held_out = read("dev", True) if spec.trains and spec.loop.eval_steps else []
        to_score = read(spec.evaluation.eval_split, True) if spec.scores else []
        to_predict = read(spec.split_to_predict, False) if paths else []
        if spec.trains:
            self._train(training, held_out, to_score)
        scored = self._evaluate(to_score) if to_score else None
        if to_predict:
            named = spec.prediction.predict_ckpt
            self._use(locate(named) if named else scored or self.trained(), "Predicting with")
            predictor = self._predictor(self.task, self._model, spec.prediction.predict_batch_size)
            predictions = predictor.all_answers(to_predict)
            if self.replicas.is_chief:
                self._write(paths, to_predict, predictions)

    def _task_and_training_data(self) -> tuple[Any, Examples]:
        return self._make_task(self.spec, self.start.settings)

    def _make_task(self, spec: TaskSpec, stored: Settings, **head: Any) -> tuple[Task, Examples]:
        """Returns a task, with the training data that had to be read for its labels.

        What the options and the data settle, a trained model's `stored` settings must share.
        """
        start, examples = self.start, list[Any]()
        head |= spec.head(stored, start.source.checkpoint.shapes if start.source else ())
        start.check_agrees(stored, head)  # Before the data is read.
        if self.spec.trains:
            split = self._read_task(spec, "train", stored, True)
            found = start.in_known_order(spec, stored, split.from_data)
            start.check_agrees(stored, found)
            examples, head = list(split.examples), {**head, **found}
        task_type, known = spec.kind.imported("task"), {**stored, **head}
        settings = start.merged(spec, task_type.settings_type, known, self._not_inherited)
        if hasattr(settings, "labels") and "labels" not in known:
            path = self.trained().prefix
            raise XLNetError(f"{path} has no head and labels for this task. Fine-tune it first.")
        return task_type(settings, start.open_tokenizer(settings)), examples

    def _read(self, split: str, labelled: bool) -> Examples:
        return list(
            self._read_task(self.spec, split, self.task.settings.to_dict(), labelled).examples
        )

    def _read_task(self, spec: TaskSpec, split: str, known: Settings, labelled: bool) -> Split:
        """Reads a split of this job's task, or of one of its tasks, and notes what it was."""
        found = spec.read(split, known, labelled)
        key = split if spec is self.spec else f"{spec.task_name}/{split}"
        if labelled or not self.spec.trains:
            self.data.setdefault(key, fingerprint(spec.data_name(split), found.examples))
        return found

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
        return training_rows(
            task, examples, cache, not options.overwrite_data, self.replicas.is_chief
        )

    def _evaluate(self, examples: Examples) -> Checkpoint:
        """Scores the newest checkpoint, or with `eval_all_ckpt` all, and returns the best."""
        checkpoints, split = [self.trained()], self.spec.evaluation.eval_split
        if self.spec.evaluation.eval_all_ckpt:
            checkpoints = folder.list_checkpoints(checkpoints[0].folder)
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
        if isinstance(self.task, Task) and (table := label_table(best_scores)):
            _log.info("%s", table)
        return best

    def _scores(self, examples: Examples, step: int) -> dict[str, float]:
        scores, pictures = self._assess(self.task, self._model, examples)
        curves.show(pictures, step)
        return scores

    def _assess(self, task: Task, model: keras.Model, examples: Examples) -> tuple[dict, dict]:
        """Returns a task's scores, and its pictures."""
        predictor = self._predictor(task, model, self.spec.evaluation.eval_batch_size)
        predictions = predictor.all_answers(examples)
        return task.score(examples, predictions), task.pictures(examples, predictions)

    def _result_paths(self) -> list[str]:
        """Returns where the predictions go, and refuses a place that is unfit."""
        options = self.spec.prediction
        if not (self.spec.trains or self.has_folder or options.predict_ckpt):
            self.given.require("predict_dir", reason="when --model_dir is not a folder")
        place = options.predict_dir or self.model_dir
        paths = [files.join(place, name) for name in self.spec.result_names()]
        for path in (*paths, *self._own_copies(paths).values()):
            outputs.check_file(path, self.given)
        return paths

    def _write(
        self, paths: list[str], examples: Examples, predictions: Sequence[Prediction]
    ) -> None:
        copies = self._own_copies(paths)
        if replaced := list(filter(files.exists, copies)):
            _log.warning(
                "Replacing %s, which both splits write. Each also has its own copy, such as %s.",
                ", ".join(replaced),
                copies[replaced[0]],
            )
        answered = LazyList(len(examples), lambda index: (examples[index], predictions[index]))
        self.spec.write(paths, self.task, answered)
        for path, copy in copies.items():
            files.write_bytes(copy, files.read_bytes(path))
        self.prediction_files = list(filter(files.exists, paths))

    def _own_copies(self, paths: list[str]) -> dict[str, str]:
        """For each file that the other split's predictions replace, where this split's stay."""
        split, names = self.spec.split_to_predict, self.spec.result_names()
        return {
            path: f"{path.removesuffix(name)}{split}.{name}"
            for path, name in zip(paths, names, strict=True)
            if self.spec.splits_share_files and "/" not in name
        }

    def _use(self, checkpoint: Checkpoint, purpose: str) -> None:
        """Takes a checkpoint's weights, and the settings that were tuned for them."""
        restore(named_weights(self._model), checkpoint)
        _log.info("%s %s.", purpose, checkpoint.prefix)
        tuned = {**self._untuned, **folder.read_tuned(checkpoint)}
        self.task.settings = self.given.get(type(self.task.settings), tuned)
        self._in_use = checkpoint

    @functools.cached_property
    def _untuned(self) -> Settings:
        return self.task.settings.to_dict()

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
