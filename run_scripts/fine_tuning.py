"""What the commands that fine-tune have in common."""

from collections.abc import Mapping

from xlnet_tf.cli.command import Command
from xlnet_tf.jobs.fine_tuning import fine_tune
from xlnet_tf.jobs.recipes import RECIPES
from xlnet_tf.jobs.request import Request, flags_for
from xlnet_tf.options import NOTHING, Values
from xlnet_tf.task import Task

Ignored = Mapping[str, tuple[object, str]]

IGNORED_DEVICE_FLAGS: Ignored = {
    "master": (None, "name a TPU with --tpu, and other machines in TF_CONFIG"),
    "num_hosts": (1, "TF_CONFIG or the TPU says how many machines there are"),
    "tpu_job_name": (None, "TensorFlow finds the TPU's job itself"),
}
_IGNORED: Ignored = {
    **IGNORED_DEVICE_FLAGS,
    "shuffle_buffer": (2048, "all the data is shuffled, anew for each pass"),
}


def command(
    task_type: type[Task] | None, description: str, of_2019: Ignored | None = None
) -> Command:
    """Returns the command of a task; or with None, of a list of tasks.

    `of_2019` is for a command that the 2019 code had: its own flags that mean nothing here.
    """

    def run(given: Values) -> None:
        for path in fine_tune(Request.of(task_type, given)).prediction_files:
            print(f"Wrote {path}.")

    use_predict = "use `predict`, or the task's own command, with --task_name"
    return Command(
        description,
        run,
        flags_for(task_type),
        defaults=Request.of(task_type, NOTHING).defaults if task_type else NOTHING,
        ignored={} if of_2019 is None else {**_IGNORED, **of_2019},
        absent={} if task_type else {"do_predict": use_predict},
        recipes=RECIPES,
    )
