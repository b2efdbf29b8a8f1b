"""Fine-tunes, scores and runs a tagger of named entities, on CoNLL files.

    xlnet-tf run_ner --train_file=train.conll --dev_file=dev.conll \\
        --init_checkpoint=xlnet-base-cased --model_dir=runs/ner --do_train --do_eval

For raw text, use `xlnet-tf predict` with the trained model.
"""

import sys
from collections.abc import Sequence
from typing import Any

from run_scripts import fine_tuning_flags, own_data
from xlnet_tf.cli.command import Command
from xlnet_tf.cli.flags import Flags
from xlnet_tf.config.tables import ConllOptions, DataFiles
from xlnet_tf.config.tagging import TaggingSettings
from xlnet_tf.data.examples import Sentence
from xlnet_tf.errors import XLNetError
from xlnet_tf.metrics.entities import to_iob2


def run(flags: Flags) -> None:
    from run_scripts.fine_tuning import FineTuning
    from xlnet_tf import files
    from xlnet_tf.data.conll import read_conll, write_conll
    from xlnet_tf.tasks.tagging import TaggingTask

    job, options, paths = FineTuning(flags), flags.get(ConllOptions), flags.get(DataFiles)
    if job.training.do_train:
        training, labels = read_conll(paths.train_file, options)
        if not labels:
            raise XLNetError(f"{paths.train_file} has no entity to learn from: every tag is O.")
    else:
        training, labels = [], own_data.stored_labels(job)
    job.make_task(TaggingTask, labels=labels)

    def read(path: str, need_labels: bool) -> list[Sentence]:
        return read_conll(path, options, labels if need_labels else None, need_labels)[0]

    def write(split: str, sentences: Sequence[Sentence], predictions: Sequence[Any]) -> list[str]:
        path = files.join(job.predict_dir, f"{split}_predictions.conll")
        write_conll(path, map(_lines, sentences, predictions))
        return [path]

    own_data.run_splits(job, training, read, write)


def _lines(sentence: Sentence, prediction: Any) -> list[tuple[str, ...]]:
    """Returns conlleval's columns: the word, its true tag if that is known, and the predicted."""
    tags = [to_iob2(column) for column in (sentence.tags, prediction["tags"]) if column]
    return list(zip(sentence.words, *tags, strict=True))


main = Command(
    __doc__,
    run,
    [DataFiles, ConllOptions, TaggingSettings, *fine_tuning_flags.GROUPS],
    check=own_data.check,
)

if __name__ == "__main__":
    sys.exit(main())
