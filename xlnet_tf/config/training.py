"""How a model is optimised, and how its run is logged and saved."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from xlnet_tf.config.options import Options, option
from xlnet_tf.errors import XLNetError

MAX_BATCH_SIZE = 65_536


@dataclass(frozen=True)
class OptimizerOptions(Options):
    section = "The optimizer"

    train_steps: int = option(1000, "Number of updates in the whole run.", minimum=1)
    learning_rate: float = option(
        1e-5, "The rate at the end of the warm-up.", minimum=0, maximum=10
    )
    warmup_steps: int = option(0, "Steps over which the rate rises from 0.", minimum=0)
    decay_method: str = option(
        "poly", "How the rate then falls: in a line, or by a cosine.", choices=("poly", "cos")
    )
    min_lr_ratio: float = option(
        0.0, "The last rate, as a share of the highest.", minimum=0, maximum=1
    )
    clip: float = option(1.0, "Largest norm of the gradient; 0 for no limit.", minimum=0)
    weight_decay: float = option(0.0, "Decoupled weight decay.", minimum=0)
    adam_epsilon: float = option(1e-8, "Adam's epsilon.", minimum=1e-30)
    lr_layer_decay_rate: float = option(
        1.0, "Each layer's factor, as a share of that of the layer above it.", minimum=0, maximum=1
    )
    layer_decay_on: str = option(
        "gradients",
        "What that factor scales: gradients as in the 2019 code, or rates as in the paper.",
        choices=("gradients", "rates"),
    )
    warmup_ratio: float | None = option(
        None,
        "The warm-up as a share of all steps, in place of --warmup_steps.",
        minimum=0,
        maximum=1,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.warmup_ratio is not None:
            object.__setattr__(self, "warmup_steps", round(self.warmup_ratio * self.train_steps))

    @classmethod
    def merge(cls, given: Mapping[str, Any], stored: Mapping[str, Any], *others: Any) -> Any:
        """Given steps of warm-up also win over a stored ratio."""
        if "warmup_steps" in given:
            stored = {**stored, "warmup_ratio": None}
        return super().merge(given, stored, *others)


@dataclass(frozen=True)
class BatchOptions(Options):
    section = "Batches"

    train_batch_size: int = option(
        8,
        "Rows in a step: for each device when fine-tuning on CPUs and GPUs, and in all on a TPU "
        "and in pretraining. With --global_batch_size, the most that a device takes at once.",
        minimum=1,
    )
    global_batch_size: int | None = option(None, "Rows in a step, on any hardware.", minimum=1)
    gradient_accumulation_steps: int = option(
        1, "Split each step's batch into this many parts, to save memory.", minimum=1
    )
    remat: bool = option(False, "Recompute each layer in the backward pass, to save memory.")


@dataclass(frozen=True)
class LoopOptions(Options):
    section = "Logging and saving"

    iterations: int = option(
        1000,
        "Steps between log lines; and the most in one call, where whole steps are compiled.",
        minimum=1,
    )
    save_steps: int | None = option(None, "Steps between checkpoints; 0 for none.", minimum=0)
    save_secs: float = option(
        1800.0, "Also save after this long, in a checkpoint that the next replaces.", minimum=0
    )
    max_save: int = option(0, "Checkpoints to keep; 0 for all.", minimum=0)
    eval_steps: int = option(
        0,
        "Steps between evaluations during training; 0 for none. The best model so far is kept "
        "in the folder best of --model_dir.",
        minimum=0,
    )
    best_metric: str | None = option(
        None, "The score by which checkpoints are compared; by default, the task's standard one."
    )
    early_stopping_patience: int = option(
        0,
        "Stop after this many evaluations in a row, of --eval_steps, without a better score; "
        "0 for never.",
        minimum=0,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.early_stopping_patience and not self.eval_steps:
            raise XLNetError("--early_stopping_patience counts evaluations. Give --eval_steps.")
