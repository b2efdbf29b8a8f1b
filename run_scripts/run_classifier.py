"""Fine-tunes, scores and runs a classifier or a regression model.

On a benchmark:

    xlnet-tf run_classifier --task_name=sst-2 --data_dir=glue/SST-2 \\
        --init_checkpoint=xlnet-base-cased --model_dir=runs/sst-2 --do_train --do_eval

On your own table, or folder of classes:

    xlnet-tf run_classifier --train_file=train.csv --dev_file=dev.csv --label_column=topic \\
        --init_checkpoint=xlnet-base-cased --model_dir=runs/topics --do_train --do_eval
"""

import sys

from run_scripts.fine_tuning import command
from xlnet_tf.tasks.classification.task import ClassificationTask

_IGNORED = {"num_passes": (1, "the data is shuffled anew for each pass")}

main = command(ClassificationTask, __doc__, _IGNORED)

if __name__ == "__main__":
    sys.exit(main())
