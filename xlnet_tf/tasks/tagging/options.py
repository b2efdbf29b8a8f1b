"""The options of a tagger."""

from collections.abc import Sequence
from dataclasses import dataclass

from xlnet_tf.data.options import TaggedOptions
from xlnet_tf.options import setting
from xlnet_tf.task_options import ConfidenceOptions, TaskOptions
from xlnet_tf.training.options import LossOptions, TeacherOptions


@dataclass(frozen=True)
class TaggingOptions(ConfidenceOptions, TeacherOptions, LossOptions, TaggedOptions, TaskOptions):
    """Its `labels` are the kinds of entity, such as PER and LOC."""

    head_scope: str = setting("tagging")
    """In a checkpoint, the last layer is `model/<head_scope>/logit`."""

    @property
    def logit_names(self) -> Sequence[str]:
        """The tags. Whatever the data's scheme, a model's is IOB2."""
        return ("O", *(f"{prefix}-{label}" for label in self.labels for prefix in "BI"))
