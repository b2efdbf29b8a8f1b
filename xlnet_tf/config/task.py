"""What every task stores with its model."""

from dataclasses import dataclass

from xlnet_tf.config.options import Options, option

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
class TaggingSettings(TaskSettings):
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
        "With --mem_len, the most segments of a text that training and an export read.",
        minimum=1,
        maximum=4096,
        inherited="with its task",
    )
