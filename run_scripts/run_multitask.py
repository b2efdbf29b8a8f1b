"""Fine-tunes and scores several tasks on one backbone.

    xlnet-tf run_multitask --tasks=mnli_matched,sst-2,qnli,qqp --data_dir=glue \\
        --init_checkpoint=xlnet-base-cased --model_dir=runs/glue --do_train --do_eval

For your own data and for other kinds of task, give --tasks_file. The result is an --init_checkpoint
for any other run. `predict` and `export_model` take one of its tasks with --task_name.
"""

import sys

from run_scripts import fine_tuning_flags
from xlnet_tf.cli.command import Command
from xlnet_tf.cli.flags import Flags
from xlnet_tf.config.jobs import PredictionOptions
from xlnet_tf.config.multitask import MemberChoice, MultiTaskSettings, TaskListOptions
from xlnet_tf.errors import XLNetError

_GROUPS = [g for g in fine_tuning_flags.GROUPS if g not in (PredictionOptions, MemberChoice)]


def check(flags: Flags) -> None:
    if not (flags.typed.get("do_train") or flags.typed.get("do_eval")):
        raise XLNetError("There is nothing to do. Give --do_train or --do_eval.")
    fine_tuning_flags.check(flags)
    options = flags.get(TaskListOptions)
    if options.tasks:
        flags.require("data_dir", reason="for --tasks")
    elif not options.tasks_file:
        raise XLNetError("There are no tasks. Give --tasks or --tasks_file.")


def run(flags: Flags) -> None:
    from run_scripts.multitask_job import MultiTaskJob

    MultiTaskJob(flags).train_and_score()


main = Command(
    __doc__,
    run,
    [TaskListOptions, MultiTaskSettings, *_GROUPS],
    absent={"do_predict": "use `predict`, or the task's own command, with --task_name"},
    check=check,
)

if __name__ == "__main__":
    sys.exit(main())
