"""What a model is optimised for and how, and how its run is logged and saved."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.options import InMemory, Options, option, plain, run_option

MAX_BATCH_SIZE = 65_536
BALANCED = "balanced"

_LABEL_AND_WEIGHT = re.compile(r"(.+?)[:=] *(-?\d*\.?\d+(?:e[-+]?\d+)?) *(?:,|$)", re.DOTALL)
_GREATEST_WEIGHT = 1e6


@dataclass(frozen=True)
class OptimizerOptions(Options):
    section = "The optimizer"

    train_steps: int = run_option(
        1000,
        "Number of updates in the whole run. By default 3 epochs, and up to 20 of a small set.",
        minimum=1,
        follows_data=True,
    )
    num_epochs: float | None = option(
        None,
        "Passes over the training data, in place of --train_steps.",
        minimum=0.001,
        replaces="train_steps",
    )
    learning_rate: float = run_option(
        1e-5,
        "The rate at the end of the warm-up. By default 3e-5; 5e-4 with LoRA; 1e-4 to pretrain.",
        minimum=0,
        maximum=10,
        follows_data=True,
    )
    warmup_steps: int = run_option(
        0,
        "Steps over which the rate rises from 0. By default, a tenth of the run.",
        minimum=0,
        follows_data=True,
    )
    decay_method: str = run_option(
        "poly", "How the rate then falls: in a line, or by a cosine.", choices=("poly", "cos")
    )
    min_lr_ratio: float = run_option(
        0.0, "The last rate, as a share of the highest.", minimum=0, maximum=1
    )
    clip: float = run_option(1.0, "Largest norm of the gradient; 0 for no limit.", minimum=0)
    weight_decay: float = run_option(0.0, "Decoupled weight decay.", minimum=0)
    adam_epsilon: float = run_option(
        1e-8, "Adam's epsilon. By default 1e-6.", minimum=1e-30, follows_data=True
    )
    lr_layer_decay_rate: float = run_option(
        1.0, "Each layer's factor, as a share of that of the layer above it.", minimum=0, maximum=1
    )
    layer_decay_on: str = run_option(
        "gradients",
        "What that factor scales: by default rates, as in the paper; or gradients, as in 2019.",
        follows_data=True,
        choices=("gradients", "rates"),
    )
    warmup_ratio: float | None = run_option(
        None,
        "The warm-up as a share of all steps, in place of --warmup_steps.",
        replaces="warmup_steps",
        minimum=0,
        maximum=1,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.warmup_ratio is not None:
            self._set("warmup_steps", round(self.warmup_ratio * self.train_steps))


@dataclass(frozen=True)
class BatchOptions(Options):
    section = "Batches"

    train_batch_size: int = option(
        8,
        "Rows in a step: for each device when fine-tuning on CPUs and GPUs, and in all on a TPU "
        "and in pretraining. With --global_batch_size, the most that a device takes at once.",
        follows_data=True,
        minimum=1,
    )
    global_batch_size: int | None = option(
        None, "Rows in a step, on any hardware. By default 32, or fewer of a small set.", minimum=1
    )
    gradient_accumulation_steps: int = option(
        1,
        "Split each step's batch into this many parts, to save memory. By default, a batch of "
        "long rows is split.",
        minimum=1,
    )
    remat: bool = option(False, "Recompute each layer in the backward pass, to save memory.")


@dataclass(frozen=True)
class LoopOptions(Options):
    section = "Logging and saving"

    overwrite: bool = option(False, "Start anew, and delete the run that --model_dir holds.")
    iterations: int = option(
        1000,
        "Steps between log lines; and the most in one call, where whole steps are compiled. "
        "By default a fiftieth of the run, and at most 1000.",
        follows_data=True,
        minimum=1,
    )
    save_steps: int | None = option(None, "Steps between checkpoints; 0 for none.", minimum=0)
    save_secs: float = option(
        1800.0, "Also save after this long, in a checkpoint that the next replaces.", minimum=0
    )
    max_save: int = option(0, "Checkpoints to keep; 0 for all.", minimum=0)
    eval_steps: int = run_option(
        0,
        "Steps between evaluations during training, in place of epochs; 0 for none. The best "
        "model so far is kept in the folder best of --model_dir.",
        follows_data=True,
        minimum=0,
        decides_weights=False,
    )
    eval_each_epoch: bool = run_option(
        False,
        "Evaluate after each epoch, and keep the best model. That is the default with a dev set.",
        decides_weights=False,
        follows_data=True,
    )
    best_metric: str | None = run_option(
        None,
        "The score by which checkpoints are compared; by default, the task's standard one.",
        decides_weights=False,
    )
    greater_is_better: bool | None = run_option(
        None,
        "Which way --best_metric improves. By default upward, but for losses and errors.",
        decides_weights=False,
    )
    early_stopping_patience: int = option(
        0,
        "Stop after this many evaluations in a row without a better score; 0 for never.",
        minimum=0,
    )

    @property
    def validates(self) -> bool:
        return bool(self.eval_steps or self.eval_each_epoch)


@dataclass(frozen=True)
class SmoothingOptions(Options):
    section = "The loss"

    label_smoothing: float = run_option(
        0.0,
        "Spread this share of each label's probability over all classes.",
        minimum=0,
        maximum=0.99,
    )


@dataclass(frozen=True)
class LossOptions(SmoothingOptions):
    """For tasks whose classes have names."""

    class_weights: str | Mapping[str, float] = run_option(
        "",
        "`balanced`, so that all classes count alike however rare; or weights by label, such as "
        "fraud:5,other:0.5. A label that is not named has 1.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.class_weights not in ("", BALANCED):
            self._set("class_weights", _weights_by_label(self.class_weights))


def _weights_by_label(given: str | Mapping[str, float]) -> dict[str, float]:
    pairs: list[tuple[str, object]]
    if isinstance(given, str):
        is_whole = not _LABEL_AND_WEIGHT.sub("", given)
        pairs = [(label, float(weight)) for label, weight in _LABEL_AND_WEIGHT.findall(given)]
    else:
        is_whole, pairs = True, [(str(label), plain(weight)) for label, weight in given.items()]
    weights = {
        label: float(weight)
        for label, weight in pairs
        if isinstance(weight, int | float) and 0 <= weight <= _GREATEST_WEIGHT
    }
    if not is_whole or len(weights) < len(pairs):
        raise XLNetError(
            f"{flag('class_weights')} takes {BALANCED}, or labels, each once, with weights from 0 "
            f"to {_GREATEST_WEIGHT:,.0f}, as in fraud:5,other:0.5. It cannot read {given!r:.200}."
        )
    return weights


@dataclass(frozen=True)
class TeacherOptions(Options):
    section = "Learning from a teacher"

    teacher: str = run_option(
        "",
        "A trained model of this task, whose logits are learned as well.",
        decides_weights=False,  # Its weights' hash does, wherever they now lie.
    )
    teacher_task: str = run_option("", "Which task teaches, of a teacher that has several.")
    teacher_weight: float = run_option(
        0.5, "The teacher's share of a labelled example's loss.", minimum=0, maximum=1
    )
    teacher_temperature: float = run_option(
        2.0, "Divides both models' logits before they are compared.", minimum=0.1, maximum=100
    )
    unlabelled_file: str | InMemory = option("", "More texts, learned from the teacher alone.")
