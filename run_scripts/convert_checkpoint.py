"""Converts a model to or from Hugging Face's format, strips it, or averages its checkpoints.

What is written holds the weights alone, without the optimizer's slots. A Hugging Face folder or
name is read like any other model. --uncased and the other settings of a task are for writing
Hugging Face's format from a checkpoint of the 2019 code, which does not record them.

  xlnet-tf convert_checkpoint --model_dir=run --output_dir=small --average_last=3
  xlnet-tf convert_checkpoint --model_dir=run --output_dir=hf --output_format=huggingface
"""

import sys

from xlnet_tf.cli import outputs
from xlnet_tf.cli.command import Command
from xlnet_tf.cli.flags import Flags
from xlnet_tf.config.conversion import ConversionOptions
from xlnet_tf.config.multitask import MemberChoice
from xlnet_tf.config.task import SummarySettings
from xlnet_tf.errors import XLNetError

_ORIGINAL_NAMES = {"model_dir": "clean_input_ckpt", "output_dir": "clean_output_model_dir"}


def check(flags: Flags) -> None:
    for name, original in _ORIGINAL_NAMES.items():
        if not flags.typed.get(original):
            flags.require(name)
        elif flags.typed.get(name):
            raise XLNetError(f"--{original} is another name for --{name}. Give one of them.")
    options = flags.get(ConversionOptions)
    outputs.check_folder(options.output_dir or options.clean_output_model_dir)
    if options.output_format != "huggingface":
        for name in flags.given(SummarySettings, MemberChoice):
            raise XLNetError(f"--{name} is only for --output_format=huggingface.")


def run(flags: Flags) -> None:
    from xlnet_tf.checkpoints import conversion
    from xlnet_tf.checkpoints.source import ModelSource
    from xlnet_tf.tasks.multitask import chosen, no_choice
    from xlnet_tf.text.tokenizer import XLNetTokenizer

    options = flags.get(ConversionOptions)
    path = options.model_dir or options.clean_input_ckpt
    target = options.output_dir or options.clean_output_model_dir
    source = ModelSource.open(path, options.model_config_path, options.spiece_model_file)
    if options.spiece_model_file or options.output_format == "huggingface":
        XLNetTokenizer.from_file(source.vocabulary_path).check_fits(source.config.n_token)
    if options.output_format == "checkpoint":
        print(f"Wrote {conversion.to_checkpoint(source, target, options.average_last).prefix}.")
        return

    task_name = flags.get(MemberChoice).task_name
    task = source.task and chosen(source.task, task_name)
    if task_name and not task:
        raise no_choice(task_name)
    flags.get(SummarySettings, source.settings)  # Refuses a flag that contradicts the model.
    settings = flags.given(SummarySettings)
    architecture = conversion.to_huggingface(source, target, settings, options.average_last, task)
    print(f"Wrote {target}. In transformers: {architecture}.from_pretrained({target!r})")


main = Command(__doc__, run, [ConversionOptions, MemberChoice, SummarySettings], check=check)

if __name__ == "__main__":
    sys.exit(main())
