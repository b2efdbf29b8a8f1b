"""Turns a file of texts into vectors: one for each text, word or token.

    xlnet-tf extract_features --model_dir=xlnet-base-cased --input_file=texts.txt \\
        --output_file=vectors.npy

NAME.npy is one float32 array, and NAME.index.jsonl beside it says what each row stands for. Any
other output is JSON Lines with a vector a line. With --mem_len, a text may have any length.
"""

import sys

from xlnet_tf.cli.command import Command
from xlnet_tf.cli.jobs import runs_a_checkpoint
from xlnet_tf.config.devices import DeviceOptions
from xlnet_tf.config.given import Given
from xlnet_tf.config.jobs import TextJobOptions
from xlnet_tf.config.vectors import LevelOptions, VectorSettings
from xlnet_tf.data.options import OutputOptions, TableOptions
from xlnet_tf.errors import XLNetError
from xlnet_tf.jobs import outputs

_LEVEL_OF_FLAG = {"pooling": "pooled", "pretokenized": "word"}


def check(given: Given) -> None:
    given.require("model_dir", "input_file", "output_file")
    path = given.get(TextJobOptions).output_file
    for output in filter(None, (path, _index_path(path))):
        outputs.check_file(output, given)
    given.get(TableOptions)
    given.get(VectorSettings)
    for name, level in _LEVEL_OF_FLAG.items():
        if given.values.get(name) and given.get(LevelOptions).level != level:
            raise XLNetError(f"--{name} is only for --level={level}.")


def run(given: Given) -> None:
    from xlnet_tf.jobs.texts import extract_features

    extract_features(given, _index_path(given.get(TextJobOptions).output_file))


def _index_path(output_file: str) -> str:
    """Returns where the records of a `.npy` file go; nothing for any other."""
    return f"{output_file[:-4]}.index.jsonl" if output_file.lower().endswith(".npy") else ""


main = Command(
    __doc__,
    run,
    [TextJobOptions, OutputOptions, TableOptions, LevelOptions, VectorSettings, DeviceOptions],
    check=check,
    needs_tensorflow=runs_a_checkpoint,
)

if __name__ == "__main__":
    sys.exit(main())
