"""The flags that all fine-tuning commands share, and their checks. No TensorFlow is needed."""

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
    """Refuses a command line that asks for nothing, or names no model."""
    flags.get(DeviceOptions)
    trains, typed = flags.get(FineTuningOptions).do_train, flags.typed
    if not (
        trains or flags.get(EvaluationOptions).do_eval or flags.get(PredictionOptions).do_predict
    ):
        raise XLNetError("There is nothing to do. Give --do_train, --do_eval or --do_predict.")
    if trains:
        flags.require("model_dir", reason="to train")
    elif not (typed.get("init_checkpoint") or typed.get("predict_ckpt")):
        flags.require("model_dir")
    if flags.get(PredictionOptions).do_predict and not typed.get("model_dir"):
        flags.require("predict_dir", reason="to predict")
    if "num_epochs" in typed and "train_steps" in typed:
        raise XLNetError("Give --num_epochs or --train_steps, not both.")
