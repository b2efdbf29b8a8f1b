"""Which model is exported, and what its export holds."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from xlnet_tf.config.classification import ClassificationSettings, HeadOptions
from xlnet_tf.config.generation import FillOptions, GeneratorSettings
from xlnet_tf.config.jobs import SourceOptions
from xlnet_tf.config.options import InMemory, Options, option, value_type
from xlnet_tf.config.reading import ChoiceColumns, RaceSettings, SquadSettings
from xlnet_tf.config.task import MAX_SEQ_LENGTH, LongTextSettings, SummarySettings
from xlnet_tf.data.options import (
    LabelledTableOptions,
    RankingTableOptions,
    TaggedOptions,
    TextColumns,
)


@dataclass(frozen=True)
class ExportOptions(SourceOptions):
    section = "The export"

    export_dir: str = option("", "The folder of numbered versions, to which one is added.")
    format: str = option(
        "saved_model",
        "For TensorFlow Serving; or for ONNX Runtime or LiteRT, which need no TensorFlow.",
        choices=("saved_model", "onnx", "litert"),
    )
    backbone_only: bool = option(False, "Export vectors, and leave out any head.")
    ids_only: bool = option(False, "Leave out the tokenizer, and with it TensorFlow Text's ops.")
    fixed_widths: bool = option(
        False, "Pad every output to its greatest width, so that the server may split requests."
    )
    pad_requests: bool = option(
        False,
        "Let a server that batches pad requests to one width. Only for trusted clients: an input "
        "with the wrong number of axes then aborts the server.",
    )
    max_windows: int = option(
        32,
        "Most windows read of a passage, or of a text to tag. A longer one is refused.",
        minimum=1,
        maximum=4096,
    )


@dataclass(frozen=True)
class PortableOptions(Options):
    section = "ONNX and LiteRT"

    quantize: str | None = option(
        None, "Store and multiply the large matrices as integers.", choices=("int8",)
    )
    float_matrices: tuple[str, ...] = option(
        (), "Matrices that stay float, such as ff/layer_2, layer_0 or word_embedding."
    )
    check_file: str | InMemory = option(
        "", "Labelled data, or for vectors texts, on which the export is compared with its model."
    )
    max_score_drop: float = option(
        0.01, "The most that the export may lose there, of a score out of 1.", minimum=0
    )


CHECK_READING = (
    TextColumns,
    LabelledTableOptions,
    TaggedOptions,
    RankingTableOptions,
    ChoiceColumns,
)
"""How `check_file` is read, whatever the task."""


def _without_defaults(group: type[Options], *names: str) -> Any:
    """Returns a group of the named options of `group`, or of all, that are None unless given."""
    fields = [
        (f.name, value_type(f) | None, dataclasses.field(default=None, metadata=f.metadata))
        for f in dataclasses.fields(group)
        if f.name in (names or group.rules())
    ]
    return dataclasses.make_dataclass(
        group.__name__, fields, bases=(Options,), frozen=True, namespace={"section": group.section}
    )


@dataclass(frozen=True)
class _ModelChoices(Options):
    section = "The task"

    task_name: str | None = option(
        None,
        "One task of a multi-task model. Or what the 2019 code trained a checkpoint for: squad, "
        "race, or a task of run_classifier.",
    )
    pair: bool | None = option(None, "Take text_pair too, for a classifier that does not say.")
    mem_len: int | None = option(
        None,
        "Tokens of memory: what a backbone returns and takes, or what a classifier reads long "
        "texts through.",
        minimum=0,
        maximum=MAX_SEQ_LENGTH,
    )
    normalize: bool | None = option(
        None, "Scale the vectors of a backbone's pooled signature to length 1."
    )


MODEL_SETTINGS = (
    _ModelChoices,
    _without_defaults(SummarySettings),
    _without_defaults(HeadOptions),
    _without_defaults(ClassificationSettings, "predict_threshold", "min_confidence"),
    _without_defaults(LongTextSettings, "max_segments"),
    _without_defaults(SquadSettings),
    _without_defaults(RaceSettings),
    _without_defaults(GeneratorSettings, "preamble"),
    _without_defaults(FillOptions),
)
"""The settings that an export may change, or that a checkpoint of the 2019 code lacks."""
