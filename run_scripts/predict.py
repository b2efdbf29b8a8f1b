"""Runs a trained model of any task, or its export in ONNX or LiteRT, over a file.

    xlnet-tf predict --model_dir=runs/sst-2 --input_file=reviews.txt --output_file=labels.jsonl
    xlnet-tf predict --model_dir=runs/sst-2 --text="A fine film."
    xlnet-tf predict --model_dir=runs/sst-2 --input_file=new.txt --output_file=why.html --explain

The input is a table with the task's fields, such as text and text_pair; or, for one field, plain
text with an example a line. The output has a row for each of the input's, in order.
"""

import sys

from xlnet_tf import files
from xlnet_tf.cli.command import Command
from xlnet_tf.cli.jobs import runs_a_checkpoint
from xlnet_tf.config.devices import DeviceOptions
from xlnet_tf.config.explanation import ExplanationChoice, ExplanationOptions
from xlnet_tf.config.given import Given
from xlnet_tf.config.jobs import ChangedSettings, PredictOptions
from xlnet_tf.data.options import OutputOptions, PredictionColumns, TableOptions
from xlnet_tf.data.writing import check_name_to_write
from xlnet_tf.errors import XLNetError
from xlnet_tf.jobs import outputs


def check(given: Given) -> None:
    given.require("model_dir")
    given.get(TableOptions)
    options = given.get(PredictOptions)
    if options.text is None:
        given.require("input_file", "output_file", reason="without --text")
    elif clash := {"input_file", "input_columns", "keep_columns"} & given.values.keys():
        raise XLNetError(f"Give --text or --{min(clash)}, not both.")
    if options.text is None and options.text_pair is not None:
        raise XLNetError("--text_pair goes with --text. For a file, see --input_columns.")
    if (idle := given.among(ExplanationOptions)) and not given.get(ExplanationChoice).explain:
        raise XLNetError(f"--{min(idle)} goes with --explain.")
    if options.output_file not in ("", files.STANDARD_STREAM):
        outputs.check_file(options.output_file, given)
        check_name_to_write(options.output_file)


def run(given: Given) -> None:
    from xlnet_tf.jobs.prediction import predict_file

    predict_file(given)


main = Command(
    __doc__,
    run,
    [
        PredictOptions,
        PredictionColumns,
        OutputOptions,
        ExplanationChoice,
        ExplanationOptions,
        ChangedSettings,
        TableOptions,
        DeviceOptions,
    ],
    check=check,
    needs_tensorflow=runs_a_checkpoint,
)

if __name__ == "__main__":
    sys.exit(main())
