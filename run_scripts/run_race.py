"""Fine-tunes, scores and runs a model for multiple-choice questions, such as RACE's.

    xlnet-tf run_race --data_dir=RACE --init_checkpoint=xlnet-base-cased \\
        --model_dir=runs/race --do_train --do_eval
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from run_scripts import fine_tuning_flags
from xlnet_tf.cli.command import Command
from xlnet_tf.cli.flags import Flags
from xlnet_tf.config.options import Options, option
from xlnet_tf.config.race import RaceSettings
from xlnet_tf.errors import XLNetError


@dataclass(frozen=True)
class RaceOptions(Options):
    data_dir: str = option("", "The folder that has {train,dev,test}/{middle,high}/*.txt.")
    middle_only: bool = option(False, "Read only the middle-school questions.")
    high_only: bool = option(False, "Read only the high-school questions.")


def check(flags: Flags) -> None:
    fine_tuning_flags.check(flags)
    fine_tuning_flags.check_task_name(flags)
    flags.require("data_dir")
    options = flags.get(RaceOptions)
    if options.middle_only and options.high_only:
        raise XLNetError("Give --middle_only or --high_only, not both.")


def run(flags: Flags) -> None:
    from run_scripts.fine_tuning import FineTuning
    from run_scripts.task_data import race_split
    from xlnet_tf import files
    from xlnet_tf.tasks.race import RaceTask

    job = FineTuning(flags, RaceTask)
    path = job.prediction_path("logits.json")

    def write(questions: Sequence[Any], predictions: Sequence[Any]) -> None:
        logits = {q.id: p["logits"] for q, p in zip(questions, predictions, strict=True)}
        files.write_json(path, logits, indent=None)
        print(f"Wrote the logits of {len(logits)} questions to {path}.")

    job.run(race_split, write)


main = Command(
    __doc__,
    run,
    [RaceOptions, RaceSettings, *fine_tuning_flags.GROUPS],
    defaults={
        "max_seq_length": 512,
        "train_steps": 12_000,
        "learning_rate": 2e-5,
        "adam_epsilon": 1e-6,
        "eval_batch_size": 32,
        "predict_batch_size": 32,
    },
    ignored=fine_tuning_flags.IGNORED,
    check=check,
)

if __name__ == "__main__":
    sys.exit(main())
