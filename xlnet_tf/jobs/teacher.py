"""A trained model whose logits another one learns."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from xlnet_tf.checkpoints.bundle import fingerprint_of
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.config.catalog import MULTITASK
from xlnet_tf.config.learning import TeacherOptions
from xlnet_tf.devices.replicas import Replicas
from xlnet_tf.errors import XLNetError
from xlnet_tf.inference.loading import stored_task, trained_model
from xlnet_tf.inference.runner import KerasPredictor
from xlnet_tf.jobs.specs.spec import Settings
from xlnet_tf.task import Task
from xlnet_tf.tasks.multitask import members


class Teacher:
    """Reads each example once, before training, with its own vocabulary and its own lengths."""

    def __init__(
        self, options: TeacherOptions, kind: str, replicas: Replicas, batch_size: int
    ) -> None:
        self._name, self._replicas, self._batch_size = options.teacher, replicas, batch_size
        self._source = source = ModelSource.open(options.teacher)
        if source.task and source.task.kind == MULTITASK and not options.teacher_task:
            names = ", ".join(members(source.task.settings))
            raise XLNetError(f"The teacher has several tasks: {names}. Give --teacher_task.")
        try:
            self._task = stored_task(source, {"task_name": options.teacher_task})
        except XLNetError as error:
            problem = str(error).replace("--task_name", "--teacher_task")
            raise XLNetError(f"--teacher cannot teach. {problem}") from None
        if self._task.kind != kind:
            raise XLNetError(f"The teacher {self._name} is for {self._task.kind}, not for {kind}.")
        self._task.gives_logits = True
        self._settings = self._task.settings.to_dict()
        self.fingerprint = {"name": self._name, "sha256": fingerprint_of(source.checkpoint)}
        self.identity = (self.fingerprint["sha256"], self._settings)

    @property
    def head(self) -> Settings:
        """What a student takes over, since its own examples may lack some labels, or all."""
        return {k: v for k, v in self._settings.items() if k in ("labels", "multi_label")}

    def check_can_teach(self, student: Task) -> None:
        def compared(task: Task) -> dict[str, Any]:
            settings = task.settings.to_dict()
            shared = {name: settings.get(name) for name in ("multi_label", "pair")}
            return {"labels": sorted(settings["labels"]), **shared}

        ours = compared(student)
        for name, theirs in compared(self._task).items():
            if theirs not in (None, ours[name]):
                raise XLNetError(
                    f"The teacher {self._name} has {name}={theirs!r:.200}, and this task has "
                    f"{name}={ours[name]!r:.200}. Give a --teacher that was trained for it."
                )

    def logits(self, student: Task, examples: Sequence[Any]) -> Iterator[np.ndarray]:
        """Yields each example's logits, [..., C], with the classes in the student's order."""
        task, replicas = self._task, self._replicas
        place = {name: index for index, name in enumerate(task.logit_names)}
        order = [place[name] for name in student.logit_names] or [0]  # A number has no name.
        model = trained_model(task, self._source, replicas)
        for answer in KerasPredictor(task, model, replicas, self._batch_size).answers(examples):
            yield np.asarray(answer["logits"], np.float32)[..., order]
