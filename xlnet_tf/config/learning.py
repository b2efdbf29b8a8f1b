"""How one task is learned. A run stores these with the task, and prediction needs none of them."""

import math
import re
from dataclasses import dataclass

from xlnet_tf.config.options import InMemory, Options, option
from xlnet_tf.errors import XLNetError

BALANCED = "balanced"

_LABEL_AND_WEIGHT = re.compile(r"(?P<label>.+)[:=](?P<weight>[^:=]+)", re.DOTALL)


@dataclass(frozen=True)
class HoldOutOptions(Options):
    section = "Training data"

    dev_fraction: float = option(
        0.0,
        "Hold out this share of the training data as the dev set, with like shares of each label.",
        minimum=0,
        maximum=0.9,
        fixed=True,
    )
    dev_seed: int | None = option(
        None, "Chooses what --dev_fraction holds out; by default, --seed.", minimum=0, fixed=True
    )


@dataclass(frozen=True)
class SmoothingOptions(Options):
    section = "The loss"

    label_smoothing: float = option(
        0.0,
        "Spread this share of each label's probability over all classes.",
        minimum=0,
        maximum=0.99,
    )


@dataclass(frozen=True)
class LossOptions(SmoothingOptions):
    """For tasks whose classes have names."""

    class_weights: tuple[str, ...] = option(
        (),
        "`balanced`, so that all classes count alike however rare; or weights by label, such as "
        "fraud:5,other:0.5. A label that is not named has 1.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.named_weights()

    @property
    def is_balanced(self) -> bool:
        return self.class_weights == (BALANCED,)

    def named_weights(self) -> list[tuple[str, float]]:
        """Returns the labels that were given a weight, as they were written, each with it."""
        return [] if self.is_balanced else [_named_weight(str(e)) for e in self.class_weights]


def _named_weight(entry: str) -> tuple[str, float]:
    match = _LABEL_AND_WEIGHT.fullmatch(entry)
    try:
        if match and math.isfinite(weight := float(match["weight"])) and weight >= 0:
            return match["label"], weight
    except ValueError:
        pass
    raise XLNetError(
        f"--class_weights takes {BALANCED}, or labels with weights from 0 up, as in "
        f"fraud:5,other:0.5. It cannot read {entry!r}."
    )


@dataclass(frozen=True)
class TeacherOptions(Options):
    section = "Learning from a teacher"

    teacher: str = option("", "A trained model of this task, whose logits are learned as well.")
    teacher_task: str = option("", "Which task teaches, of a teacher that has several.")
    teacher_weight: float = option(
        0.5, "The teacher's share of a labelled example's loss.", minimum=0, maximum=1
    )
    teacher_temperature: float = option(
        2.0, "Divides both models' logits before they are compared.", minimum=0.1, maximum=100
    )
    unlabelled_file: str | InMemory = option("", "More texts, learned from the teacher alone.")
