"""Making a job's tasks: from its options, its stored settings, its data and any teacher."""

import dataclasses
import logging
from collections.abc import Collection, Sequence
from typing import Any

from xlnet_tf.checkpoints.about import read_about
from xlnet_tf.config.learning import TeacherOptions
from xlnet_tf.errors import XLNetError
from xlnet_tf.jobs.job import Job
from xlnet_tf.jobs.provenance import fingerprint
from xlnet_tf.jobs.specs.spec import UNLABELLED, Settings, Split, TaskSpec
from xlnet_tf.jobs.teacher import Teacher
from xlnet_tf.task import Task
from xlnet_tf.tasks.learning import criterion_for

_log = logging.getLogger(__name__)

Examples = list[Any]


@dataclasses.dataclass(frozen=True)
class _Origin:
    """What a task was made of."""

    spec: TaskSpec
    untuned: Settings
    teacher: Teacher | None


class TaskJob(Job):
    """What `FineTuning` does before it needs a model."""

    spec: TaskSpec
    task: Any  # A Task; or a MultiTask, which has only what training and scoring need of one.
    _not_inherited: Collection[str] = ()

    def __init__(self, spec: TaskSpec) -> None:
        super().__init__(spec)
        self._origins: dict[Task, _Origin] = {}

    def _task_and_training_data(self) -> tuple[Any, Examples]:
        return self._make_task(self.spec, self.start.settings)

    def _make_task(self, spec: TaskSpec, stored: Settings, **head: Any) -> tuple[Task, Examples]:
        """Returns a task, with the training data that had to be read for its labels.

        What the options and the data settle, a trained model's `stored` settings must share.
        """
        start, examples = self.start, list[Any]()
        learning = spec.learning(stored, start.is_new_run, self.weight_options.seed)
        teacher = self._teacher(spec, learning)
        known = {**(teacher.head if teacher else {}), **stored}
        head |= spec.head(known, start.source.checkpoint.shapes if start.source else ())
        start.check_agrees(stored, head)  # Before the data is read.
        if self.spec.trains and spec.has("train"):
            split = self._read_task(spec, "train", {**known, **learning}, True)
            found = start.in_known_order(spec, stored, split.from_data)
            start.check_agrees(stored, found)
            examples, head = list(split.examples), {**head, **found}
        task_type, known = spec.kind.imported("task"), {**known, **head}
        settings = start.merged(spec, task_type.settings_type, known, self._not_inherited)
        if hasattr(settings, "labels") and "labels" not in known:
            path = self.trained().prefix
            raise XLNetError(f"{path} has no head and labels for this task. Fine-tune it first.")
        task = task_type(settings, start.open_tokenizer(settings))
        task.learning, task.gives_logits = learning, True
        self._origins[task] = _Origin(spec, settings.to_dict(), teacher)
        if self.spec.trains:
            task.criterion = criterion_for(task, examples)
        if teacher:
            teacher.check_can_teach(task)
            examples += self._unlabelled(spec, task)
        return task, examples

    def _teacher(self, spec: TaskSpec, learning: Settings) -> Teacher | None:
        options = TeacherOptions.from_dict(learning)
        if self.spec.trains and spec.has(UNLABELLED) and not options.teacher:
            spec.given.require("teacher", reason="for --unlabelled_file")
        if not (self.spec.trains and options.teacher):
            return None
        size = self.spec.evaluation.eval_batch_size
        teacher = Teacher(options, spec.kind.name, self.replicas, size)
        self.data[self._data_key(spec, "teacher")] = teacher.fingerprint
        return teacher

    def _unlabelled(self, spec: TaskSpec, task: Task) -> Sequence[Any]:
        key = self._data_key(spec, UNLABELLED)
        if not spec.has(UNLABELLED):
            if not self.start.is_new_run and key in read_about(self.model_dir).data:
                _log.warning("This run had an --unlabelled_file, and now goes on without one.")
            return ()
        examples = spec.read(UNLABELLED, task.stored().settings, False).examples
        self.data[key] = fingerprint(spec.data_name(UNLABELLED), examples)
        return examples

    def _read(self, split: str, labelled: bool) -> Examples:
        known = self.task.stored().settings
        return list(self._read_task(self.spec, split, known, labelled).examples)

    def _data_key(self, spec: TaskSpec, name: str) -> str:
        return name if spec is self.spec else f"{spec.task_name}/{name}"

    def _read_task(self, spec: TaskSpec, split: str, known: Settings, labelled: bool) -> Split:
        """Reads a split of this job's task, or of one of its tasks, and notes what it was."""
        found = spec.read(split, known, labelled)
        key = self._data_key(spec, split)
        if labelled or not self.spec.trains:
            self.data.setdefault(key, fingerprint(spec.data_name(split), found.examples))
        return found
