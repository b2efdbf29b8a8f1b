"""What every task stores with its model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from xlnet_tf.config.options import Options, option
from xlnet_tf.errors import XLNetError

MAX_SEQ_LENGTH = 16_384


@dataclass(frozen=True)
class TextSettings(Options):
    """How text is cleaned. A model keeps these from its pretraining on."""

    section = "The task"

    uncased: bool = option(False, "Lower-case the text.", fixed=True)
    keep_accents: bool = option(False, "Leave accents on letters.", fixed=True)


@dataclass(frozen=True)
class TaskSettings(TextSettings):
    """The base of each task's settings, which `task.json` holds."""

    max_seq_length: int = option(
        128,
        "Most tokens in a row, special ones included.",
        minimum=5,
        maximum=MAX_SEQ_LENGTH,
        inherited="with its task",
    )
    clamp_len: int = option(
        -1, "If positive, longer distances count as this one.", inherited="always"
    )


@dataclass(frozen=True)
class SummarySettings(TaskSettings):
    """For tasks whose head reads one vector a row."""

    summary_type: str = option(
        "last",
        "How a row becomes one vector.",
        choices=("last", "first", "mean", "attn"),
        fixed=True,
        inherited="always",
    )
    use_summ_proj: bool = option(
        True, "Pass that vector through a tanh layer.", fixed=True, inherited="always"
    )


@dataclass(frozen=True)
class ConfidenceSettings(Options):
    """For tasks that answer with probabilities. These change neither logits nor labels."""

    section = "Scoring and predicting"

    temperature: float = 1.0
    """Divides the logits before they become probabilities. `--calibrate` fits it."""
    min_confidence: float | None = option(
        None,
        "Mark an answer as `uncertain` if its probability is below this. Evaluation then gives "
        "accuracy against coverage.",
        minimum=0,
        maximum=1,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.temperature <= 0:
            raise XLNetError(f"temperature must be above 0, not {self.temperature}.")

    @property
    def minds_confidence(self) -> bool:
        return self.temperature != 1 or self.min_confidence is not None

    @classmethod
    def merge(cls, given: Mapping[str, Any], stored: Mapping[str, Any], *others: Any) -> Any:
        """Of a checkpoint with several heads, it takes the temperature of its own."""
        if (key := temperature_key(stored)) in stored:
            stored = {**stored, "temperature": stored[key]}
        return super().merge(given, stored, *others)


def temperature_key(settings: Mapping[str, Any]) -> str:
    """Returns the name under which a checkpoint with several heads stores a task's temperature."""
    return f"{settings.get('head_scope', 'race')}/temperature"  # RACE's head has no scope.


@dataclass(frozen=True)
class TaggingSettings(ConfidenceSettings, TaskSettings):
    labels: tuple[str, ...] = ()
    """The kinds of entity, such as PER and LOC."""
    head_scope: str = "tagging"
    """In a checkpoint, the last layer is `model/<head_scope>/logit`."""

    @property
    def tags(self) -> tuple[str, ...]:
        """The tags in the order of the logits. Whatever the data's scheme, a model's is IOB2."""
        return ("O", *(f"{prefix}-{label}" for label in self.labels for prefix in "BI"))


@dataclass(frozen=True)
class MemorySettings(Options):
    section = "Long texts"

    mem_len: int = option(
        0,
        "If positive, a long text is not truncated, but read in segments of --max_seq_length, "
        "each of which also sees this many tokens before it.",
        minimum=0,
        maximum=MAX_SEQ_LENGTH,
        inherited="with its task",
    )


@dataclass(frozen=True)
class LongTextSettings(MemorySettings):
    max_segments: int = option(
        8,
        "With --mem_len, the most segments of a text that training reads, and a SavedModel takes.",
        minimum=1,
        maximum=4096,
        inherited="with its task",
    )
