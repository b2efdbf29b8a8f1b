"""How a text that is longer than one row is read."""

from dataclasses import dataclass

from xlnet_tf.config.options import Options, option
from xlnet_tf.config.task import MAX_SEQ_LENGTH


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
