"""What the commands that run a model without a task over raw text have in common."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from xlnet_tf.cli.flags import Flags
from xlnet_tf.config.options import Options, option
from xlnet_tf.config.tables import TableOptions
from xlnet_tf.errors import XLNetError

if TYPE_CHECKING:
    from xlnet_tf.checkpoints.source import ModelSource
    from xlnet_tf.data.text_file import TextFile


@dataclass(frozen=True)
class TextJobOptions(Options):
    model_dir: str = option("", "The model: a folder, a zip, a checkpoint, or xlnet-base-cased.")
    model_config_path: str | None = option(None, "The config, if not beside the checkpoint.")
    spiece_model_file: str | None = option(None, "The vocabulary, if not beside the checkpoint.")
    input_file: str = option("", "The texts: one a line, or CSV, TSV or JSON Lines.")
    text_column: str = option("text", "Where a table, or each JSON object, has the text.")
    output_file: str = option("", "Where to write. Its ending chooses the format.")


GROUPS = [TextJobOptions, TableOptions]


def check(flags: Flags, *other_outputs: str) -> None:
    flags.require("model_dir")
    flags.get(TableOptions)
    options = flags.get(TextJobOptions)
    for output in filter(None, (options.output_file, *other_outputs)):
        if os.path.isdir(output):
            raise XLNetError(f"{output} is a folder, and --output_file needs a file's name.")
        if options.input_file and os.path.realpath(options.input_file) == os.path.realpath(output):
            raise XLNetError(f"Writing {output} would overwrite --input_file.")


def open_texts(flags: Flags) -> "TextFile":
    from xlnet_tf.data.text_file import TextFile

    options = flags.get(TextJobOptions)
    return TextFile(options.input_file, options.text_column, flags.get(TableOptions))


def open_model(flags: Flags) -> "ModelSource":
    from xlnet_tf.checkpoints.source import ModelSource

    options = flags.get(TextJobOptions)
    return ModelSource.open(options.model_dir, options.model_config_path, options.spiece_model_file)


def typed(flags: Flags, *groups: type[Options]) -> dict[str, Any]:
    """Returns those options of `groups` that were typed, so that the model's own fill the rest."""
    return {name: flags.typed[name] for g in groups for name in g.rules() if name in flags.typed}
