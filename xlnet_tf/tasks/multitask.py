"""Several tasks on one backbone. Each step trains one of them."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from xlnet_tf.checkpoints.folder import TASK_FILE, StoredTask
from xlnet_tf.config.catalog import MULTITASK
from xlnet_tf.config.multitask import MultiTaskSettings
from xlnet_tf.data.json_fields import field
from xlnet_tf.data.mixing import turn_at
from xlnet_tf.data.rows import Batch
from xlnet_tf.errors import XLNetError, unknown
from xlnet_tf.task import Task
from xlnet_tf.tasks.classification.benchmarks import BENCHMARKS, head_scope

if TYPE_CHECKING:
    from xlnet_tf.model.backbone import XLNetBackbone
    from xlnet_tf.model.base import Tensor
    from xlnet_tf.model.headed import ManyHeads

Value = TypeVar("Value")
Batches = Callable[[int, range], Batch]


class MultiTask:
    """Trains as a `Task` does. To predict, a model is loaded as just one of its `tasks`."""

    kind = MULTITASK
    main_metric = "eval_average"

    def __init__(self, settings: MultiTaskSettings, tasks: Mapping[str, Task]) -> None:
        self.settings, self.tasks = settings, tasks
        self._first = next(iter(tasks.values()))
        self.tokenizer = self._first.tokenizer

    def stored(self) -> StoredTask:
        tasks = {
            name: {"task": task.kind, "settings": task.stored().settings}
            for name, task in self.tasks.items()
        }
        return StoredTask(self.kind, self.settings.to_dict() | {"tasks": tasks})

    def lower_is_better(self, metric: str) -> bool:
        name, _, own = metric.partition("/")
        return name in self.tasks and self.tasks[name].lower_is_better(own)

    def backbone_options(self) -> dict[str, Any]:
        return self._first.backbone_options()

    def build_model(self, backbone: XLNetBackbone) -> ManyHeads:
        from xlnet_tf.model.headed import ManyHeads

        return ManyHeads({name: task.build_model(backbone) for name, task in self.tasks.items()})

    def loss(self, model: ManyHeads, batch: Mapping[str, Tensor], seed: Tensor) -> tuple:
        """Each task's batch has other keys, so it gets a graph that holds no other head."""
        [name] = {key.partition("/")[0] for key in batch}
        own = {key.partition("/")[2]: value for key, value in batch.items()}
        return self.tasks[name].loss(model.models[name], own, seed)

    def score(self, scores: Mapping[str, Mapping[str, float]]) -> dict[str, float]:
        """Joins the tasks' scores, and adds the mean of their main ones, each out of 1."""
        metrics = {name: self.tasks[name].main_metric for name in scores}
        main = [scores[name][m] / self.tasks[name].best_score for name, m in metrics.items()]
        joined = {k: v for name, own in scores.items() for k, v in of_task(name, own).items()}
        return {self.main_metric: statistics.fmean(main), **joined}


def of_task(name: str, values: Mapping[str, Value]) -> dict[str, Value]:
    """Puts a task's name before each key."""
    return {f"{name}/{key}": value for key, value in values.items()}


def mixed(sources: Mapping[str, Batches], shares: np.ndarray) -> Batches:
    """Returns the batches for `MultiTask.loss`. Each task goes through its own at its own pace."""
    names = list(sources)

    def batches(step: int, rows: range) -> Batch:
        index, own_step = turn_at(step, shares)
        return of_task(names[index], sources[names[index]](own_step, rows))

    return batches


def members(settings: Mapping[str, Any]) -> dict[str, StoredTask]:
    """Returns the tasks, by name, in the stored settings of a `MultiTask`."""
    return {
        name: StoredTask(
            field(entry, "task", str, f"{name} in {TASK_FILE}"),
            field(entry, "settings", dict, f"{name} in {TASK_FILE}"),
        )
        for name, entry in field(settings, "tasks", dict, TASK_FILE).items()
    }


def chosen(stored: StoredTask, name: str | None) -> StoredTask:
    """Returns the task `name` of a model that has several, and any other model's only task."""
    name = str(name or "").lower()
    if stored.kind != MultiTask.kind:
        if not name or name == stored.kind or answers_to(stored, name):
            return stored
        if own := stored.settings.get("task_name"):
            raise XLNetError(f"--task_name={name} contradicts the model, with task_name={own}.")
        raise no_choice(name)
    tasks = members(stored.settings)
    if not name:
        raise XLNetError(
            f"This model has several tasks: {', '.join(tasks)}. Choose one with --task_name."
        )
    if found := tasks.get(name) or next((t for t in tasks.values() if answers_to(t, name)), None):
        return found
    raise unknown("task", name, tasks)


def no_choice(name: str) -> XLNetError:
    return XLNetError(f"The model has no choice of tasks, and was not made for --task_name={name}.")


def answers_to(stored: StoredTask, name: str) -> bool:
    """Whether `name` is this task's, or a benchmark's that uses its head, as MNLI's do."""
    settings = stored.settings
    if name in BENCHMARKS and head_scope(name, None, settings, ()) == settings.get("head_scope"):
        return True
    return name == (settings.get("task_name") or "").lower()
