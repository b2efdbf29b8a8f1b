"""A trained model whose logits another one learns."""

from collections.abc import Iterator, Sequence

import numpy as np

from xlnet_tf.checkpoints.about import last_name
from xlnet_tf.checkpoints.bundle import fingerprint_of
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.errors import XLNetError, flag, with_aliases
from xlnet_tf.jobs.defaults import rows_a_step
from xlnet_tf.jobs.loading import trained_task
from xlnet_tf.jobs.start import Start
from xlnet_tf.task import Task
from xlnet_tf.training.options import TeacherOptions


class Teacher:
    """Reads each example once, before training, with its own vocabulary and its own lengths."""

    def __init__(self, options: TeacherOptions, task_type: type[Task], start: Start) -> None:
        self._name, self._start = options.teacher, start
        self._source = source = ModelSource(start.locate(options.teacher))
        try:
            with with_aliases(task_name="teacher_task"):
                self._task = trained_task(source, {"task_name": options.teacher_task}, task_type)
        except XLNetError as error:
            raise XLNetError(f"The teacher {self._name} cannot teach. {error}") from None
        self.outputs = {k: v for k, v in self._task.options.outputs.items() if v is not False}
        """What a student takes over, since its own examples may lack some labels, or all.

        What is off is left to its data, so that a teacher of single texts cuts no pair in half.
        """
        digest = fingerprint_of(source.checkpoint)
        self.fingerprint = {"name": last_name(self._name), "sha256": digest}
        self.identity = (digest, self._task.settings)
        """Changes whenever the logits would."""

    def check_can_teach(self, student: Task) -> None:
        def compared(task: Task) -> dict[str, object]:
            rules, outputs = task.options.rules(), task.options.outputs.items()
            decisive = {name: value for name, value in outputs if rules[name].decides_weights}
            return decisive | {"labels": sorted(task.options.labels)}

        ours = compared(student)
        for name, theirs in compared(self._task).items():
            if theirs not in (None, ours[name]):
                raise XLNetError(
                    f"The teacher {self._name} has {name}={theirs!r:.200}, and this task has "
                    f"{name}={ours[name]!r:.200}. Give a {flag('teacher')} that was trained for it."
                )

    def logits(self, student: Task, examples: Sequence[object]) -> Iterator[np.ndarray]:
        """Yields each example's logits, [..., C], with the classes in the student's order."""
        task, replicas = self._task, self._start.replicas
        from xlnet_tf.inference.loading import trained_model
        from xlnet_tf.inference.runner import KerasPredictor

        place = {name: index for index, name in enumerate(task.options.logit_names)}
        order = [place[name] for name in student.options.logit_names] or slice(None)
        model = trained_model(task, self._source, replicas)
        batch_size = rows_a_step(self._start.options, "eval_batch_size", task)
        for answer in KerasPredictor(task, model, replicas, batch_size).answers(examples):
            yield np.asarray(answer["logits"], np.float32)[..., order]
