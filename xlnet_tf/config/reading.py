"""The options of reading comprehension: SQuAD's spans, and RACE's multiple choice."""

from dataclasses import dataclass

from xlnet_tf.config.options import Options, option
from xlnet_tf.config.task import MAX_SEQ_LENGTH, ConfidenceSettings, SummarySettings, TaskSettings
from xlnet_tf.data.options import TextColumns


@dataclass(frozen=True)
class SquadSettings(TaskSettings):
    """How passages are cut into windows, and how answers are chosen."""

    doc_stride: int = option(
        128,
        "Tokens between the starts of a passage's windows.",
        minimum=1,
        maximum=MAX_SEQ_LENGTH,
        inherited="with its task",
    )
    max_query_length: int = option(
        64, "Most tokens kept of a question.", minimum=1, inherited="with its task"
    )
    max_answer_length: int = option(
        64, "Most tokens in an answer.", minimum=1, inherited="with its task"
    )
    start_n_top: int = option(
        5, "Starts to try in each window.", minimum=1, maximum=256, inherited="with its task"
    )
    end_n_top: int = option(
        5, "Ends to try for each start.", minimum=1, maximum=256, inherited="with its task"
    )
    n_best_size: int = option(
        5, "Candidate answers to keep for a question.", minimum=1, inherited="with its task"
    )
    no_answer_threshold: float = option(
        0.0, "Null odds above this mean that there is no answer.", inherited="with its task"
    )


@dataclass(frozen=True)
class SquadOptions(Options):
    """What a SQuAD job does beside training and predicting."""

    section = "Scoring and predicting"

    predict_file: str = option(
        "", "The questions to answer, as both dev and test file. With gold answers they are scored."
    )
    do_prepro: bool = option(False, "Only cache the features. Training does that by itself.")
    tune_threshold: bool = option(
        False,
        "Predict --predict_file, find its best no-answer threshold, and store that with the "
        "checkpoint.",
    )
    target_eval_key: str = option(
        "best_f1", "The score that --tune_threshold raises.", choices=("best_f1", "best_exact")
    )


@dataclass(frozen=True)
class RaceSettings(ConfidenceSettings, SummarySettings):
    """How a row is shared between the article and an option."""

    section = "The task"

    max_qa_length: int = option(
        128,
        "Most tokens kept of a question with one option, from their end.",
        minimum=1,
        inherited="with its task",
    )


@dataclass(frozen=True)
class ChoiceColumns(TextColumns):
    """Where a table has a multiple-choice question's parts."""

    text_column: str = option("context", "The column of the passage.")
    text_pair_column: str = option("question", "The column of the question; empty for none.")
    label_column: str = option(
        "label", "The column of the answer: an option's number, or its letter."
    )
    option_columns: tuple[str, ...] = option(
        (), "A column for each option, or one that lists them. By default, `options` does."
    )
    first_option: int | None = option(
        None,
        "Whether labels count the options from 0 or from 1. By default, as the labels show.",
        minimum=0,
        maximum=1,
    )


@dataclass(frozen=True)
class RaceOptions(Options):
    section = "Reading files"

    data_dir: str = option("", "The folder that has {train,dev,test}/{middle,high}/*.txt.")
    middle_only: bool = option(False, "Read only the middle-school questions.")
    high_only: bool = option(False, "Read only the high-school questions.")
