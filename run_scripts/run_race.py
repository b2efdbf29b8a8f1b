"""Fine-tunes, scores and runs a model for multiple-choice questions, such as RACE's.

    xlnet-tf run_race --data_dir=RACE --init_checkpoint=xlnet-base-cased \\
        --model_dir=runs/race --do_train --do_eval

For a table, give --train_file, --dev_file or --test_file, and name its columns.
"""

import sys

from run_scripts.fine_tuning import command
from xlnet_tf.tasks.race.task import RaceTask

main = command(RaceTask, __doc__, of_2019={})

if __name__ == "__main__":
    sys.exit(main())
