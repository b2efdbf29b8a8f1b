"""Fine-tunes, scores and runs a tagger of named entities, on CoNLL files or tables.

    xlnet-tf run_ner --train_file=train.conll --dev_file=dev.conll \\
        --init_checkpoint=xlnet-base-cased --model_dir=runs/ner --do_train --do_eval

For raw text, use `xlnet-tf predict` with the trained model.
"""

import sys

from run_scripts.fine_tuning import command
from xlnet_tf.tasks.tagging.task import TaggingTask

main = command(TaggingTask, __doc__)

if __name__ == "__main__":
    sys.exit(main())
