"""Every task that a model folder may hold, by its name in `task.json`."""

from xlnet_tf.errors import unknown
from xlnet_tf.tasks.classification import ClassificationTask
from xlnet_tf.tasks.race import RaceTask
from xlnet_tf.tasks.ranking import RankingTask
from xlnet_tf.tasks.squad import SquadTask
from xlnet_tf.tasks.tagging import TaggingTask
from xlnet_tf.tasks.task import Task

_TASKS: tuple[type[Task], ...] = (ClassificationTask, SquadTask, RaceTask, TaggingTask, RankingTask)
_BY_KIND = {task.kind: task for task in _TASKS}


def task_type(kind: str) -> type[Task]:
    if kind not in _BY_KIND:
        raise unknown("task", kind, _BY_KIND)
    return _BY_KIND[kind]
