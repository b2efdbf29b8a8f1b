"""The options of a tagger."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from xlnet_tf.data.options import TaggedOptions
from xlnet_tf.options import NOTHING, Values, setting
from xlnet_tf.task_options import ConfidenceOptions, TaskOptions
from xlnet_tf.tasks.tagging.tags import WORDS
from xlnet_tf.text.packing import room_for_text
from xlnet_tf.training.options import LossOptions, TeacherOptions


@dataclass(frozen=True)
class TaggingOptions(ConfidenceOptions, TeacherOptions, LossOptions, TaggedOptions, TaskOptions):
    """Its `labels` are the kinds of entity, such as PER and LOC, or else the words' tags."""

    head_scope: str = setting("tagging")
    """In a checkpoint, the last layer is `model/<head_scope>/logit`."""
    word_tags: bool | None = setting(None, fixed=True)
    """Whether each word has a tag of its own, and none is part of an entity. The data decides."""

    @classmethod
    def completed(cls, stored: Values) -> Values:
        """A model that does not say so tags entities."""
        return {"word_tags": False, **stored} if "labels" in stored else stored

    @property
    def room(self) -> int:
        """The most pieces in a window."""
        return room_for_text(self.max_seq_length, 1)

    @property
    def stride(self) -> int:
        return self.room // 2

    @property
    def outputs(self) -> Values:
        return {"labels": self.labels, "word_tags": bool(self.word_tags)}

    @property
    def logit_names(self) -> Sequence[str]:
        """The tags. Whatever the scheme of the data's entities, a model's is IOB2."""
        if self.word_tags:
            return self.labels
        return ("O", *(f"{prefix}-{label}" for label in self.labels for prefix in "BI"))

    def implied(self, stored: Values, has_weight: Callable[[str], bool]) -> Values:
        return {"word_tags": self.tag_scheme == WORDS} if "tag_scheme" in self.given else NOTHING
