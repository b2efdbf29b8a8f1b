"""Tagging: CoNLL sentences in, and conlleval's columns out."""

from collections.abc import Mapping, Sequence
from typing import Any

from xlnet_tf.data.options import TaggedOptions
from xlnet_tf.errors import XLNetError
from xlnet_tf.jobs.specs.spec import UNLABELLED, Answered, Settings, Split, TaskSpec, allowed_labels
from xlnet_tf.tasks.tagging.conll import write_conll
from xlnet_tf.tasks.tagging.reading import read_tagged, read_untagged
from xlnet_tf.tasks.tagging.scores import to_iob2
from xlnet_tf.tasks.tagging.tags import Sentence


class TaggingSpec(TaskSpec):
    def read_split(self, split: str, known: Settings, labelled: bool) -> Split:
        if split == UNLABELLED:
            return Split(read_untagged(self.source(split), self.given.get(TaggedOptions)))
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


def _lines(sentence: Sentence, answer: Mapping[str, Any]) -> list[tuple[str, ...]]:
    """Returns each word with its true tag, if that is known, and its predicted one."""
    tags = [to_iob2(column) for column in (sentence.tags, answer["tags"]) if column]
    return list(zip(sentence.words, *tags, strict=True))
