"""How passages are cut into windows, and how answers are chosen."""

from dataclasses import dataclass

from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.options import InMemory, Values, option, setting
from xlnet_tf.task_options import TaskOptions
from xlnet_tf.text.options import MAX_SEQ_LENGTH, PassageOptions
from xlnet_tf.text.packing import room_for_text
from xlnet_tf.training.options import SmoothingOptions


def _for_answers(default: int, help: str, maximum: int = MAX_SEQ_LENGTH) -> int:
    return setting(
        default, help, minimum=1, maximum=maximum, inherited="with its task", decides_weights=False
    )


@dataclass(frozen=True)
class SquadOptions(SmoothingOptions, PassageOptions, TaskOptions):
    section = "The task"

    doc_stride: int = setting(
        128,
        "Tokens between the starts of a passage's windows.",
        minimum=1,
        maximum=MAX_SEQ_LENGTH,
        inherited="with its task",
    )
    max_query_length: int = setting(
        64, "Most tokens kept of a question.", minimum=1, inherited="with its task"
    )
    max_answer_length: int = _for_answers(64, "Most tokens in an answer.")
    start_n_top: int = _for_answers(5, "Starts to try in each window.", maximum=256)
    end_n_top: int = _for_answers(5, "Ends to try for each start.", maximum=256)
    n_best_size: int = _for_answers(5, "Candidate answers to keep for a question.")
    no_answer_threshold: float = setting(
        0.0,
        "Null odds above this mean that there is no answer. By default 0; but a model that was "
        "trained only on questions with answers never abstains.",
        follows_data=True,
        decides_weights=False,
    )
    predict_file: str = option(
        "",
        "The questions to answer, as both dev and test file. With gold answers they are scored.",
        section="The data",
    )
    tune_threshold: bool = option(
        False,
        "Find the best no-answer threshold on --predict_file, and store it with the checkpoint.",
    )
    target_eval_key: str = option(
        "best_f1", "The score that --tune_threshold raises.", choices=("best_f1", "best_exact")
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tune_threshold and "no_answer_threshold" in self.given:
            raise XLNetError(
                f"Give {flag('tune_threshold')} or {flag('no_answer_threshold')}, not both."
            )

    @property
    def room(self) -> int:
        """Tokens in a row for the passage and the question together."""
        return room_for_text(self.max_seq_length, 2)

    @property
    def question_limit(self) -> int:
        return min(self.max_query_length, self.room - 1)

    @property
    def tunes(self) -> bool:
        return self.tune_threshold

    @property
    def script_of_2019(self) -> str:
        return "run_squad"

    def source(self, split: str) -> str | InMemory:
        return super().source(split) or (self.predict_file if split in ("dev", "test") else "")

    def source_option(self, split: str) -> str:
        return "train_file" if split == "train" else "predict_file"

    def job_defaults(self, given: Values) -> Values:
        """The 2019 script trains unless told not to. Here it does unless it has only to predict."""
        uses_model = self.tune_threshold or given.get("do_predict") or given.get("do_eval")
        return {
            "do_train": bool(self.train_file or not uses_model),
            "do_predict": self.tune_threshold,
            "max_save": 5,
            "predict_dir": "",
            "eval_batch_size": 32,
            "predict_batch_size": 32,
            "lr_layer_decay_rate": 0.75,
        }
