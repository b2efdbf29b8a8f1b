"""Adapts a language model to your texts, or pretrains one on records.

    xlnet-tf run_pretraining --train_file=text/train --dev_file=text/dev --model_dir=runs/mine \\
        --init_checkpoint=xlnet-base-cased

With --record_info_dir, the records' settings come from their files, and flags such as --seq_len
only choose among records.
"""

import sys

from run_scripts.fine_tuning import IGNORED_DEVICE_FLAGS
from xlnet_tf.cli.command import Command
from xlnet_tf.jobs.pretraining import FLAGS, pretrain

_IGNORED = {
    **IGNORED_DEVICE_FLAGS,
    "corpus_info_path": (None, "it is found beside the records"),
    "d_embed": (32, "embeddings are d_model wide"),
    "same_length": (False, "it concerns one-way attention only"),
    "summary_type": ("last", "pretraining has no summary"),
    "track_mean": (False, "the log always gives the mean loss"),
}

_SHOWN_DEFAULTS = {"record_info_dir": None, "seq_len": 0, "reuse_len": 0, "num_predict": None}

main = Command(__doc__, pretrain, FLAGS, _SHOWN_DEFAULTS, _IGNORED)

if __name__ == "__main__":
    sys.exit(main())
