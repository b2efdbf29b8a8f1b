"""Fine-tunes, scores and runs a classifier or a regression model.

On a benchmark:

    xlnet-tf run_classifier --task_name=sst-2 --data_dir=glue/SST-2 \\
        --init_checkpoint=xlnet-base-cased --model_dir=runs/sst-2 --do_train --do_eval

On your own CSV, TSV or JSON Lines:

    xlnet-tf run_classifier --train_file=train.csv --dev_file=dev.csv --label_column=topic \\
        --init_checkpoint=xlnet-base-cased --model_dir=runs/topics --do_train --do_eval
"""

import sys
from types import ModuleType

from run_scripts import classify_benchmark, classify_own_data, fine_tuning_flags
from xlnet_tf.cli.command import Command
from xlnet_tf.cli.flags import Flags
from xlnet_tf.config.classification import ClassificationSettings, HeadOptions
from xlnet_tf.config.tables import DataFiles, LabelledTableOptions


def _part(flags: Flags) -> ModuleType:
    return classify_benchmark if flags.get(DataFiles) == DataFiles() else classify_own_data


def _with_plain_name(flags: Flags) -> Flags:
    name = flags.typed.get("task_name")
    return flags.updated(task_name=name.strip().lower()) if name else flags


def check(flags: Flags) -> None:
    flags.get(HeadOptions)
    flags.get(LabelledTableOptions)
    fine_tuning_flags.check(flags)
    _part(flags).check(_with_plain_name(flags))


def run(flags: Flags) -> None:
    _part(flags).run(_with_plain_name(flags))


main = Command(
    __doc__,
    run,
    [
        classify_benchmark.DataFolder,
        DataFiles,
        ClassificationSettings,
        HeadOptions,
        LabelledTableOptions,
        *fine_tuning_flags.GROUPS,
    ],
    ignored={
        **fine_tuning_flags.IGNORED,
        "num_passes": (1, "the data is shuffled anew for each pass"),
    },
    check=check,
)

if __name__ == "__main__":
    sys.exit(main())
