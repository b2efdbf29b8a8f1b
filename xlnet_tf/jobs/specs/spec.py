"""What every job, and every fine-tuning job, is asked to do."""

import abc
import functools
import logging
import types
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from xlnet_tf import files
from xlnet_tf.checkpoints.folder import TASK_FILE
from xlnet_tf.config.catalog import Kind
from xlnet_tf.config.given import Given
from xlnet_tf.config.jobs import (
    CalibrationOptions,
    EvaluationOptions,
    FineTuningOptions,
    ModelPaths,
    PredictionOptions,
)
from xlnet_tf.config.learning import HoldOutOptions, TeacherOptions
from xlnet_tf.config.multitask import MemberChoice
from xlnet_tf.config.options import InMemory
from xlnet_tf.config.training import LoopOptions
from xlnet_tf.data.holdout import hold_out
from xlnet_tf.data.options import BenchmarkFolder, DataFiles
from xlnet_tf.data.sources import Source
from xlnet_tf.errors import XLNetError
from xlnet_tf.jobs import outputs

_log = logging.getLogger(__name__)

Settings = Mapping[str, Any]
Answered = Sequence[tuple[Any, Mapping[str, Any]]]
"""Each example with its prediction."""

SPLITS = ("train", "dev", "test")
UNLABELLED = "unlabelled"
"""A further split, of texts that only a teacher labels."""


class Split(NamedTuple):
    examples: Sequence[Any]
    from_data: Settings = types.MappingProxyType({})
    """The settings that follow from the examples, such as their labels."""


class JobSpec(abc.ABC):
    trains: bool
    scores: bool

    def __init__(self, kind: Kind, given: Given) -> None:
        self.kind, self.given = kind, given
        self.paths, self.loop = given.get(ModelPaths), given.get(LoopOptions)
        self.prediction = given.get(PredictionOptions)
        if "warmup_ratio" in given and "warmup_steps" in given:
            raise XLNetError("Give --warmup_ratio or --warmup_steps, not both.")

    @abc.abstractmethod
    def check(self) -> None:
        """Refuses options that are missing or contradict each other."""


class FineTuningSpec(JobSpec):
    def __init__(self, kind: Kind, given: Given) -> None:
        super().__init__(kind, given)
        self.training, self.evaluation = given.get(FineTuningOptions), given.get(EvaluationOptions)
        self.trains, self.scores = self.training.do_train, self.evaluation.do_eval
        self.calibrates = given.get(CalibrationOptions).calibrate
        self.holds_out = given.get(HoldOutOptions).dev_fraction > 0
        """Whether the dev split is a part of the training data."""

    @abc.abstractmethod
    def has(self, split: str) -> bool:
        """Whether the options say where this split is."""

    def check(self) -> None:
        given, paths, prediction = self.given, self.paths, self.prediction
        if not (self.trains or self.scores or self.calibrates or prediction.do_predict):
            raise XLNetError("There is nothing to do. Give --do_train, --do_eval or --do_predict.")
        if self.trains:
            given.require("model_dir", reason="to train")
            outputs.check_model_folder(paths.model_dir)
            self.check_cache()
        elif not (paths.init_checkpoint or prediction.predict_ckpt):
            given.require("model_dir")
        if prediction.do_predict and not paths.model_dir:
            given.require("predict_dir", reason="to predict")
        if "num_epochs" in given and "train_steps" in given:
            raise XLNetError("Give --num_epochs or --train_steps, not both.")
        if self.loop.best_metric and not (self.loop.eval_steps or self.evaluation.eval_all_ckpt):
            raise XLNetError(
                "--best_metric compares checkpoints. Give --eval_steps or --eval_all_ckpt."
            )
        if prediction.do_predict and (self.trains or self.scores) and paths.model_dir:
            checkpoint = Path(prediction.predict_ckpt or paths.model_dir).resolve()
            if not checkpoint.is_relative_to(Path(paths.model_dir).resolve()):
                raise XLNetError(
                    "--predict_ckpt is not in --model_dir, and a job runs one model. Predict with "
                    "it in a job of its own."
                )

    @property
    def is_new_run(self) -> bool:
        """Whether the job trains, and its folder is known to hold no task yet."""
        folder = self.paths.model_dir
        return self.trains and not (files.is_remote(folder) or Path(folder, TASK_FILE).exists())

    @property
    def validates(self) -> bool:
        """Whether the job scores the dev split while it trains."""
        return self.trains and self.loop.eval_steps > 0

    def splits_to_read(self) -> list[tuple[str, bool]]:
        """Returns each split that the job reads, with whether it needs labels."""
        is_read = {"train": self.trains, "dev": self.validates or self.calibrates}
        splits = [split for split in is_read if is_read[split]]
        splits += [self.evaluation.eval_split] if self.scores else []
        return [(split, True) for split in dict.fromkeys(splits)]

    def check_cache(self) -> None:
        """A folder that is there may be read-only, and already hold the features."""
        if (cache := self.training.output_dir) and not Path(cache).is_dir():
            outputs.check_folder(cache)


