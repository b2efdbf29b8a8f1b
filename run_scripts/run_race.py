"""Fine-tunes, scores and runs a model for multiple-choice questions, such as RACE's.

    xlnet-tf run_race --data_dir=RACE --init_checkpoint=xlnet-base-cased \\
        --model_dir=runs/race --do_train --do_eval

For a table, give --train_file, --dev_file or --test_file, and name its columns.
"""

import sys

from run_scripts import RECIPES
from xlnet_tf.cli.jobs import IGNORED_IN_FINE_TUNING, job_command

main = job_command("race", __doc__, ignored=IGNORED_IN_FINE_TUNING, recipes=RECIPES)

if __name__ == "__main__":
    sys.exit(main())
