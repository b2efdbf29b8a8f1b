"""The settings of a model that tags words."""

from dataclasses import dataclass

from xlnet_tf.config.task import TaskSettings


@dataclass(frozen=True)
class TaggingSettings(TaskSettings):
    labels: tuple[str, ...] = ()
    """The kinds of entity, such as PER and LOC."""
    head_scope: str = "tagging"
    """In a checkpoint, the last layer is `model/<head_scope>/logit`."""

    @property
    def tags(self) -> tuple[str, ...]:
        """The tags in the order of the logits. Whatever the data's scheme, a model's is IOB2."""
        return ("O", *(f"{prefix}-{label}" for label in self.labels for prefix in "BI"))
