"""Fine-tunes, scores and runs a classifier or a regression model.

On a benchmark:

    xlnet-tf run_classifier --task_name=sst-2 --data_dir=glue/SST-2 \\
        --init_checkpoint=xlnet-base-cased --model_dir=runs/sst-2 --do_train --do_eval

On your own table, or folder of classes:

    xlnet-tf run_classifier --train_file=train.csv --dev_file=dev.csv --label_column=topic \\
        --init_checkpoint=xlnet-base-cased --model_dir=runs/topics --do_train --do_eval
"""

import sys

from run_scripts import RECIPES
from xlnet_tf.cli.jobs import IGNORED_IN_FINE_TUNING, job_command

_IGNORED = {**IGNORED_IN_FINE_TUNING, "num_passes": (1, "the data is shuffled anew for each pass")}

main = job_command("classification", __doc__, ignored=_IGNORED, recipes=RECIPES)

if __name__ == "__main__":
    sys.exit(main())
