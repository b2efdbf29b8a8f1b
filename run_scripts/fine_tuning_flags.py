"""The flags that all fine-tuning commands share, and their checks. No TensorFlow is needed."""

from pathlib import Path

from xlnet_tf.cli import outputs
from xlnet_tf.cli.flags import Flags
from xlnet_tf.config.devices import IGNORED_DEVICE_FLAGS, DeviceOptions
from xlnet_tf.config.jobs import (
    EvaluationOptions,
    FineTuningOptions,
    ModelPaths,
    PredictionOptions,
)
from xlnet_tf.config.model import WeightOptions
from xlnet_tf.config.multitask import MemberChoice
from xlnet_tf.config.training import BatchOptions, LoopOptions, OptimizerOptions
from xlnet_tf.errors import XLNetError

GROUPS = (
    ModelPaths,
    FineTuningOptions,
    EvaluationOptions,
    PredictionOptions,
    OptimizerOptions,
    BatchOptions,
    LoopOptions,
    WeightOptions,
    DeviceOptions,
    MemberChoice,
)

IGNORED = {
    **IGNORED_DEVICE_FLAGS,
    "shuffle_buffer": (2048, "all the data is shuffled, anew for each pass"),
}


def check(flags: Flags) -> None:
    """Refuses a command line that asks for nothing, names no model, or contradicts itself."""
    trains, typed = flags.get(FineTuningOptions).do_train, flags.typed
    if not (trains or typed.get("do_eval") or typed.get("do_predict")):
        raise XLNetError("There is nothing to do. Give --do_train, --do_eval or --do_predict.")
    if trains:
        flags.require("model_dir", reason="to train")
        outputs.check_model_folder(typed["model_dir"])
        check_cache(flags)
    elif not (typed.get("init_checkpoint") or typed.get("predict_ckpt")):
        flags.require("model_dir")
    if typed.get("do_predict") and not typed.get("model_dir"):
        flags.require("predict_dir", reason="to predict")
    if "num_epochs" in typed and "train_steps" in typed:
        raise XLNetError("Give --num_epochs or --train_steps, not both.")
    if typed.get("best_metric") and not (typed.get("eval_steps") or typed.get("eval_all_ckpt")):
        raise XLNetError(
            "--best_metric compares checkpoints. Give --eval_steps or --eval_all_ckpt."
        )
    if typed.get("do_predict") and (trains or typed.get("do_eval")):
        _check_one_model(typed.get("predict_ckpt"), typed.get("model_dir"))


def _check_one_model(checkpoint: str | None, folder: str | None) -> None:
    if (
        checkpoint
        and folder
        and not Path(checkpoint).resolve().is_relative_to(Path(folder).resolve())
    ):
        raise XLNetError(
            "--predict_ckpt is not in --model_dir, and a command runs one model. Predict with it "
            "in a command of its own."
        )


def check_cache(flags: Flags) -> None:
    """A folder that is there may be read-only, and already hold the features."""
    if (cache := flags.typed.get("output_dir")) and not Path(cache).is_dir():
        outputs.check_folder(cache)


def check_task_name(flags: Flags) -> None:
    """For the commands in which `--task_name` only chooses among the tasks of a trained model."""
    if flags.typed.get("task_name") and flags.get(FineTuningOptions).do_train:
        raise XLNetError("--task_name chooses among a trained model's tasks. To train, drop it.")


def check_files(flags: Flags) -> None:
    """Refuses a command line that lacks a user's own file for something that it asks for."""
    typed = flags.typed
    if typed.get("do_train"):
        flags.require("train_file", reason="to train")
        if typed.get("eval_steps"):
            flags.require("dev_file", reason="for --eval_steps")
    if typed.get("do_eval"):
        split = flags.get(EvaluationOptions).eval_split
        flags.require(f"{split}_file", reason=f"for --do_eval with --eval_split={split}")
    if typed.get("do_predict"):
        flags.require(f"{split_to_predict(flags)}_file", reason="to predict")


def split_to_predict(flags: Flags) -> str:
    """Returns `--eval_split`; by default, dev for a data set, and test among a user's own files."""
    typed = flags.typed
    is_dev = (typed.get("data_dir") or typed.get("dev_file")) and not typed.get("test_file")
    return typed.get("eval_split", "dev" if is_dev else "test")
