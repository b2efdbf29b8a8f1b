"""How one task is learned. A run stores these with the task, and prediction needs none of them."""

import re
from dataclasses import dataclass

from xlnet_tf.config.options import InMemory, Options, option
from xlnet_tf.errors import XLNetError

BALANCED = "balanced"

_LABEL_AND_WEIGHT = re.compile(r"(.+?)[:=] *(-?\d*\.?\d+(?:e[-+]?\d+)?) *(?:,|$)", re.DOTALL)
_GREATEST_WEIGHT = 1e6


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

    class_weights: str = option(
        "",
        "`balanced`, so that all classes count alike however rare; or weights by label, such as "
        "fraud:5,other:0.5. A label that is not named has 1.",
        takes_dict=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.named_weights()

    def named_weights(self) -> list[tuple[str, float]]:
        """Returns the labels that were given a weight, as they were written, each with it."""
        listed = "" if self.class_weights == BALANCED else self.class_weights
        named = [(label, float(weight)) for label, weight in _LABEL_AND_WEIGHT.findall(listed)]
        are_in_range = all(0 <= weight <= _GREATEST_WEIGHT for _, weight in named)
        if _LABEL_AND_WEIGHT.sub("", listed) or not are_in_range:
            raise XLNetError(
                f"--class_weights takes {BALANCED}, or labels with weights from 0 to "
                f"{_GREATEST_WEIGHT:,.0f}, as in fraud:5,other:0.5. It cannot read {listed!r:.200}."
            )
        return named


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
