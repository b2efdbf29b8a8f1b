"""Every task that a model folder may hold, by its name in `task.json`."""

import importlib

from xlnet_tf.errors import unknown
from xlnet_tf.tasks.task import Task

_TASKS = {
    "classification": "ClassificationTask",
    "squad": "SquadTask",
    "race": "RaceTask",
    "tagging": "TaggingTask",
    "ranking": "RankingTask",
}


def task_type(kind: str) -> type[Task]:
    if kind not in _TASKS:
        raise unknown("task", kind, _TASKS)
    return getattr(importlib.import_module(f"xlnet_tf.tasks.{kind}"), _TASKS[kind])
