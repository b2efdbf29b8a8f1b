"""The heads that read every token."""

from collections.abc import Iterator
from typing import Any

from xlnet_tf.checkpoints.huggingface.heads.head import (
    Head,
    Settings,
    Shapes,
    label_names,
    label_tables,
)
from xlnet_tf.checkpoints.huggingface.names import Link, dense, layer_norm
from xlnet_tf.config.model import ModelConfig
from xlnet_tf.config.task import TaggingSettings
from xlnet_tf.errors import XLNetError

_THEIR_TAGS = "huggingface_tags"
"""In `task.json`, the order that the tags had in transformers, so as to give it back."""


class LanguageModel(Head):
    architecture = "XLNetLMHeadModel"
    their_mark, our_mark = "lm_loss.bias", "model/lm_loss/bias"

    def links(self, config: ModelConfig, settings: Settings) -> Iterator[Link]:
        yield Link(self.our_mark, (self.their_mark,), (config.n_token,))


class Squad(Head):
    architecture = "XLNetForQuestionAnswering"
    kinds = ("squad",)
    their_mark, our_mark = "start_logits.dense.bias", "start_logits/dense/bias"

    def links(self, config: ModelConfig, settings: Settings) -> Iterator[Link]:
        width = config.d_model
        yield from dense("start_logits/dense", "start_logits.dense", width, 1)
        yield from layer_norm("end_logits/LayerNorm", "end_logits.LayerNorm", width)
        for part in ("end_logits", "answer_class"):
            yield from dense(f"{part}/dense_0", f"{part}.dense_0", 2 * width, width)
            yield from dense(f"{part}/dense_1", f"{part}.dense_1", width, 1, part == "end_logits")

    def to_theirs(self, settings: Settings) -> dict[str, Any]:
        return {key: settings[key] for key in ("start_n_top", "end_n_top") if key in settings}

    def to_ours(self, theirs: Settings, shapes: Shapes, known: Settings) -> dict[str, Any]:
        return self.to_theirs(theirs)


class Tagger(Head):
    architecture = "XLNetForTokenClassification"
    kinds = ("tagging",)
    their_mark = "classifier.bias"

    def links(self, config: ModelConfig, settings: Settings) -> Iterator[Link]:
        ours, theirs = TaggingSettings.from_dict(settings), self._their_tags(settings)
        scope, order = f"model/{ours.head_scope}/logit", tuple(map(theirs.index, ours.tags))
        for link in dense(scope, "classifier", config.d_model, len(order)):
            yield link._replace(order=order)

    def to_theirs(self, settings: Settings) -> dict[str, Any]:
        return label_tables(self._their_tags(settings))

    def to_ours(self, theirs: Settings, shapes: Shapes, known: Settings) -> dict[str, Any]:
        tags = label_names(theirs, shapes[self.their_mark][0])
        labels = [tag.removeprefix("B-") for tag in tags if tag.startswith("B-")]
        ours = list(TaggingSettings(labels=tuple(labels)).tags)
        if sorted(tags) != sorted(set(ours)):
            raise XLNetError("Its tags are not O, with B- and I- for each kind of entity.")
        return {"labels": labels} | ({} if tags == ours else {_THEIR_TAGS: tags})

    def _their_tags(self, settings: Settings) -> list[str]:
        ours, theirs = TaggingSettings.from_dict(settings).tags, settings.get(_THEIR_TAGS, ())
        return list(theirs if sorted(theirs) == sorted(ours) else ours)
