"""The options of extractive question answering."""

from dataclasses import dataclass

from xlnet_tf.config.options import Options, option
from xlnet_tf.config.task import MAX_SEQ_LENGTH, TaskSettings


@dataclass(frozen=True)
class SquadSettings(TaskSettings):
    """How passages are cut into windows, and how answers are chosen."""

    doc_stride: int = option(
        128, "Tokens between the starts of a passage's windows.", minimum=1, maximum=MAX_SEQ_LENGTH
    )
    max_query_length: int = option(64, "Most tokens kept of a question.", minimum=1)
    max_answer_length: int = option(64, "Most tokens in an answer.", minimum=1)
    start_n_top: int = option(5, "Starts to try in each window.", minimum=1, maximum=256)
    end_n_top: int = option(5, "Ends to try for each start.", minimum=1, maximum=256)
    n_best_size: int = option(5, "Candidate answers to keep for a question.", minimum=1)
    no_answer_threshold: float = option(0.0, "Null odds above this mean that there is no answer.")


@dataclass(frozen=True)
class SquadOptions(Options):
    """The files of `run_squad`, and what it does beside training and predicting."""

    train_file: str = option("", "The questions to train on, in SQuAD's JSON format.")
    predict_file: str = option("", "The questions to answer. With gold answers they are scored.")
    do_prepro: bool = option(False, "Only cache the features. Training does that by itself.")
    tune_threshold: bool = option(
        False,
        "Predict --predict_file, find its best no-answer threshold, and store that with the "
        "checkpoint.",
    )
    target_eval_key: str = option(
        "best_f1", "The score that --tune_threshold raises.", choices=("best_f1", "best_exact")
    )
