"""Runs a trained model of any task over a file.

    xlnet-tf predict --model_dir=runs/sst-2 --input_file=reviews.txt --output_file=labels.jsonl

The input is CSV, TSV or JSON Lines with the task's fields, such as text and text_pair; or, for one
field, plain text with an example a line. The output has a row for each of the input's, in order.
"""

import itertools
import sys
from dataclasses import dataclass

from xlnet_tf.cli import outputs
from xlnet_tf.cli.command import Command
from xlnet_tf.cli.flags import Flags
from xlnet_tf.config.devices import DeviceOptions
from xlnet_tf.config.multitask import MemberChoice
from xlnet_tf.config.options import Options, option
from xlnet_tf.config.tables import TableOptions


@dataclass(frozen=True)
class PredictOptions(Options):
    model_dir: str = option("", "The trained model: its folder, or one of its checkpoints.")
    input_file: str = option("", "The examples.")
    output_file: str = option("", "Where to write: .csv, .tsv, .json, or else JSON Lines.")
    input_columns: tuple[str, ...] = option(
        (),
        "The input's names for the task's fields, in their order. By default, those of the "
        "training file, or else the fields' own.",
    )
    batch_size: int = option(32, "Rows in a step.", minimum=1)


@dataclass(frozen=True)
class ChangedSettings(MemberChoice):
    max_seq_length: int | None = option(None, "Most tokens in a row; by default, as in training.")
    mem_len: int | None = option(
        None, "Memory with which a classifier reads long texts; by default, as in training."
    )


def check(flags: Flags) -> None:
    flags.require("model_dir", "input_file", "output_file")
    flags.get(TableOptions)
    outputs.check_file(flags.typed["output_file"], flags)


def run(flags: Flags) -> None:
    from run_scripts.prediction_input import PredictionInput
    from xlnet_tf.data.tables import write_records
    from xlnet_tf.inference.loading import load

    options = flags.get(PredictOptions)
    model = load(
        options.model_dir, options.batch_size, **flags.given(ChangedSettings, DeviceOptions)
    )
    inputs = PredictionInput(
        options.input_file, options.input_columns, flags.get(TableOptions), model.task
    )
    to_predict, to_copy = itertools.tee(inputs)
    answers = model.answers(example for _, example in to_predict)
    rows = ({**cells, **answer} for answer, (cells, _) in zip(answers, to_copy, strict=True))
    if model.replicas.is_chief:
        write_records(options.output_file, rows)
        print(f"Wrote {options.output_file}.", file=sys.stderr)  # The file may be /dev/stdout.
    else:
        for _ in rows:  # This worker still has to compute its share.
            pass


main = Command(
    __doc__, run, [PredictOptions, ChangedSettings, TableOptions, DeviceOptions], check=check
)

if __name__ == "__main__":
    sys.exit(main())
