"""Converts a model to or from Hugging Face's format, strips it, or averages its checkpoints.

What is written holds the weights alone, without the optimizer's slots. A Hugging Face folder or
name is read like any other model. --uncased and the other settings of a task are for writing
Hugging Face's format from a checkpoint of the 2019 code, which does not record them.

  xlnet-tf convert_checkpoint --model_dir=run --output_dir=small --average_last=3
  xlnet-tf convert_checkpoint --model_dir=run --output_dir=hf --output_format=huggingface
"""

import sys

from xlnet_tf.cli.command import Command
from xlnet_tf.config.given import Given
from xlnet_tf.config.jobs import ConversionOptions
from xlnet_tf.config.multitask import MemberChoice
from xlnet_tf.config.task import SummarySettings
from xlnet_tf.errors import XLNetError
from xlnet_tf.jobs import outputs

_ORIGINAL_NAMES = {"model_dir": "clean_input_ckpt", "output_dir": "clean_output_model_dir"}


def check(given: Given) -> None:
    for name, original in _ORIGINAL_NAMES.items():
        if not given.values.get(original):
            given.require(name)
        elif given.values.get(name):
            raise XLNetError(f"--{original} is another name for --{name}. Give one of them.")
    options = given.get(ConversionOptions)
    outputs.check_folder(options.output_dir or options.clean_output_model_dir)
    if options.output_format != "huggingface":
        for name in given.among(SummarySettings, MemberChoice):
            raise XLNetError(f"--{name} is only for --output_format=huggingface.")


def run(given: Given) -> None:
    from xlnet_tf.jobs.conversion import convert

    path, architecture = convert(given)
    usage = f" In transformers: {architecture}.from_pretrained({path!r})" if architecture else ""
    print(f"Wrote {path}.{usage}")


main = Command(__doc__, run, [ConversionOptions, MemberChoice, SummarySettings], check=check)

if __name__ == "__main__":
    sys.exit(main())
