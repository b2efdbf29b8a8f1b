"""The settings of a model for classes or for regression."""

import re
from dataclasses import dataclass

from xlnet_tf.config.options import Options, option
from xlnet_tf.config.task import ConfidenceSettings, LongTextSettings, SummarySettings
from xlnet_tf.data.options import TextColumns
from xlnet_tf.errors import XLNetError

_HEAD_NAME = re.compile(r"[\w-]*", re.ASCII)


@dataclass(frozen=True)
class ClassificationSettings(ConfidenceSettings, TextColumns, LongTextSettings, SummarySettings):
    section = "The task"

    labels: tuple[str, ...] = ()
    """The classes, in the order of the logits; none for regression."""
    pair: bool | None = None
    """Whether an example has two texts; None for a model from elsewhere that does not say."""
    head_scope: str = "classification"
    """In a checkpoint, the last layer is `model/<head_scope>/logit`."""
    task_name: str | None = option(None, "The data set, such as sst-2, mnli_matched or imdb.")
    multi_label: bool = option(False, "Any number of classes may apply to a text.", fixed=True)
    predict_threshold: float = option(
        0.0,
        "With two classes, by how much the second's logit must lead for it to be predicted. "
        "With --multi_label, the logit above which a class applies.",
        inherited="with its labels",
    )


@dataclass(frozen=True)
class HeadOptions(Options):
    """What a command is told about the head, beside the settings that are stored with it."""

    section = "The task"

    cls_scope: str | None = option(None, "The head's name in checkpoints, if not the task's.")
    is_regression: bool = option(False, "Predict a number. A known task needs no such flag.")

    def __post_init__(self) -> None:
        super().__post_init__()
        check_head_name("cls_scope", self.cls_scope)


def check_head_name(flag: str, name: str | None) -> None:
    if not _HEAD_NAME.fullmatch(name or ""):
        raise XLNetError(f"--{flag} may hold only letters, digits, _ and -, not {name!r}.")
