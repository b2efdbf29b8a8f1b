"""Fine-tunes, scores and runs a model that ranks candidates for a query.

    xlnet-tf run_ranking --train_file=train.csv --dev_file=dev.csv \\
        --init_checkpoint=xlnet-base-cased --model_dir=runs/ranking --do_train --do_eval

A file is CSV, TSV or JSON Lines, with a row for each query and candidate. --do_predict writes a
TREC run file.
"""

import sys
from collections.abc import Sequence
from typing import Any

from run_scripts import fine_tuning_flags
from xlnet_tf.cli.command import Command
from xlnet_tf.cli.flags import Flags
from xlnet_tf.config.ranking import RankingSettings
from xlnet_tf.config.tables import DataFiles, RankingTableOptions
from xlnet_tf.data.examples import Query


def check(flags: Flags) -> None:
    fine_tuning_flags.check(flags)
    fine_tuning_flags.check_task_name(flags)
    fine_tuning_flags.check_files(flags)


def run(flags: Flags) -> None:
    from run_scripts.fine_tuning import FineTuning
    from run_scripts.task_data import ranking_split
    from xlnet_tf import files
    from xlnet_tf.data.ranking import write_qrels, write_run
    from xlnet_tf.tasks.ranking import RankingTask

    job, split = FineTuning(flags, RankingTask), fine_tuning_flags.split_to_predict(flags)
    run_path, qrels_path = (job.prediction_path(split + end) for end in (".run", ".qrels"))

    def write(queries: Sequence[Query], predictions: Sequence[Any]) -> None:
        write_run(run_path, queries, map(job.task.ranking, queries, predictions))
        if any(c.relevance is not None for query in queries for c in query.candidates):
            write_qrels(qrels_path, queries)
            print(f"Wrote {run_path} and {qrels_path}.")
        else:
            files.remove(qrels_path)  # One that another file left would not fit this run.
            print(f"Wrote {run_path}.")

    job.run(ranking_split, write)


main = Command(
    __doc__,
    run,
    [DataFiles, RankingSettings, RankingTableOptions, *fine_tuning_flags.GROUPS],
    check=check,
)

if __name__ == "__main__":
    sys.exit(main())
