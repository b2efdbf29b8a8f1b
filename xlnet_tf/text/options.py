"""How text is cleaned, and how much of it a row holds."""

from dataclasses import dataclass

from xlnet_tf.options import Options, run_option, setting

MAX_SEQ_LENGTH = 16_384
PRETRAINED_LENGTH = 512
"""The releases were pretrained on rows of this many tokens."""


@dataclass(frozen=True)
class TextSettings(Options):
    """How text is cleaned. A model keeps these from its pretraining on."""

    section = "The task"

    uncased: bool = setting(False, "Lower-case the text.", fixed=True)
    keep_accents: bool = setting(False, "Leave accents on letters.", fixed=True)


@dataclass(frozen=True)
class AddedTokens(Options):
    section = "The model"

    add_tokens: tuple[str, ...] = run_option(
        (), "Markers such as [E1], each of which gets an id and is never split.", fixed=True
    )


@dataclass(frozen=True)
class RowOptions(TextSettings):
    max_seq_length: int = setting(
        128,
        "Most tokens in a row, special ones included. By default a model's own, or enough for "
        "the training texts, from 128 to 512.",
        follows_data=True,
        minimum=5,
        maximum=MAX_SEQ_LENGTH,
        inherited="with its task",
    )
    clamp_len: int = setting(
        -1, "If positive, longer distances count as this one.", inherited="always"
    )


@dataclass(frozen=True)
class PassageOptions(RowOptions):
    """For tasks whose rows hold as much of a passage as fits."""

    max_seq_length: int = setting(
        PRETRAINED_LENGTH,
        "Most tokens in a row, special ones included.",
        minimum=5,
        maximum=MAX_SEQ_LENGTH,
        inherited="with its task",
    )


@dataclass(frozen=True)
class MemoryOptions(Options):
    section = "Long texts"

    mem_len: int = setting(
        0,
        "If positive, a long text is not truncated, but read in segments of --max_seq_length, "
        "each of which also sees this many tokens before it.",
        minimum=0,
        maximum=MAX_SEQ_LENGTH,
        inherited="with its task",
    )
