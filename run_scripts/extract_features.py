"""Turns a file of texts into vectors: one for each text, word or token.

    xlnet-tf extract_features --model_dir=xlnet-base-cased --input_file=texts.txt \\
        --output_file=vectors.npy

NAME.npy is one float32 array, and NAME.index.jsonl beside it says what each row stands for. Any
other output is JSON Lines with a vector a line. With --mem_len, a text may have any length.
"""

import sys

from xlnet_tf.cli.command import Command
from xlnet_tf.jobs.texts import ExtractionOptions, extract_features
from xlnet_tf.options import flags_of

main = Command(__doc__, extract_features, flags_of(ExtractionOptions))

if __name__ == "__main__":
    sys.exit(main())
