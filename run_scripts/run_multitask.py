"""Fine-tunes and scores several tasks on one backbone.

    xlnet-tf run_multitask --tasks=mnli_matched,sst-2,qnli,qqp --data_dir=glue \\
        --init_checkpoint=xlnet-base-cased --model_dir=runs/glue --do_train --do_eval

For your own data and for other kinds of task, give --tasks_file. The result is an --init_checkpoint
for any other run. `predict` and `export_model` take one of its tasks with --task_name.
"""

import sys

from run_scripts.fine_tuning import command

main = command(None, __doc__)

if __name__ == "__main__":
    sys.exit(main())
