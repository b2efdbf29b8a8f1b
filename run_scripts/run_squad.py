"""Fine-tunes, scores and runs a model that finds answers in passages, as in SQuAD.

    xlnet-tf run_squad --train_file=train-v2.0.json --predict_file=dev-v2.0.json \\
        --init_checkpoint=xlnet-base-cased --model_dir=runs/squad --do_predict

Without --train_file, --do_predict and --do_eval use the model as it is.
"""

import sys

from run_scripts.fine_tuning import command
from xlnet_tf.tasks.squad.task import SquadTask

_PROCESSES = "one process makes the features quickly enough"
_IGNORED = {
    "summary_type": ("last", "this head reads every token"),
    "init_global_vars": (False, "a run resumes from --model_dir with its optimizer's state"),
    "num_proc": (1, _PROCESSES),
    "proc_id": (0, _PROCESSES),
}

main = command(SquadTask, __doc__, _IGNORED)

if __name__ == "__main__":
    sys.exit(main())
