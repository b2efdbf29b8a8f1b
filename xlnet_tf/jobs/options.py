"""What the jobs that train are asked to do, and where they find and leave their files."""

from dataclasses import dataclass

from xlnet_tf.checkpoints.source import SourceOptions
from xlnet_tf.devices.options import DeviceOptions
from xlnet_tf.model.options import AdaptingOptions, WeightOptions
from xlnet_tf.options import option
from xlnet_tf.text.options import AddedTokens
from xlnet_tf.training.options import BatchOptions, LoopOptions, OptimizerOptions

_RESULTS = "Scoring and predicting"


@dataclass(frozen=True)
class TrainingOptions(
    DeviceOptions,
    WeightOptions,
    LoopOptions,
    BatchOptions,
    OptimizerOptions,
    AddedTokens,
    SourceOptions,
):
    """What fine-tuning and pretraining share."""

    section = "The model"

    model_dir: str = option("", "The folder of the trained model, and of its training.")
    init_checkpoint: str | None = option(
        None, "The model to start from: a folder, a zip, a checkpoint, or xlnet-base-cased."
    )
    do_train: bool = option(False, "Train, or go on training.")
    do_eval: bool = option(False, "Score the model on --eval_split.", section=_RESULTS)


@dataclass(frozen=True)
class FineTuningOptions(AdaptingOptions, TrainingOptions):
    section = _RESULTS

    recipe: str = option(
        "",
        "The paper's settings for a task, such as rte or squad. Other options win over them.",
        section=OptimizerOptions.section,
    )
    output_dir: str = option(
        "", "Where to cache features; by default, in the user's own cache.", section="The data"
    )
    overwrite_data: bool = option(
        False, "Make features anew, even if they are cached.", section="The data"
    )
    do_prepro: bool = option(
        False, "Only cache the features. Training does that by itself.", section="The data"
    )
    eval_split: str = option("dev", "The data to score and to predict.", choices=("dev", "test"))
    eval_batch_size: int = option(128, "Rows in a step of evaluation.", minimum=1)
    eval_all_ckpt: bool = option(False, "Score every checkpoint, and keep the best.")
    do_predict: bool = option(False, "Write predictions into --predict_dir.")
    predict_dir: str | None = option(None, "Where to write them; by default, in --model_dir.")
    predict_ckpt: str | None = option(
        None, "The checkpoint to predict with, if not the one that --model_dir stands for."
    )
    predict_batch_size: int = option(128, "Rows in a step of prediction.", minimum=1)
