"""The built-in tasks. Each is a folder with one `Task` class, and this is the one list of them."""

from xlnet_tf.checkpoints import heads
from xlnet_tf.checkpoints.folder import MULTITASK, PRETRAINING
from xlnet_tf.errors import XLNetError, unknown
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

_OTHER_NAMES = {
    **dict.fromkeys(("ner", "token-classification"), "'tagging'"),
    **dict.fromkeys(("text-classification", "sentiment-analysis", "nli"), "'classification'"),
    **dict.fromkeys(("qa", "question-answering"), "'squad'"),
    **dict.fromkeys(("multiple-choice", "multiple_choice"), "'race'"),
    "pos": "'tagging' with tag_scheme='words'",
    "regression": "'classification' with is_regression=True",
}

heads.register({kind: task.foreign_head for kind, task in TASKS.items() if task.foreign_head})


def task_named(kind: object) -> type[Task]:
    """Returns the class of a task: `kind` itself if it is one, or the one of that name."""
    if isinstance(kind, type) and issubclass(kind, Task):
        if kind.kind in (*TASKS, MULTITASK, PRETRAINING) and kind not in TASKS.values():
            raise XLNetError(f"{kind.kind!r} is built in. Give {kind.__name__} another `kind`.")
        if missing := sorted(kind.__abstractmethods__):
            raise XLNetError(f"The task {kind.__name__} lacks {', '.join(missing)}.")
        return kind
    if (name := str(kind).strip().lower()) in _OTHER_NAMES:
        raise XLNetError(f"Unknown kind of task {kind!r}. Use {_OTHER_NAMES[name]}.")
    if name not in TASKS:
        raise unknown("kind of task", str(kind), [*TASKS, MULTITASK])
    return TASKS[name]


def stored_task_type(kind: str, own: object = None) -> type[Task]:
    """Returns the class of a model's task. A folder has no code, so users give their `own`."""
    if own is not None and (task_type := task_named(own)).kind != kind:
        raise XLNetError(f"This model was trained for the task {kind}, not {task_type.kind}.")
    if own is None and kind not in TASKS:
        raise XLNetError(
            f"This model was trained for {kind!r:.80}, a task that is not built in. Open it from "
            "Python, and give that task's class as `task`."
        )
    return task_named(own or kind)
