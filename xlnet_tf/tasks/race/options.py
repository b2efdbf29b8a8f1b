"""Where multiple-choice questions are, and how a row is shared between article and option."""

from dataclasses import dataclass

from xlnet_tf.data.options import TextColumns
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.model.options import SummaryOptions
from xlnet_tf.options import InMemory, Values, option, setting
from xlnet_tf.task_options import SPLITS, ConfidenceOptions, TaskOptions
from xlnet_tf.text.options import PassageOptions
from xlnet_tf.text.packing import room_for_text
from xlnet_tf.training.options import SmoothingOptions


@dataclass(frozen=True)
class RaceOptions(
    ConfidenceOptions, SmoothingOptions, SummaryOptions, TextColumns, PassageOptions, TaskOptions
):
    section = TextColumns.section

    max_qa_length: int = setting(
        128,
        "Most tokens kept of a question with one option, from their end.",
        section=TaskOptions.section,
        minimum=1,
        inherited="with its task",
    )
    data_dir: str = option(
        "", "The folder that has {train,dev,test}/{middle,high}/*.txt.", section="The data"
    )
    middle_only: bool = option(False, "Read only the middle-school questions.")
    high_only: bool = option(False, "Read only the high-school questions.")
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

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.middle_only and self.high_only:
            raise XLNetError(f"Give {flag('middle_only')} or {flag('high_only')}, not both.")
        if (self.middle_only or self.high_only) and not self.data_dir:
            raise XLNetError(
                f"{flag('middle_only')} and {flag('high_only')} choose among the folders of "
                f"{flag('data_dir')}."
            )

    @property
    def room(self) -> int:
        """Tokens in a row for the article, and for the question with one option."""
        return room_for_text(self.max_seq_length, 2)

    @property
    def question_limit(self) -> int:
        return min(self.max_qa_length, self.room - 1)

    @property
    def script_of_2019(self) -> str:
        return "run_race"

    def source(self, split: str) -> str | InMemory:
        return super().source(split) or (self.data_dir if split in SPLITS else "")

    def source_option(self, split: str) -> str:
        has_files = self.train_file or self.dev_file or self.test_file
        return super().source_option(split) if has_files else "data_dir"

    def job_defaults(self, given: Values) -> Values:
        return {"eval_batch_size": 32, "predict_batch_size": 32}
