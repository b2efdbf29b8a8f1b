"""Fine-tunes and scores several tasks on one backbone.

    xlnet-tf run_multitask --tasks=mnli_matched,sst-2,qnli,qqp --data_dir=glue \\
        --init_checkpoint=xlnet-base-cased --model_dir=runs/glue --do_train --do_eval

For your own data and for other kinds of task, give --tasks_file. The result is an --init_checkpoint
for any other run. `predict` and `export_model` take one of its tasks with --task_name.
"""

import sys

from xlnet_tf.cli.jobs import job_command

_ABSENT = {"do_predict": "use `predict`, or the task's own command, with --task_name"}

main = job_command("multitask", __doc__, absent=_ABSENT)

if __name__ == "__main__":
    sys.exit(main())
