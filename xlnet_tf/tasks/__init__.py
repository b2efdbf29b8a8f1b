"""The built-in tasks. Each is a folder with one `Task` class, and this is the one list of them."""

from xlnet_tf.checkpoints import heads
from xlnet_tf.errors import unknown
from xlnet_tf.task import Task
from xlnet_tf.tasks.classification.task import ClassificationTask
from xlnet_tf.tasks.race.task import RaceTask
from xlnet_tf.tasks.ranking.task import RankingTask
from xlnet_tf.tasks.squad.task import SquadTask
from xlnet_tf.tasks.tagging.task import TaggingTask

_ALL: tuple[type[Task], ...] = (ClassificationTask, SquadTask, RaceTask, TaggingTask, RankingTask)
TASKS = {task.kind: task for task in _ALL}
DEFAULT_TASK = ClassificationTask
"""For an entry of a list of tasks that names no kind, as a benchmark does not."""

heads.register({kind: task.foreign_head for kind, task in TASKS.items() if task.foreign_head})


def task_named(kind: object, own: type[Task] | None = None) -> type[Task]:
    """Returns the class of a task: `kind` itself if it is one, or the one of that name.

    `own` is a user's class, which a stored name may also mean.
    """
    if isinstance(kind, type) and issubclass(kind, Task):
        return kind
    known = TASKS | ({own.kind: own} if own else {})
    if (name := str(kind).strip().lower()) not in known:
        raise unknown("kind of task", name, known)
    return known[name]
