"""Which model is exported, and what its export holds."""

from dataclasses import dataclass

from xlnet_tf.checkpoints.source import SourceOptions
from xlnet_tf.options import InMemory, Options, option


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
        (), "Matrices that stay float, such as ff/layer_2, beside any that the check finds."
    )
    max_output_error: float = option(
        0.1, "The most that int8 may move the outputs, as a share of their spread.", minimum=0
    )
    check_file: str | InMemory = option(
        "", "Labelled data, or for vectors texts, on which the export is compared with its model."
    )
    max_score_drop: float = option(
        0.01, "The most that the export may lose there, of a score out of 1.", minimum=0
    )
