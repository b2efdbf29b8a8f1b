"""What the commands that run a model without a task over raw text have in common."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from xlnet_tf.cli import outputs
from xlnet_tf.cli.flags import Flags
from xlnet_tf.config.jobs import SourceOptions
from xlnet_tf.config.options import option
from xlnet_tf.config.tables import TableOptions

if TYPE_CHECKING:
    from xlnet_tf.checkpoints.source import ModelSource
    from xlnet_tf.data.text_file import TextFile


@dataclass(frozen=True)
class TextJobOptions(SourceOptions):
    input_file: str = option("", "The texts: one a line, or CSV, TSV or JSON Lines.")
    text_column: str = option("text", "Where a table, or each JSON object, has the text.")
    output_file: str = option("", "Where to write. Its ending chooses the format.")


GROUPS = [TextJobOptions, TableOptions]


def check(flags: Flags, *other_outputs: str) -> None:
    flags.require("model_dir")
    flags.get(TableOptions)
    for path in filter(None, (flags.typed.get("output_file"), *other_outputs)):
        outputs.check_file(path, flags)


def open_texts(flags: Flags) -> "TextFile":
    from xlnet_tf.data.text_file import TextFile

    options = flags.get(TextJobOptions)
    return TextFile(options.input_file, options.text_column, flags.get(TableOptions))


def open_model(flags: Flags) -> "ModelSource":
    from xlnet_tf.checkpoints.source import ModelSource

    options = flags.get(TextJobOptions)
    return ModelSource.open(options.model_dir, options.model_config_path, options.spiece_model_file)
