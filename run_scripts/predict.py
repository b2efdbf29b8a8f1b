"""Runs a trained model of any task over a file.

    xlnet-tf predict --model_dir=runs/sst-2 --input_file=reviews.txt --output_file=labels.jsonl

The input is CSV, TSV or JSON Lines with the task's fields, such as text and text_pair; or, for one
field, plain text with an example a line. The output has a row for each of the input's, in order.
"""

import itertools
import os
import sys
from dataclasses import dataclass

from xlnet_tf.cli.command import Command
from xlnet_tf.cli.flags import Flags
from xlnet_tf.config.devices import DeviceOptions
from xlnet_tf.config.multitask import MemberChoice
from xlnet_tf.config.options import Options, option
from xlnet_tf.config.tables import TableOptions
from xlnet_tf.errors import XLNetError


@dataclass(frozen=True)
class PredictOptions(Options):
    model_dir: str = option("", "The trained model: its folder, or one of its checkpoints.")
    input_file: str = option("", "The examples.")
    output_file: str = option("", "Where to write: .csv, .tsv, .json, or else JSON Lines.")
    input_columns: tuple[str, ...] = option(
        (), "The input's names for the task's fields, in their order, if they differ."
    )
    predict_batch_size: int = option(32, "Rows in a step.", minimum=1)


@dataclass(frozen=True)
class ChangedSettings(MemberChoice):
    max_seq_length: int | None = option(None, "Most tokens in a row; by default, as in training.")
    mem_len: int | None = option(
        None, "Memory with which a classifier reads long texts; by default, as in training."
    )


def check(flags: Flags) -> None:
    flags.require("model_dir", "input_file", "output_file")
    flags.get(DeviceOptions)
    options = flags.get(PredictOptions)
    if os.path.realpath(options.input_file) == os.path.realpath(options.output_file):
        raise XLNetError("--output_file would overwrite --input_file.")


def run(flags: Flags) -> None:
    from xlnet_tf.data.tables import read_records, write_records
    from xlnet_tf.inference.loading import load

    options = flags.get(PredictOptions)
    changed = {name: flags.typed[name] for name in ChangedSettings.rules() if name in flags.typed}
    devices = flags.get(DeviceOptions).to_dict()
    model = load(options.model_dir, options.predict_batch_size, **devices, **changed)
    fields = model.task.input_fields
    columns = options.input_columns or fields
    may_be_pairs = getattr(model.task.settings, "pair", False) is None  # A model from elsewhere.
    if len(columns) != len(fields) and not (may_be_pairs and len(columns) == 2):
        raise XLNetError(f"--input_columns needs a name for each of: {', '.join(fields)}.")

    records = read_records(options.input_file, columns, flags.get(TableOptions))
    to_predict, to_copy = itertools.tee(records)
    answers = model.answers(model.task.example([r[c] for c in columns]) for r in to_predict)
    rows = ({**record, **answer} for answer, record in zip(answers, to_copy, strict=True))
    if model.replicas.is_chief:
        write_records(options.output_file, rows)
        print(f"Wrote {options.output_file}.")
    else:
        for _ in rows:  # This worker still has to compute its share.
            pass


main = Command(
    __doc__, run, [PredictOptions, ChangedSettings, TableOptions, DeviceOptions], check=check
)

if __name__ == "__main__":
    sys.exit(main())
