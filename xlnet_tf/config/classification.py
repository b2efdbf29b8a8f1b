"""The settings of a model for classes or for regression."""

from dataclasses import dataclass

from xlnet_tf.config.options import option
from xlnet_tf.config.task import SummarySettings


@dataclass(frozen=True)
class ClassificationSettings(SummarySettings):
    labels: tuple[str, ...] = ()
    """The classes, in the order of the logits; none for regression."""
    pair: bool = False
    """Whether an example has two texts."""
    head_scope: str = "classification"
    """In a checkpoint, the last layer is `model/<head_scope>/logit`."""
    task_name: str | None = option(None, "The data set, such as sst-2, mnli_matched or imdb.")
    predict_threshold: float = option(
        0.0, "With two classes, by how much the second's logit must lead for it to be predicted."
    )
