"""The options that every task has, and those that several of them share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from xlnet_tf import files
from xlnet_tf.data.options import ExampleOptions
from xlnet_tf.data.sources import Source
from xlnet_tf.data.splits import has_split, split_of
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.options import NOTHING, InMemory, Options, Values, option, run_option, setting
from xlnet_tf.text.options import RowOptions
from xlnet_tf.training.options import TeacherOptions

SPLITS = ("train", "dev", "test")
UNLABELLED = "unlabelled"
"""A further split, of texts that only a teacher labels."""


@dataclass(frozen=True)
class TaskOptions(RowOptions, ExampleOptions):
    """Where a task's data is, how it is read, and what its model keeps in `task.json`."""

    section = "The task"

    labels: tuple[str, ...] = setting((), inherited="with its labels")
    """The classes. They are found in the training data."""
    task_name: str | None = option(None, "Which task to use, of a model that has several.")
    train_file: str | InMemory = option("", "The examples to train on.", section="The data")
    dev_file: str | InMemory = option("", "The examples to evaluate on.", section="The data")
    test_file: str | InMemory = option(
        "", "The examples to predict, with or without labels.", section="The data"
    )
    dev_fraction: float = run_option(
        0.0,
        "Hold out this share of the training data as the dev set, with like shares of each label.",
        section="The data",
        minimum=0,
        maximum=0.9,
        fixed=True,
    )
    dev_seed: int | None = run_option(
        None,
        "Chooses what --dev_fraction holds out; by default, --seed.",
        section="The data",
        minimum=0,
        fixed=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("task_name", self.task_name and self.task_name.strip().lower())
        if self.dev_fraction and self.dev_file and "dev_fraction" in self.given:
            raise XLNetError(f"Give {flag('dev_file')} or {flag('dev_fraction')}, not both.")

    @property
    def outputs(self) -> Values:
        """The settings that say what the head's outputs mean. A student shares its teacher's."""
        return {"labels": self.labels}

    @property
    def logit_names(self) -> Sequence[str]:
        """What each output of the head stands for; none if they have no names."""
        return self.labels

    @property
    def holds_out(self) -> bool:
        """Whether the dev split is a part of the training data."""
        return self.dev_fraction > 0 and ("dev_fraction" in self.given or not self.source("dev"))

    @property
    def tunes(self) -> bool:
        """Whether the job is to call `Task.tune`."""
        return False

    def source(self, split: str) -> str | InMemory:
        """Returns where the examples of a split are; "" if that is not given.

        Without another dev set, training data that is a whole data set gives its own. A bucket is
        not asked, since that would load TensorFlow before its devices are chosen.
        """
        given = getattr(self, f"{split}_file", "")
        if given or split != "dev" or self.dev_fraction or not (train := self.train_file):
            return given
        is_remote = isinstance(train, str) and files.is_remote(train)
        return train if not is_remote and has_split(train, split) else ""

    def split_in(self, source: Source, split: str) -> Source:
        """Returns the examples of a split, where its source may be a whole data set."""
        return split_of(source, "train" if split == UNLABELLED else split)

    def to_read(self, split: str) -> Self:
        """Returns the options with which a split is read. Only training data needs weights."""
        return self if split == "train" else replace(self, weight_column="")

    def has(self, split: str) -> bool:
        return bool(self.source("train" if split == "dev" and self.holds_out else split))

    @property
    def splits(self) -> list[str]:
        """Those that have a source of their own."""
        return [split for split in SPLITS if self.source(split)]

    def source_option(self, split: str) -> str:
        """Returns the option to ask for if a split is missing."""
        return f"{split}_file"

    def allowed_labels(self, split: str) -> Sequence[str] | None:
        """Labels are found in the training data, or are a teacher's. Other data has no others."""
        is_open = split == "train" and not (isinstance(self, TeacherOptions) and self.teacher)
        return None if is_open else self.labels or None

    def answers_to(self, name: str) -> bool:
        """Whether `task_name=name` means the model that has these options."""
        return name == self.task_name

    @property
    def script_of_2019(self) -> str:
        """The script of the 2019 code that had this job, if one did."""
        return ""

    def job_defaults(self, given: Values) -> Values:
        """Returns defaults for the options of a job that has this task alone."""
        return NOTHING

    def implied(self, stored: Values, has_weight: Callable[[str], bool]) -> Values:
        """Returns the settings that follow from these options. A trained model must share them.

        Args:
            stored: That model's settings, if there is one.
            has_weight: Says whether the job's first checkpoint has a weight of some name.
        """
        return NOTHING


@dataclass(frozen=True)
class OwnTaskOptions(TaskOptions):
    """Those of a task that declares none."""

    head_scope: str = setting("")
    """The head's place in a checkpoint, if that is not the task's `kind`."""


@dataclass(frozen=True)
class ConfidenceOptions(Options):
    """For tasks that answer with probabilities. These change neither logits nor labels."""

    section = "Scoring and predicting"

    temperature: float = setting(1.0, decides_weights=False)
    """Divides the logits before they become probabilities."""
    min_confidence: float | None = setting(
        None,
        "Mark an answer as `uncertain` if its probability is below this. Evaluation then gives "
        "accuracy against coverage.",
        minimum=0,
        maximum=1,
        decides_weights=False,
    )
    calibrate: bool = option(
        False,
        "Fit a temperature on the dev set, so that probabilities say how often answers are right. "
        "It is stored with the checkpoint.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.temperature <= 0:
            raise XLNetError(f"temperature must be above 0, not {self.temperature}.")

    @property
    def tunes(self) -> bool:
        return self.calibrate

    @property
    def minds_confidence(self) -> bool:
        return self.temperature != 1 or self.min_confidence is not None

    def uncertainty(self, confidence: float) -> dict[str, bool]:
        """Returns an answer's `uncertain`, or nothing without a `min_confidence`."""
        least = self.min_confidence
        return {} if least is None else {"uncertain": bool(confidence < least)}
