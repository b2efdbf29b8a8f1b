"""`xlnet-tf train_vocabulary`"""

import logging
import os
import sys

from xlnet_tf.cli.command import Command
from xlnet_tf.options import Values, flags_of, resolve
from xlnet_tf.pretraining.options import CorpusOptions, VocabularyOptions

_log = logging.getLogger(__name__)


def _run(given: Values) -> None:
    from xlnet_tf import files
    from xlnet_tf.data.replacing import check_replaceable
    from xlnet_tf.pretraining.writing import corpus
    from xlnet_tf.pretraining.writing.vocabulary import learn_vocabulary

    corpus_options = resolve(CorpusOptions, given, derived={"input_glob": ""})
    options = resolve(VocabularyOptions, given)
    corpus_options.require("input_glob")
    options.require("sp_path")
    # Nothing in a vocabulary says that it is ours, and a model is useless without its own.
    check_replaceable(options.sp_path, options.overwrite)
    paths = corpus.find_files(corpus_options.input_glob)
    if "keep_accents" not in given:
        corpus.check_marks(paths, corpus_options)
    files.make_folder(os.path.dirname(options.sp_path) or ".")
    files.write_bytes(options.sp_path, learn_vocabulary(paths, corpus_options, options))
    _log.info("Wrote %s", options.sp_path)


main = Command(
    "Learns a SentencePiece vocabulary, with XLNet's special symbols, from a corpus.",
    _run,
    flags_of(CorpusOptions, VocabularyOptions),
    defaults={"input_glob": ""},
)

if __name__ == "__main__":
    sys.exit(main())
