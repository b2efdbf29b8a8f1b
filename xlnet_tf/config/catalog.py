"""Every kind of task, a row each. A new task is its own files and its row.

A row names its classes as `module:Class`, so that reading it imports neither them nor TensorFlow.
"""

import dataclasses
import pkgutil
from collections.abc import Mapping
from typing import Any, Literal

from xlnet_tf.config.adapting import AdaptingOptions
from xlnet_tf.config.classification import ClassificationSettings, HeadOptions
from xlnet_tf.config.devices import DeviceOptions
from xlnet_tf.config.jobs import (
    CalibrationOptions,
    EvaluationOptions,
    FineTuningOptions,
    ModelPaths,
    PredictionOptions,
)
from xlnet_tf.config.learning import HoldOutOptions, LossOptions, SmoothingOptions, TeacherOptions
from xlnet_tf.config.model import ModelConfig, WeightOptions
from xlnet_tf.config.multitask import MemberChoice, MultiTaskSettings, TaskListOptions
from xlnet_tf.config.options import Options
from xlnet_tf.config.ranking import RankingSettings
from xlnet_tf.config.reading import (
    ChoiceColumns,
    RaceOptions,
    RaceSettings,
    SquadOptions,
    SquadSettings,
)
from xlnet_tf.config.task import TaggingSettings
from xlnet_tf.config.training import BatchOptions, LoopOptions, OptimizerOptions
from xlnet_tf.data.options import (
    BenchmarkFolder,
    DataFiles,
    LabelledTableOptions,
    PredictionColumns,
    RankingTableOptions,
    TableOptions,
    TaggedOptions,
)
from xlnet_tf.errors import unknown
from xlnet_tf.pretraining.options import PretrainingJobOptions, PretrainingOptions, RecordSettings

Groups = tuple[type[Options], ...]

MULTITASK, PRETRAINING = "multitask", "pretraining"

_TRAINING = (ModelPaths, OptimizerOptions, BatchOptions, LoopOptions, WeightOptions, DeviceOptions)
_FINE_TUNING = (FineTuningOptions, EvaluationOptions, AdaptingOptions, *_TRAINING)
_ONE_TASK = (PredictionOptions, *_FINE_TUNING, MemberChoice)
_READING = {
    "max_seq_length": 512,
    "adam_epsilon": 1e-6,
    "eval_batch_size": 32,
    "predict_batch_size": 32,
}


@dataclasses.dataclass(frozen=True)
class Kind:
    name: str
    """As `task.json` and `fine_tune` spell it."""
    command: str
    task_options: Groups
    """The task's settings, and where its data is. Each task of a multi-task run has its own."""
    spec: str
    """A `JobSpec`, which checks the options, reads the data and writes the result files."""
    task: str = ""
    """A `Task`: the head, and the meaning of its inputs and outputs. Empty if it cannot predict."""
    endpoint: str = "xlnet_tf.exports.endpoint:LogitsEndpoint"
    """A `TaskEndpoint`: what an export computes."""
    job: str = "xlnet_tf.jobs.fine_tuning:FineTuning"
    job_options: Groups = _ONE_TASK
    defaults: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """Those of the 2019 script, where they differ from the groups'."""
    learning_options: Groups = (HoldOutOptions,)
    """How the task is learned. Each task of a multi-task run may have its own of these, too."""

    @property
    def options(self) -> Groups:
        return (*self.task_options, *self.learning_options, *self.job_options)

    def imported(self, part: Literal["spec", "task", "endpoint", "job"]) -> Any:
        return pkgutil.resolve_name(getattr(self, part))


_ROWS = (
    Kind(
        "classification",
        "run_classifier",
        (BenchmarkFolder, DataFiles, ClassificationSettings, HeadOptions, LabelledTableOptions),
        "xlnet_tf.jobs.specs.classification:spec_for",
        "xlnet_tf.tasks.classification.task:ClassificationTask",
        "xlnet_tf.tasks.classification.endpoint:ClassificationEndpoint",
        job_options=(PredictionColumns, CalibrationOptions, *_ONE_TASK),
        learning_options=(HoldOutOptions, LossOptions, TeacherOptions),
    ),
    Kind(
        "squad",
        "run_squad",
        (DataFiles, SquadSettings, TableOptions),
        "xlnet_tf.jobs.specs.squad:SquadSpec",
        "xlnet_tf.tasks.squad.task:SquadTask",
        "xlnet_tf.tasks.squad.endpoint:SquadEndpoint",
        "xlnet_tf.jobs.squad:SquadJob",
        (SquadOptions, *_ONE_TASK),
        _READING
        | {"do_train": True, "train_batch_size": 48, "train_steps": 8000, "learning_rate": 3e-5}
        | {"lr_layer_decay_rate": 0.75, "max_save": 5, "predict_dir": ""},
        (HoldOutOptions, SmoothingOptions),
    ),
    Kind(
        "race",
        "run_race",
        (RaceOptions, DataFiles, RaceSettings, ChoiceColumns, TableOptions),
        "xlnet_tf.jobs.specs.race:RaceSpec",
        "xlnet_tf.tasks.race.task:RaceTask",
        "xlnet_tf.tasks.race.endpoint:RaceEndpoint",
        job_options=(CalibrationOptions, *_ONE_TASK),
        defaults=_READING | {"train_steps": 12_000, "learning_rate": 2e-5},
        learning_options=(HoldOutOptions, SmoothingOptions),
    ),
    Kind(
        "tagging",
        "run_ner",
        (DataFiles, TaggedOptions, TaggingSettings),
        "xlnet_tf.jobs.specs.tagging:TaggingSpec",
        "xlnet_tf.tasks.tagging.task:TaggingTask",
        "xlnet_tf.tasks.tagging.endpoint:TaggingEndpoint",
        job_options=(CalibrationOptions, *_ONE_TASK),
        learning_options=(HoldOutOptions, LossOptions, TeacherOptions),
    ),
    Kind(
        "ranking",
        "run_ranking",
        (DataFiles, RankingSettings, RankingTableOptions),
        "xlnet_tf.jobs.specs.ranking:RankingSpec",
        "xlnet_tf.tasks.ranking.task:RankingTask",
        learning_options=(HoldOutOptions, LossOptions),
    ),
    Kind(
        MULTITASK,
        "run_multitask",
        (TaskListOptions, MultiTaskSettings),
        "xlnet_tf.jobs.specs.multitask:MultiTaskSpec",
        job="xlnet_tf.jobs.multitask:MultiTaskJob",
        job_options=(CalibrationOptions, *_FINE_TUNING),
        learning_options=(HoldOutOptions, LossOptions),
    ),
    Kind(
        PRETRAINING,
        "run_pretraining",
        (PretrainingJobOptions, PretrainingOptions, ModelConfig, RecordSettings),
        "xlnet_tf.jobs.specs.pretraining:PretrainingSpec",
        job="xlnet_tf.jobs.pretraining:PretrainingJob",
        job_options=_TRAINING,
        defaults={"train_batch_size": 16, "train_steps": 100_000, "learning_rate": 1e-4}
        | {"min_lr_ratio": 0.001, "dropout": 0.0, "dropatt": 0.0}
        | {"seq_len": 0, "reuse_len": 0, "num_predict": None},  # For --help: records decide these.
        learning_options=(),
    ),
)
KINDS = {kind.name: kind for kind in _ROWS}


def task_kind(name: str) -> Kind:
    """Returns the row of a task that has a head to predict with."""
    with_heads = [kind.name for kind in KINDS.values() if kind.task]
    if name not in with_heads:
        raise unknown("task", name, with_heads)
    return KINDS[name]
