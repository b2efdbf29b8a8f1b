"""The options of extractive question answering."""

from dataclasses import dataclass

from xlnet_tf.config.options import option
from xlnet_tf.config.task import TaskSettings


@dataclass(frozen=True)
class SquadSettings(TaskSettings):
    """How passages are cut into windows, and how answers are chosen."""

    doc_stride: int = option(128, "Tokens between the starts of a passage's windows.", minimum=1)
    max_query_length: int = option(64, "Most tokens kept of a question.", minimum=1)
    max_answer_length: int = option(64, "Most tokens in an answer.", minimum=1)
    start_n_top: int = option(5, "Starts to try in each window.", minimum=1)
    end_n_top: int = option(5, "Ends to try for each start.", minimum=1)
    n_best_size: int = option(5, "Candidate answers to keep for a question.", minimum=1)
    no_answer_threshold: float = option(0.0, "Null odds above this mean that there is no answer.")
