"""A job's tasks on one backbone. Each step trains one of them."""

from __future__ import annotations

import logging
import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from xlnet_tf.checkpoints.folder import MULTITASK, StoredTask
from xlnet_tf.data.rows import Batch
from xlnet_tf.jobs.request import MultiTaskOptions
from xlnet_tf.metrics.scores import Goal, Scores
from xlnet_tf.model.options import AdaptingOptions
from xlnet_tf.task import Task

if TYPE_CHECKING:
    from xlnet_tf.model.backbone import XLNetBackbone
    from xlnet_tf.model.base import Tensor
    from xlnet_tf.model.headed import ManyHeads

_log = logging.getLogger(__name__)

Value = TypeVar("Value")
Batches = Callable[[int, range], Batch]

_AVERAGE = "eval_average"


class TaskList:
    """Holds `tasks` by name. The only task of a job has the name "", and no `shared` options."""

    def __init__(self, tasks: Mapping[str, Task], shared: MultiTaskOptions | None = None) -> None:
        self.tasks, self.shared = tasks, shared
        self.first = next(iter(tasks.values()))

    def stored(self) -> StoredTask:
        """Returns the content of `task.json`."""
        own = {name: StoredTask(t.kind, t.options.stored()) for name, t in self.tasks.items()}
        if not self.shared:
            return own[""]
        listed = {name: task.as_json() for name, task in own.items()}
        return StoredTask(MULTITASK, self.shared.stored() | {"tasks": listed})

    def build_model(self, backbone: XLNetBackbone, adapting: AdaptingOptions | None) -> ManyHeads:
        """Freezes weights and adds adapters, as `adapting` says, and then adds the heads."""
        from xlnet_tf.model.adapting import LORA_ATTENTION, LORA_FEED_FORWARD
        from xlnet_tf.model.headed import ManyHeads

        if adapting and adapting.freeze_layers:
            backbone.freeze_layers(adapting.freeze_layers)
        if adapting and adapting.lora_rank:
            more = LORA_FEED_FORWARD if adapting.lora_feed_forward else ()
            backbone.enable_lora(adapting.lora_rank, [*LORA_ATTENTION, *more])
        return ManyHeads({name: task.build_model(backbone) for name, task in self.tasks.items()})

    def batches(self, sources: Mapping[str, Batches], sizes: Sequence[int]) -> Batches:
        """Returns the batches for `loss`. Each task goes through its own at its own pace."""
        names = list(sources)
        shares = mixing_shares(sizes, self.shared.mixing_temperature if self.shared else 1)
        for name, size, share in zip(names, sizes, shares, strict=True) if self.shared else ():
            _log.info("%s has %d rows, and gets %.3g%% of the steps.", name, size, 100 * share)

        def batch(step: int, rows: range) -> Batch:
            index, own_step = turn_at(step, shares)
            return of_task(names[index], sources[names[index]](own_step, rows))

        return batch

    def loss(self, model: ManyHeads, batch: Mapping[str, Tensor], seed: Tensor) -> tuple:
        """Each task's batch has other keys, so it gets a graph that holds no other head."""
        name = next(iter(batch)).partition("/")[0] if self.shared else ""
        own = {key.removeprefix(f"{name}/"): value for key, value in batch.items()}
        return self.tasks[name].loss(model.models[name], own, seed)

    def joined(self, scores: Mapping[str, Scores]) -> dict[str, float]:
        """Joins the tasks' scores. Several also get the mean of their main ones, each out of 1."""
        joined = {k: v for name, own in scores.items() for k, v in of_task(name, own).items()}
        if not self.shared:
            return joined
        tasks = ((self.tasks[name], own) for name, own in scores.items())
        main = (own[task.main_metric] / task.best_score for task, own in tasks)
        return {_AVERAGE: statistics.fmean(main), **joined}

    def goal(self, metric: str | None) -> Goal:
        """Returns the score by which checkpoints are compared; by default, the standard one."""
        metric = metric or (_AVERAGE if self.shared else self.first.main_metric)
        name, _, own = metric.partition("/") if self.shared else ("", "", metric)
        return Goal(metric, name in self.tasks and self.tasks[name].lower_is_better(own))


def of_task(name: str, values: Mapping[str, Value]) -> dict[str, Value]:
    """Puts a task's name, if it has one, before each key."""
    return {f"{name}/{key}" if name else key: value for key, value in values.items()}


def mixing_shares(sizes: Sequence[int], temperature: float) -> np.ndarray:
    """Returns each task's share of the steps: its size to the power of 1 / `temperature`."""
    weights = (np.array(sizes) / max(sizes)) ** (1 / temperature)
    weights = np.maximum(weights, 1e-300)  # `turn_at` divides by them.
    return weights / weights.sum()


def turn_at(step: int, shares: np.ndarray) -> tuple[int, int]:
    """Returns the task of `step`, and how many steps it has had before.

    A task's k-th turn falls due at (k + 1/2) / share, and steps take the turns in that order. So
    every stretch of a run has the right mix, which random draws would give only on average.
    """
    surely_past = max(0, step - len(shares))
    turns = np.floor(shares * surely_past).astype(np.int64)
    while True:
        task = int(np.argmin((turns + 0.5) / shares))
        if turns.sum() == step:
            return task, int(turns[task])
        turns[task] += 1
