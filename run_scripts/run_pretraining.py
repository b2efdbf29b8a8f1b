"""Pretrains a model on records, and scores it on held-out ones.

    xlnet-tf run_pretraining --record_info_dir=records --model_dir=runs/mine \\
        --init_checkpoint=xlnet-base-cased --mem_len=384 --train_steps=10000 --do_eval

The records' settings come from their files. Flags such as --seq_len only choose among records.
"""

import sys

from xlnet_tf.cli import outputs
from xlnet_tf.cli.command import Command
from xlnet_tf.cli.flags import Flags
from xlnet_tf.config.devices import IGNORED_DEVICE_FLAGS, DeviceOptions
from xlnet_tf.config.jobs import ModelPaths
from xlnet_tf.config.model import ModelConfig, WeightOptions
from xlnet_tf.config.pretraining import PretrainingJobOptions, PretrainingOptions, RecordSettings
from xlnet_tf.config.training import BatchOptions, LoopOptions, OptimizerOptions
from xlnet_tf.errors import XLNetError

_DEFAULTS = {
    "train_batch_size": 16,
    "train_steps": 100_000,
    "learning_rate": 1e-4,
    "min_lr_ratio": 0.001,
    "dropout": 0.0,
    "dropatt": 0.0,
    # Only for --help: the records decide these.
    "seq_len": 0,
    "reuse_len": 0,
    "num_predict": None,
}

_IGNORED = {
    **IGNORED_DEVICE_FLAGS,
    "d_embed": (32, "embeddings are d_model wide"),
    "same_length": (False, "it concerns one-way attention only"),
    "summary_type": ("last", "pretraining has no summary"),
    "track_mean": (False, "the log always gives the mean loss"),
}


def _trains(flags: Flags) -> bool:
    options = flags.get(PretrainingJobOptions)
    if options.do_train is None:
        return not options.do_eval or "train_steps" in flags.typed
    return options.do_train


def check(flags: Flags) -> None:
    options, trains = flags.get(PretrainingJobOptions), _trains(flags)
    if not (trains or options.do_eval):
        raise XLNetError("There is nothing to do. Give --do_train or --do_eval.")
    if not options.record_info_dir and (trains or not options.eval_record_info_dir):
        raise XLNetError("Missing --record_info_dir.")
    if trains or not flags.typed.get("init_checkpoint"):
        flags.require("model_dir")
    if trains:
        outputs.check_model_folder(flags.typed["model_dir"])


def run(flags: Flags) -> None:
    from run_scripts.pretraining import PretrainingJob

    job = PretrainingJob(flags, _trains(flags))
    if job.trains:
        job.train()
    if job.request.do_eval:
        job.evaluate()


main = Command(
    __doc__,
    run,
    [
        PretrainingJobOptions,
        ModelPaths,
        PretrainingOptions,
        ModelConfig,
        RecordSettings,
        OptimizerOptions,
        BatchOptions,
        LoopOptions,
        WeightOptions,
        DeviceOptions,
    ],
    defaults=_DEFAULTS,
    ignored=_IGNORED,
    check=check,
)

if __name__ == "__main__":
    sys.exit(main())
