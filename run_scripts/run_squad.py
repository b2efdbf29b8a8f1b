"""Fine-tunes, scores and runs a model that finds answers in passages, as in SQuAD.

    xlnet-tf run_squad --train_file=train-v2.0.json --predict_file=dev-v2.0.json \\
        --init_checkpoint=xlnet-base-cased --model_dir=runs/squad --do_predict

Without --train_file, --do_predict and --do_eval use the model as it is.
"""

import sys

from run_scripts import fine_tuning_flags
from xlnet_tf.cli.command import Command
from xlnet_tf.cli.flags import Flags
from xlnet_tf.config.squad import SquadOptions, SquadSettings
from xlnet_tf.errors import XLNetError

_PROCESSES = "one process makes the features quickly enough"


def _with_implied(flags: Flags) -> Flags:
    """Tuning implies predicting. Training is the default only if there is a file for it."""
    if flags.typed.get("tune_threshold"):
        flags = flags.updated(do_predict=True)
    typed = flags.typed
    if not typed.get("train_file") and (typed.get("do_predict") or typed.get("do_eval")):
        flags = flags.updated(do_train=typed.get("do_train", False))
    return flags.updated(dev_file=typed.get("predict_file"), test_file=typed.get("predict_file"))


def check(flags: Flags) -> None:
    flags = _with_implied(flags)
    typed = flags.typed
    if typed.get("do_prepro"):
        flags.require("train_file", reason="for --do_prepro")
        if not typed.get("init_checkpoint"):
            flags.require("spiece_model_file", "output_dir", reason="for --do_prepro")
        elif not typed.get("model_dir"):
            flags.require("output_dir", reason="for --do_prepro")
        fine_tuning_flags.check_cache(flags)
        return
    fine_tuning_flags.check(flags)
    fine_tuning_flags.check_task_name(flags)
    if typed.get("do_train", True):
        flags.require("train_file", reason="to train")
    if any(map(typed.get, ("do_predict", "do_eval", "eval_steps"))):
        flags.require("predict_file", reason="to predict or to score")
    if typed.get("tune_threshold") and "no_answer_threshold" in typed:
        raise XLNetError("Give --tune_threshold or --no_answer_threshold, not both.")


def run(flags: Flags) -> None:
    from run_scripts.squad_job import SquadJob, cache_features
    from run_scripts.task_data import squad_split

    if flags.typed.get("do_prepro"):
        cache_features(flags)
    else:
        job = SquadJob(_with_implied(flags))
        job.run(squad_split, job.write)


main = Command(
    __doc__,
    run,
    [SquadOptions, SquadSettings, *fine_tuning_flags.GROUPS],
    defaults={
        "do_train": True,
        "max_seq_length": 512,
        "train_batch_size": 48,
        "train_steps": 8000,
        "learning_rate": 3e-5,
        "lr_layer_decay_rate": 0.75,
        "adam_epsilon": 1e-6,
        "max_save": 5,
        "eval_batch_size": 32,
        "predict_batch_size": 32,
        "predict_dir": "",
    },
    ignored={
        **fine_tuning_flags.IGNORED,
        "summary_type": ("last", "this head reads every token"),
        "init_global_vars": (False, "a run resumes from --model_dir with its optimizer's state"),
        "num_proc": (1, _PROCESSES),
        "proc_id": (0, _PROCESSES),
    },
    check=check,
)

if __name__ == "__main__":
    sys.exit(main())
