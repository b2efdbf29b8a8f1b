"""Fine-tunes, scores and runs a model that ranks candidates for a query.

    xlnet-tf run_ranking --train_file=train.csv --dev_file=dev.csv \\
        --init_checkpoint=xlnet-base-cased --model_dir=runs/ranking --do_train --do_eval

A file is CSV, TSV or JSON Lines, with a row for each query and candidate. --do_predict writes a
TREC run file.
"""

import sys
from collections.abc import Sequence
from typing import Any

from run_scripts import fine_tuning_flags, own_data
from xlnet_tf.cli.command import Command
from xlnet_tf.cli.flags import Flags
from xlnet_tf.config.ranking import RankingSettings
from xlnet_tf.config.tables import DataFiles, RankingTableOptions
from xlnet_tf.data.examples import Query
from xlnet_tf.errors import XLNetError


def run(flags: Flags) -> None:
    from run_scripts.fine_tuning import FineTuning
    from xlnet_tf import files
    from xlnet_tf.data.ranking import read_queries, write_qrels, write_run
    from xlnet_tf.tasks.ranking import RankingTask

    job = FineTuning(flags)
    task = job.make_task(RankingTask)

    def read(path: str, need_labels: bool) -> list[Query]:
        return read_queries(path, task.settings, flags.get(RankingTableOptions), need_labels)

    def write(split: str, queries: Sequence[Query], predictions: Sequence[Any]) -> list[str]:
        run_path, qrels_path = (files.join(job.predict_dir, split + s) for s in (".run", ".qrels"))
        write_run(run_path, queries, map(task.ranking, queries, predictions))
        if _grades(queries) == {None}:
            files.remove(qrels_path)  # One that another file left would not fit this run.
            return [run_path]
        write_qrels(qrels_path, queries)
        return [run_path, qrels_path]

    path = flags.get(DataFiles).train_file
    training = read(path, True) if job.training.do_train else []
    check_grades(path, training, task.settings.ranking_loss)
    own_data.run_splits(job, training, read, write)


def check_grades(path: str, queries: Sequence[Query], ranking_loss: str) -> None:
    """Refuses training data from which the pointwise loss can learn nothing."""
    is_one_sided = len({(grade or 0) > 0 for grade in _grades(queries)}) == 1
    if is_one_sided and ranking_loss == "pointwise":
        raise XLNetError(
            f"{path} needs both relevant candidates, from 1 up, and others, with 0. "
            "For grades that are all above 0, pass --ranking_loss=listwise."
        )


def _grades(queries: Sequence[Query]) -> set[int | None]:
    return {candidate.relevance for query in queries for candidate in query.candidates}


main = Command(
    __doc__,
    run,
    [DataFiles, RankingSettings, RankingTableOptions, *fine_tuning_flags.GROUPS],
    check=own_data.check,
)

if __name__ == "__main__":
    sys.exit(main())
