"""Converts a model to or from Hugging Face's format, strips it, or averages its checkpoints.

What is written holds the weights alone, without the optimizer's slots. A Hugging Face folder or
name is read like any other model. --uncased and the other settings of a task are for writing
Hugging Face's format from a checkpoint of the 2019 code, which does not record them.

  xlnet-tf convert_checkpoint --model_dir=run --output_dir=small --average_last=3
  xlnet-tf convert_checkpoint --model_dir=run --output_dir=hf --output_format=huggingface
"""

import sys

from xlnet_tf.cli.command import Command
from xlnet_tf.jobs.conversion import FLAGS, write_copy
from xlnet_tf.options import Values


def run(given: Values) -> None:
    path, architecture = write_copy(given)
    usage = f" In transformers: {architecture}.from_pretrained({path!r})" if architecture else ""
    print(f"Wrote {path}.{usage}")


main = Command(__doc__, run, FLAGS)

if __name__ == "__main__":
    sys.exit(main())
