"""Tagging: CoNLL sentences in, and conlleval's columns out."""

from collections.abc import Mapping, Sequence
from typing import Any

from xlnet_tf.config.options import InMemory
from xlnet_tf.data.columns import Columns
from xlnet_tf.data.examples import Sentence
from xlnet_tf.data.lines import Oddities, suffix_of
from xlnet_tf.data.options import TaggedOptions
from xlnet_tf.data.sources import Source
from xlnet_tf.data.tables import read_table
from xlnet_tf.errors import XLNetError
from xlnet_tf.jobs.specs.spec import UNLABELLED, Answered, Settings, Split, TaskSpec, allowed_labels
from xlnet_tf.tasks.tagging.conll import write_conll
from xlnet_tf.tasks.tagging.reading import read_tagged
from xlnet_tf.tasks.tagging.scores import to_iob2
from xlnet_tf.text.words import word_spans


class TaggingSpec(TaskSpec):
    def read_split(self, split: str, known: Settings, labelled: bool) -> Split:
        if split == UNLABELLED:
            return Split(self._untagged(self.source(split)))
        source, allowed = self.source(split), allowed_labels(split, known) if labelled else None
        sentences, labels = read_tagged(source, self.given.get(TaggedOptions), allowed, labelled)
        if split == "train" and not labels:
            raise XLNetError(f"{source} has no entity to learn from: every tag is O.")
        return Split(sentences, {"labels": labels})

    def records(self, examples: Sequence[Any]) -> list[dict[str, Any]]:
        return [{"words": s.words, "tags": s.tags and to_iob2(s.tags)} for s in examples]

    def result_names(self) -> Sequence[str]:
        return [f"{self.split_to_predict}_predictions.conll"]

    def write(self, paths: Sequence[str], task: Any, answered: Answered) -> None:
        write_conll(paths[0], (_lines(sentence, answer) for sentence, answer in answered))

    def _untagged(self, source: Source) -> list[Sentence]:
        """Reads a `.txt` file as raw text, a sentence a line, and any other as a test file."""
        options = self.given.get(TaggedOptions)
        if isinstance(source, InMemory) or suffix_of(source) != ".txt":
            return [s._replace(tags=None) for s in read_tagged(source, options, tagged=False)[0]]
        rows = read_table(source, Columns(["text"]), options, Oddities(source))
        sentences = (Sentence(row["text"], word_spans(row["text"])) for _, row in rows)
        return [sentence for sentence in sentences if sentence.spans]


def _lines(sentence: Sentence, answer: Mapping[str, Any]) -> list[tuple[str, ...]]:
    """Returns each word with its true tag, if that is known, and its predicted one."""
    tags = [to_iob2(column) for column in (sentence.tags, answer["tags"]) if column]
    return list(zip(sentence.words, *tags, strict=True))
