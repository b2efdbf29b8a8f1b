"""Runs a trained model of any task over a file.

    xlnet-tf predict --model_dir=runs/sst-2 --input_file=reviews.txt --output_file=labels.jsonl

The input is CSV, TSV or JSON Lines with the task's fields, such as text and text_pair; or, for one
field, plain text with an example a line. The output has a row for each of the input's, in order.
"""

import sys

from xlnet_tf.cli.command import Command
from xlnet_tf.config.devices import DeviceOptions
from xlnet_tf.config.given import Given
from xlnet_tf.config.jobs import ChangedSettings, PredictOptions
from xlnet_tf.config.tables import TableOptions
from xlnet_tf.jobs import outputs


def check(given: Given) -> None:
    given.require("model_dir", "input_file", "output_file")
    given.get(TableOptions)
    outputs.check_file(given.values["output_file"], given)


def run(given: Given) -> None:
    from xlnet_tf.jobs.prediction import predict_file

    predict_file(given)


main = Command(
    __doc__, run, [PredictOptions, ChangedSettings, TableOptions, DeviceOptions], check=check
)

if __name__ == "__main__":
    sys.exit(main())
