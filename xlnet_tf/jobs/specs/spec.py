"""What every job, and every fine-tuning job, is asked to do."""

import abc
import functools
import types
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from xlnet_tf import files
from xlnet_tf.checkpoints.folder import TASK_FILE
from xlnet_tf.config.catalog import Kind
from xlnet_tf.config.given import Given
from xlnet_tf.config.jobs import EvaluationOptions, FineTuningOptions, ModelPaths, PredictionOptions
from xlnet_tf.config.multitask import MemberChoice
from xlnet_tf.config.options import InMemory
from xlnet_tf.config.tables import BenchmarkFolder, DataFiles
from xlnet_tf.config.training import LoopOptions
from xlnet_tf.data.sources import Source
from xlnet_tf.errors import XLNetError
from xlnet_tf.jobs import outputs

Settings = Mapping[str, Any]
Answered = Sequence[tuple[Any, Mapping[str, Any]]]
"""Each example with its prediction."""

SPLITS = ("train", "dev", "test")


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

    @abc.abstractmethod
    def check(self) -> None:
        """Refuses options that are missing or contradict each other."""


class FineTuningSpec(JobSpec):
    def __init__(self, kind: Kind, given: Given) -> None:
        super().__init__(kind, given)
        self.training, self.evaluation = given.get(FineTuningOptions), given.get(EvaluationOptions)
        self.trains, self.scores = self.training.do_train, self.evaluation.do_eval

    @abc.abstractmethod
    def has(self, split: str) -> bool:
        """Whether the options say where this split is."""

    def check(self) -> None:
        given, paths, prediction = self.given, self.paths, self.prediction
        if not (self.trains or self.scores or prediction.do_predict):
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

    def splits_to_read(self) -> list[tuple[str, bool]]:
        """Returns each split that the job reads, with whether it needs labels."""
        is_read = {"train": self.trains, "dev": self.trains and self.loop.eval_steps}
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

    def __init__(self, kind: Kind, given: Given) -> None:
        super().__init__(kind, given)
        self.files, self.data_dir = given.get(DataFiles), given.get(BenchmarkFolder).data_dir
        self.task_name = given.get(MemberChoice).task_name or ""
        self._rereadable = functools.cache(files.rereadable)
        self._read_ahead: dict[tuple[str, bool], Split] = {}

    def check(self) -> None:
        super().check()
        self.check_task()
        if self.trains and self.task_name and not self.names_its_head:
            raise XLNetError(
                "--task_name chooses among a trained model's tasks. To train, drop it."
            )
        if self.trains:
            self.require("train", "to train")
        if self.trains and self.loop.eval_steps:
            self.require("dev", "for --eval_steps")
        if self.scores:
            split = self.evaluation.eval_split
            self.require(split, f"for --do_eval with --eval_split={split}")
        if self.prediction.do_predict:
            self.require(self.split_to_predict, "to predict")
        self.check_data(self.splits_to_read(), self.is_new_run)

    def splits_to_read(self) -> list[tuple[str, bool]]:
        predicted = [(self.split_to_predict, False)] if self.prediction.do_predict else []
        return [*super().splits_to_read(), *predicted]

    def check_data(self, splits: Sequence[tuple[str, bool]], is_new_run: bool) -> None:
        """Reads a new run's local data now, before TensorFlow loads, and keeps it for `read`.

        A trained model knows its own columns and labels, so its files are only looked for.
        """
        places = [self.given_source(split) or self.data_dir for split, _ in splits]
        paths = [place for place in places if isinstance(place, str)]
        if any(map(files.is_remote, paths)):
            return
        for path in paths:
            if path != files.STANDARD_STREAM:
                files.require(path)
        known: Settings = {}
        for split, labelled in splits if is_new_run else ():
            found = self._read_ahead[split, labelled] = self.read_split(split, known, labelled)
            known = known or found.from_data

    def check_task(self) -> None:
        """The checks that also hold for one task of several."""

    @property
    def names_its_head(self) -> bool:
        return any("task_name" in group.rules() for group in self.kind.task_options)

    def given_source(self, split: str) -> str | InMemory:
        return getattr(self.files, f"{split}_file")

    def source(self, split: str) -> Source:
        """Returns a split's own source, in a form that can be read more than once."""
        source = self.given_source(split)
        return self._rereadable(source) if isinstance(source, str) else source

    def has(self, split: str) -> bool:
        return bool(self.given_source(split) or self.data_dir)

    def available_splits(self) -> list[str]:
        return list(filter(self.has, SPLITS))

    def data_name(self, split: str) -> str:
        source = self.given_source(split)
        return "records in memory" if isinstance(source, InMemory) else source or self.data_dir

    def require(self, split: str, reason: str) -> None:
        if not self.has(split):
            self.given.require(f"{split}_file", reason=reason)

    @property
    def split_to_predict(self) -> str:
        """`eval_split`; by default, test if it has a file of its own, and else any dev split."""
        if "eval_split" in self.given:
            return self.evaluation.eval_split
        return "dev" if self.has("dev") and not self.files.test_file else "test"

    def head(self, known: Settings, variables: Collection[str]) -> Settings:
        """Returns what the options settle of the head. `variables` are the first checkpoint's."""
        return {}

    def read(self, split: str, known: Settings, labelled: bool) -> Split:
        """Returns a split. `known` are the task's settings so far; `labelled` requires labels."""
        found = self._read_ahead.pop((split, labelled), None)
        return found or self.read_split(split, known, labelled)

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
    """Labels are found in the training data, and other data may have no others."""
    return None if split == "train" else known.get("labels")


def purpose(split: str) -> str:
    return "training" if split == "train" else "scoring"
