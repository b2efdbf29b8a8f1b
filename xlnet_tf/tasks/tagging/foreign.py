"""A tagger's head as transformers stores it."""

from collections.abc import Iterator

from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.checkpoints.heads import Head, Shapes, label_names, label_tables
from xlnet_tf.checkpoints.huggingface.names import Link, dense
from xlnet_tf.errors import XLNetError
from xlnet_tf.options import Values
from xlnet_tf.tasks.tagging.options import TaggingOptions

_THEIR_TAGS = "huggingface_tags"
"""In `task.json`, the order that the tags had in transformers, so as to give it back."""


class TaggingHead(Head):
    architecture = "XLNetForTokenClassification"
    their_mark = "classifier.bias"

    def links(self, config: ModelConfig, settings: Values) -> Iterator[Link]:
        ours, theirs = TaggingOptions.from_dict(settings), self._their_tags(settings)
        scope, order = f"model/{ours.head_scope}/logit", tuple(map(theirs.index, ours.logit_names))
        for link in dense(scope, "classifier", config.d_model, len(order)):
            yield link._replace(order=order)

    def to_theirs(self, settings: Values) -> dict[str, object]:
        return label_tables(self._their_tags(settings))

    def to_ours(self, theirs: Values, shapes: Shapes, known: Values) -> dict[str, object]:
        tags = label_names(theirs, shapes[self.their_mark][0])
        has_prefixes = any(tag[1:2] == "-" and tag[0] in "BIESLU" for tag in tags)
        if len(set(tags)) == len(tags) and (known.get("word_tags") or not has_prefixes):
            return {"labels": tags, "word_tags": True}
        labels = [tag.removeprefix("B-") for tag in tags if tag.startswith("B-")]
        ours = list(TaggingOptions(labels=tuple(labels)).logit_names)
        if sorted(tags) != sorted(set(ours)):
            raise XLNetError("Its tags are not O, with B- and I- for each kind of entity.")
        return {"labels": labels} if tags == ours else {"labels": labels, _THEIR_TAGS: tags}

    def _their_tags(self, settings: Values) -> list[str]:
        ours, theirs = TaggingOptions.from_dict(settings).logit_names, settings.get(_THEIR_TAGS)
        return theirs if isinstance(theirs, list) and sorted(theirs) == sorted(ours) else [*ours]
