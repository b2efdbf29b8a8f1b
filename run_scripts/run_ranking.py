"""Fine-tunes, scores and runs a model that ranks candidates for a query.

    xlnet-tf run_ranking --train_file=train.csv --dev_file=dev.csv \\
        --init_checkpoint=xlnet-base-cased --model_dir=runs/ranking --do_train --do_eval

A table has a row for each query and candidate, or with --negative_column for each triple.
--do_predict writes a TREC run file.
"""

import sys

from run_scripts.fine_tuning import command
from xlnet_tf.tasks.ranking.task import RankingTask

main = command(RankingTask, __doc__)

if __name__ == "__main__":
    sys.exit(main())
