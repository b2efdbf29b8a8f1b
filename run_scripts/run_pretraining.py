"""Pretrains a model on records, and scores it on held-out ones.

    xlnet-tf run_pretraining --record_info_dir=records --model_dir=runs/mine \\
        --init_checkpoint=xlnet-base-cased --mem_len=384 --train_steps=10000 --do_eval

The records' settings come from their files. Flags such as --seq_len only choose among records.
"""

import sys

from xlnet_tf.cli.jobs import IGNORED_DEVICE_FLAGS, job_command

_IGNORED = {
    **IGNORED_DEVICE_FLAGS,
    "corpus_info_path": (None, "it is found beside the records"),
    "d_embed": (32, "embeddings are d_model wide"),
    "same_length": (False, "it concerns one-way attention only"),
    "summary_type": ("last", "pretraining has no summary"),
    "track_mean": (False, "the log always gives the mean loss"),
}

main = job_command("pretraining", __doc__, ignored=_IGNORED)

if __name__ == "__main__":
    sys.exit(main())