class TaskSpec(FineTuningSpec):
    """One task: where its examples come from, and which files its predictions go to."""

    splits_share_files = False
    """Whether the files of predictions have the 2019 code's names, which do not say the split."""
    writes_whole_answers = False
    """Whether they hold every field of a prediction, and not those of a standard format."""

    def __init__(self, kind: Kind, given: Given) -> None:
        super().__init__(kind, given)
        self.files, self.data_dir = given.get(DataFiles), given.get(BenchmarkFolder).data_dir
        self.task_name = given.get(MemberChoice).task_name or ""
        self._rereadable = functools.cache(files.rereadable)
        self._read_ahead: dict[tuple[str, bool], Split] = {}
        self._held_out: Sequence[Any] = ()
        self.teaching = given.get(TeacherOptions)

    def check(self) -> None:
        super().check()
        self.check_task()
        if self.trains and self.task_name and not self.names_its_head:
            raise XLNetError(
                "--task_name chooses among a trained model's tasks. To train, drop it."
            )
        self.check_learning(self.is_new_run)
        if self.trains and not self.has(UNLABELLED):
            self.require("train", "to train")
        if self.validates:
            self.require("dev", "for --eval_steps")
        if self.calibrates:
            self.require("dev", "for --calibrate")
        if self.scores:
            split = self.evaluation.eval_split
            self.require(split, f"for --do_eval with --eval_split={split}")
        if self.prediction.do_predict:
            self.require(self.split_to_predict, "to predict")
        self.check_data(self.splits_to_read(), self.is_new_run)

    def splits_to_read(self) -> list[tuple[str, bool]]:
        predicted = [(self.split_to_predict, False)] if self.prediction.do_predict else []
        return [*super().splits_to_read(), *predicted]

    def check_learning(self, is_new_run: bool) -> None:
        """Refuses an option without the one that it belongs to. A resumed run has that stored."""
        if self.holds_out and self.files.dev_file:
            raise XLNetError("Give --dev_file or --dev_fraction, not both.")
        if self.holds_out:
            self.require("train", "for --dev_fraction")
        if is_new_run and "dev_seed" in self.given and not self.holds_out:
            self.given.require("dev_fraction", reason="for --dev_seed")
        if is_new_run and (named := self.given.among(TeacherOptions).keys() - {"teacher"}):
            self.given.require("teacher", reason=f"for --{min(named)}")

    def check_data(self, splits: Sequence[tuple[str, bool]], is_new_run: bool) -> None:
        """Reads a new run's local data now, before TensorFlow loads, and keeps it for `read`.

        A trained model knows its own columns and labels, so its files are only looked for.
        So are a student's, whose labels are its teacher's.
        """
        splits = [(s, labelled) for s, labelled in splits if s != "dev" or not self.holds_out]
        splits += [(UNLABELLED, False)] if self.has(UNLABELLED) else []
        splits = [(split, labelled) for split, labelled in splits if self.has(split)]
        places = [self.given_source(split) or self.data_dir for split, _ in splits]
        paths = [place for place in places if isinstance(place, str)]
        if any(map(files.is_remote, paths)):
            return
        for path in paths:
            if path != files.STANDARD_STREAM:
                files.require(path)
        known: Settings = {}
        for split, labelled in splits if is_new_run and not self.teaching.teacher else ():
            found = self._read_ahead[split, labelled] = self.read_split(split, known, labelled)
            known = known or found.from_data

    def check_task(self) -> None:
        """The checks that also hold for one task of several."""

    @property
    def names_its_head(self) -> bool:
        return any("task_name" in group.rules() for group in self.kind.task_options)

    def given_source(self, split: str) -> str | InMemory:
        return getattr(self.teaching if split == UNLABELLED else self.files, f"{split}_file")

    def source(self, split: str) -> Source:
        """Returns a split's own source, in a form that can be read more than once."""
        source = self.given_source(split)
        return self._rereadable(source) if isinstance(source, str) else source

    def has(self, split: str) -> bool:
        if split == "dev" and self.holds_out:
            return True
        return bool(self.given_source(split) or (self.data_dir and split in SPLITS))

    def available_splits(self) -> list[str]:
        return list(filter(self.has, SPLITS))

    def data_name(self, split: str) -> str:
        if split == "dev" and self.holds_out:
            return f"held out of {self.data_name('train')}"
        source = self.given_source(split)
        return "records in memory" if isinstance(source, InMemory) else source or self.data_dir

    def require(self, split: str, reason: str) -> None:
        if not self.has(split):
            can_hold_out = split == "dev" and self.trains
            advice = ". Or hold out some training data with --dev_fraction" if can_hold_out else ""
            self.given.require(self.file_option(split), reason=reason + advice)

    def file_option(self, split: str) -> str:
        return f"{split}_file"

    @property
    def split_to_predict(self) -> str:
        """`eval_split`; by default, test if it has a file of its own, and else any dev split."""
        if "eval_split" in self.given:
            return self.evaluation.eval_split
        has_test = self.given_source("test") if self.holds_out else self.files.test_file
        return "dev" if self.has("dev") and not has_test else "test"

    def learning(self, stored: Settings, is_new_run: bool, seed: int) -> Settings:
        """Returns how the task is learned: as given, or else as its run has `stored`."""
        if not is_new_run:  # A model that does not say so has held nothing out.
            stored = {"dev_fraction": 0.0, **stored}
        elif self.holds_out and "dev_seed" not in self.given:
            stored = {**stored, "dev_seed": seed}
        values: dict[str, Any] = {}
        for group in self.kind.learning_options:
            values |= self.given.get(group, stored).to_dict()
        values.pop("unlabelled_file", None)  # Data is given anew each time.
        return values

    def head(self, known: Settings, variables: Collection[str]) -> Settings:
        """Returns what the options settle of the head. `variables` are the first checkpoint's."""
        return {}

    def read(self, split: str, known: Settings, labelled: bool) -> Split:
        """Returns a split. `known` are the task's settings so far; `labelled` requires labels."""
        if split == "dev" and self.holds_out:
            if not self._held_out:
                self.read("train", known, True)
            return Split(self._held_out)
        found = self._read_ahead.pop((split, labelled), None)
        found = found or self.read_split(split, known, labelled)
        options = self.given.get(HoldOutOptions, known)
        if split != "train" or not options.dev_fraction:
            return found
        task, fraction, seed = self.kind.imported("task"), options.dev_fraction, options.dev_seed
        kept, held = hold_out(found.examples, fraction, seed or 0, task.group_of, task.labels_of)
        if not (kept and held):
            raise XLNetError(
                f"{self.data_name('train')} is too small for --dev_fraction={fraction}, which "
                f"leaves nothing {'to score' if kept else 'to train on'}. Give another share, or a "
                "--dev_file."
            )
        _log.info("Holding out %d of the %d training examples.", len(held), len(found.examples))
        self._held_out = held
        return Split(kept, found.from_data)

    @abc.abstractmethod
    def read_split(self, split: str, known: Settings, labelled: bool) -> Split:
        """Like `read`, always from the source."""

    @abc.abstractmethod
    def records(self, examples: Sequence[Any]) -> list[dict[str, Any]]:
        """Returns the examples as `xlnet_tf.read` gives them, and as `fine_tune` takes them."""

    @abc.abstractmethod
    def result_names(self) -> Sequence[str]:
        """Returns the names of the files of predictions."""

    @abc.abstractmethod
    def write(self, paths: Sequence[str], task: Any, answered: Answered) -> None:
        """Writes the predictions to `paths`, one for each of `result_names`."""


def allowed_labels(split: str, known: Settings) -> Sequence[str] | None:
    """Labels are found in the training data, or are a teacher's. Other data has no others."""
    return None if split == "train" and not known.get("teacher") else known.get("labels")


def purpose(split: str) -> str:
    return "training" if split == "train" else "scoring"
