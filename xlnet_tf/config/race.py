"""The options of multiple-choice reading comprehension."""

from dataclasses import dataclass

from xlnet_tf.config.options import option
from xlnet_tf.config.task import SummarySettings


@dataclass(frozen=True)
class RaceSettings(SummarySettings):
    """How a row is shared between the article and an option."""

    max_qa_length: int = option(
        128, "Most tokens kept of a question with one option, from their end.", minimum=1
    )
