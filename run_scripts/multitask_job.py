"""What `run_multitask` does, once its flags are checked and TensorFlow is loaded."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from run_scripts import task_data
from run_scripts.fine_tuning import FineTuning
from run_scripts.task_list import Entry, read_entries
from xlnet_tf.checkpoints.folder import StoredTask
from xlnet_tf.cli.flags import Flags
from xlnet_tf.config.multitask import MultiTaskSettings
from xlnet_tf.data.mixing import mixing_shares
from xlnet_tf.errors import XLNetError, unknown
from xlnet_tf.inference.predictor import Predictor
from xlnet_tf.metrics.comparison import describe
from xlnet_tf.tasks.catalog import task_type
from xlnet_tf.tasks.multitask import Batches, MultiTask, members, mixed, of_task
from xlnet_tf.tasks.task import Task
from xlnet_tf.training import curves

_log = logging.getLogger(__name__)

Data = Sequence[tuple[str, Sequence[Any]]]
"""Each task's name with its examples. It stands where a single task has its examples."""

_READERS: Mapping[str, task_data.Reader] = {
    "benchmark": task_data.benchmark_split,
    "classification": task_data.classification_split,
    "tagging": task_data.tagging_split,
    "ranking": task_data.ranking_split,
    "squad": task_data.squad_split,
    "race": task_data.race_split,
}


class MultiTaskJob(FineTuning):
    task: MultiTask

    def __init__(self, flags: Flags) -> None:
        self._entries = read_entries(flags)
        super().__init__(flags, MultiTask)
        stored = self.start.settings
        self._trained_tasks = members(stored) if "tasks" in stored else {}
        self._check_names()
        self._common = flags.get(MultiTaskSettings, stored)
        self._tokenizer = self.start.open_tokenizer(self._common)
        self._training_data: list[tuple[str, Sequence[Any]]] = []
        tasks = {entry.name: self._make_member(entry) for entry in self._entries}
        self.task = MultiTask(self._common, tasks)
        self._scorers: dict[str, Predictor] = {}

    def train_and_score(self) -> None:
        self._run_splits(self._training_data, self._read)

    def _check_names(self) -> None:
        names, trained = [entry.name for entry in self._entries], list(self._trained_tasks)
        if self.trains:
            if trained and names != trained:  # Their order decides whose turn a step is.
                raise XLNetError(
                    f"{self.paths.model_dir} holds a run of {', '.join(trained)}. Give those "
                    "tasks, in that order, or train into another --model_dir."
                )
        elif not trained:
            raise XLNetError("This model has no heads to score with. Fine-tune it first.")
        elif absent := [name for name in names if name not in trained]:
            raise unknown("task", absent[0], trained)

    def _make_member(self, entry: Entry) -> Task:
        """Returns an entry's task, and keeps the training data that it had to read for that."""
        kind = task_type("classification" if entry.kind == "benchmark" else entry.kind)
        common = self._common.to_dict()
        del common["max_seq_length"]
        trained = self._trained_tasks.get(entry.name, StoredTask(kind.kind, common))
        if trained.kind != kind.kind:
            raise XLNetError(
                f"The model's {entry.name} is of kind {trained.kind}, not {kind.kind}."
            )
        settled = _head(entry, trained.settings)
        if self.trains:
            if not entry.has("train"):
                raise XLNetError(f'The task {entry.name} needs a "train_file".')
            examples, from_data = _READERS[entry.kind](entry.flags, "train", trained.settings, True)
            self._training_data.append((entry.name, examples))
            settled = {**settled, **from_data}
        self.start.check_agrees(trained.settings, settled)
        settings = entry.flags.get(kind.settings_type, {**trained.settings, **settled})
        return kind(settings, self._tokenizer)

    def _read(self, split: str, labelled: bool) -> Data:
        """Returns the split of each task that has it."""
        data = []
        for entry in self._entries:
            if entry.has(split):
                known = self.task.tasks[entry.name].settings.to_dict()
                examples, _ = _READERS[entry.kind](entry.flags, split, known, labelled)
                data.append((entry.name, examples))
            else:
                _log.warning('%s has no "%s_file", so it is not scored.', entry.name, split)
        if not data:
            raise XLNetError(f'There is nothing to score: no task has a "{split}_file".')
        return data

    def _batches(self, examples: Data, size: int) -> tuple[Batches, int]:
        sources, sizes = {}, []
        for name, own in examples:
            sources[name], num_rows = self._batches_of(self.task.tasks[name], own, size)
            sizes.append(num_rows)
        shares = mixing_shares(sizes, self._common.mixing_temperature)
        for name, num_rows, share in zip(sources, sizes, shares, strict=True):
            _log.info("%s has %d rows, and gets %.3g%% of the steps.", name, num_rows, 100 * share)
        return mixed(sources, shares), sum(sizes)

    def _scores(self, examples: Data, step: int) -> dict[str, float]:
        scores: dict[str, Mapping[str, float]] = {}
        for name, own in examples:
            task = self.task.tasks[name]
            if name not in self._scorers:
                model, batch_size = self._model.models[name], self.evaluation.eval_batch_size
                self._scorers[name] = Predictor(task, model, self.replicas, batch_size)
            predictions = list(self._scorers[name].answers(own))
            curves.show(of_task(name, task.pictures(own, predictions)), step)
            scores[name] = task.score(own, predictions)
            _log.info("%s: %s", name, describe(scores[name]))
        return self.task.score(scores)


def _head(entry: Entry, known: task_data.Settings) -> task_data.Settings:
    """Returns what an entry settles of its head. Heads of one name would be one layer."""
    if entry.kind == "benchmark":
        return task_data.benchmark_head(entry.flags, known)
    if entry.kind == "classification":
        return task_data.classification_head(entry.flags, known)
    return {} if entry.kind in ("squad", "race") else {"head_scope": f"{entry.kind}_{entry.name}"}
