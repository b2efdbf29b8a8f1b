"""Fine-tunes, scores and runs a tagger of named entities, on CoNLL files.

    xlnet-tf run_ner --train_file=train.conll --dev_file=dev.conll \\
        --init_checkpoint=xlnet-base-cased --model_dir=runs/ner --do_train --do_eval

For raw text, use `xlnet-tf predict` with the trained model.
"""

import sys
from collections.abc import Sequence
from typing import Any

from run_scripts import fine_tuning_flags
from xlnet_tf.cli.command import Command
from xlnet_tf.cli.flags import Flags
from xlnet_tf.config.tables import ConllOptions, DataFiles
from xlnet_tf.config.tagging import TaggingSettings
from xlnet_tf.data.examples import Sentence
from xlnet_tf.metrics.entities import to_iob2


def check(flags: Flags) -> None:
    fine_tuning_flags.check(flags)
    fine_tuning_flags.check_task_name(flags)
    fine_tuning_flags.check_files(flags)


def run(flags: Flags) -> None:
    from run_scripts.fine_tuning import FineTuning
    from run_scripts.task_data import tagging_split
    from xlnet_tf.data.conll import write_conll
    from xlnet_tf.tasks.tagging import TaggingTask

    job = FineTuning(flags, TaggingTask)
    path = job.prediction_path(f"{fine_tuning_flags.split_to_predict(flags)}_predictions.conll")

    def write(sentences: Sequence[Sentence], predictions: Sequence[Any]) -> None:
        write_conll(path, map(_lines, sentences, predictions))
        print(f"Wrote {path}.")

    job.run(tagging_split, write)


def _lines(sentence: Sentence, prediction: Any) -> list[tuple[str, ...]]:
    """Returns conlleval's columns: the word, its true tag if that is known, and the predicted."""
    tags = [to_iob2(column) for column in (sentence.tags, prediction["tags"]) if column]
    return list(zip(sentence.words, *tags, strict=True))


main = Command(
    __doc__, run, [DataFiles, ConllOptions, TaggingSettings, *fine_tuning_flags.GROUPS], check=check
)

if __name__ == "__main__":
    sys.exit(main())
