"""A tagger's head as transformers stores it."""

from collections.abc import Iterator

import numpy as np

from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.checkpoints.heads import Head, Link, Shapes, dense, label_names, label_tables
from xlnet_tf.errors import XLNetError
from xlnet_tf.options import Values
from xlnet_tf.tasks.tagging.options import TaggingOptions

_THEIR_TAGS = "huggingface_tags"
"""In `task.json`, the tags as transformers had them, so as to give them back."""
_NEVER = 10
"""A tag that their head lacks gets a like tag's logit less this. So it is never chosen, and yet
fine-tuning can teach it."""


class TaggingHead(Head):
    architecture = "XLNetForTokenClassification"
    their_mark = "classifier.bias"
    pipeline = "token-classification"

    def links(self, config: ModelConfig, settings: Values) -> Iterator[Link]:
        options, theirs = TaggingOptions.from_dict(settings), self._their_tags(settings)
        ours = list(options.logit_names)
        likes = [[tag, f"B-{tag[2:]}", f"I-{tag[2:]}", theirs[0]] for tag in ours]
        rows = [theirs.index(next(filter(theirs.__contains__, like))) for like in likes]
        lowered = np.array([_NEVER * (tag not in theirs) for tag in ours], np.float32)
        scope = f"model/{options.head_scope}/logit"
        for link in dense(scope, "classifier", config.d_model, len(ours)):
            yield link._replace(
                as_ours=lambda w: w[rows] - lowered if w.ndim == 1 else w[:, rows],
                as_theirs=lambda w: w[..., list(map(ours.index, theirs))],
                their_outputs=len(theirs),
            )

    def to_theirs(self, settings: Values) -> dict[str, object]:
        return label_tables(self._their_tags(settings))

    def to_ours(self, theirs: Values, shapes: Shapes, known: Values) -> dict[str, object]:
        """Tags that are not all O, B- and I- are each read as a word's own."""
        tags = label_names(theirs, shapes[self.their_mark][0])
        if len(set(tags)) < len(tags):
            raise XLNetError("id2label names a tag twice.")
        kinds = [tag[2:] for prefix in ("B-", "I-") for tag in tags if tag.startswith(prefix)]
        of_words = bool(known.get("word_tags")) or not 0 < len(kinds) == len(set(tags) - {"O"})
        ours = {"labels": tags if of_words else list(dict.fromkeys(kinds)), "word_tags": of_words}
        is_in_order = tags == list(TaggingOptions.from_dict(ours).logit_names)
        return ours if is_in_order and _THEIR_TAGS not in known else ours | {_THEIR_TAGS: tags}

    def _their_tags(self, settings: Values) -> list[str]:
        ours, theirs = TaggingOptions.from_dict(settings).logit_names, settings.get(_THEIR_TAGS)
        return theirs if isinstance(theirs, list) and set(theirs) <= set(ours) else [*ours]
