"""`xlnet-tf train_vocabulary`"""

import logging
import os
import sys

from xlnet_tf.cli.command import Command
from xlnet_tf.options import Values, flags_of, resolve
from xlnet_tf.pretraining.options import VocabularyOptions

_log = logging.getLogger(__name__)


def _run(given: Values) -> None:
    from xlnet_tf import files
    from xlnet_tf.data.replacing import check_replaceable
    from xlnet_tf.pretraining.writing import corpus
    from xlnet_tf.pretraining.writing.vocabulary import learn_vocabulary

    options = resolve(VocabularyOptions, given)
    options.require("input_glob", "sp_path")
    # Nothing in a vocabulary says that it is ours, and a model is useless without its own.
    check_replaceable(options.sp_path, options.overwrite)
    paths = corpus.find_files(options.input_glob)
    files.make_folder(os.path.dirname(options.sp_path) or ".")
    files.write_bytes(options.sp_path, learn_vocabulary(paths, options))
    _log.info("Wrote %s", options.sp_path)


main = Command(
    "Learns a SentencePiece vocabulary, with XLNet's special symbols, from a corpus.",
    _run,
    flags_of(VocabularyOptions),
)

if __name__ == "__main__":
    sys.exit(main())
