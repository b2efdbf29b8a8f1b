"""What every command that trains has in common: its devices, its folder and its trainer."""

import contextlib
import dataclasses
import functools
import logging
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from xlnet_tf import files
from xlnet_tf.checkpoints.bundle import GLOBAL_STEP, Checkpoint
from xlnet_tf.checkpoints.locate import locate
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.cli.flags import Flags
from xlnet_tf.config.devices import DeviceOptions
from xlnet_tf.config.jobs import ModelPaths
from xlnet_tf.config.model import WeightOptions
from xlnet_tf.config.training import BatchOptions, LoopOptions, OptimizerOptions
from xlnet_tf.devices.strategies import connect
from xlnet_tf.errors import XLNetError
from xlnet_tf.metrics.comparison import describe
from xlnet_tf.training import curves
from xlnet_tf.training.batch_plan import BatchPlan, plan_batches
from xlnet_tf.training.loop import TrainingLoop, Validation
from xlnet_tf.training.objective import Objective
from xlnet_tf.training.run_folder import Description, RunFolder
from xlnet_tf.training.trainer import Trainer

_log = logging.getLogger(__name__)


class Job:
    """One run of a command. Make it before any tensor, since it sets up the devices."""

    def __init__(self, flags: Flags, trains: bool) -> None:
        self.flags, self.trains = flags, trains
        self.paths, self.loop = flags.get(ModelPaths), flags.get(LoopOptions)
        devices = flags.get(DeviceOptions)
        if devices.is_pod and not files.is_remote(self.paths.model_dir):
            raise XLNetError("A pod's workers write the checkpoints: put --model_dir on a bucket.")
        self.replicas = connect(devices)
        if "seed" in flags.typed and self.replicas.kind == "GPU":
            tf.config.experimental.enable_op_determinism()
        self.folder = RunFolder(self.paths.model_dir)
        self._run_options = self.folder.stored_options() if self.paths.model_dir else {}
        self.weight_options = flags.get(WeightOptions, self._run_options)

    @functools.cached_property
    def initial(self) -> Checkpoint | None:
        """The checkpoint that `--init_checkpoint` names."""
        return locate(self.paths.init_checkpoint) if self.paths.init_checkpoint else None

    def newest(self) -> Checkpoint | None:
        """Returns the last checkpoint that training has left in `--model_dir`."""
        return self.folder.newest() if self.paths.model_dir else None

    def latest(self) -> Checkpoint:
        """Returns that checkpoint; failing it, the initial one, or whatever `--model_dir` names."""
        return self.newest() or self.initial or locate(self.paths.model_dir)

    @property
    def has_folder(self) -> bool:
        """Whether `--model_dir` is a folder. Beside `--init_checkpoint`, it may be one to make."""
        return bool(
            self.paths.model_dir and (self.initial or files.is_folder(self.paths.model_dir))
        )

    def source(self, checkpoint: Checkpoint) -> ModelSource:
        paths, others = self.paths, (self.initial.folder,) if self.initial else ()
        return ModelSource(checkpoint, paths.model_config_path, paths.spiece_model_file, others)

    def backbone_options(self) -> dict[str, Any]:
        """Returns the options of a backbone to train here."""
        remat = {"remat": self.flags.get(BatchOptions).remat}
        return self.replicas.backbone_options() | self.weight_options.to_dict() | remat

    def plan(self, per_device: bool) -> BatchPlan:
        """Returns the batch; `per_device` says if `--train_batch_size` counts for each device."""
        options = self.flags.get(BatchOptions)
        return plan_batches(options, self.flags.typed, self._run_options, self.replicas, per_device)

    def run_training(
        self,
        objective: Objective,
        description: Description,
        plan: BatchPlan,
        validation: Validation | None = None,
        train_steps: int | None = None,
    ) -> None:
        """Trains in `--model_dir`, from its newest checkpoint or else from the initial one."""
        self.folder.check_can_hold(description, self.initial)
        optimizer = self.flags.get(OptimizerOptions, self._run_options)
        optimizer = dataclasses.replace(optimizer, train_steps=train_steps or optimizer.train_steps)
        trainer = Trainer(objective, optimizer, plan, self.replicas, self.weight_options.seed)
        loop = TrainingLoop(trainer, self.folder, description, self.loop, self.initial, validation)
        loop.run({**optimizer.to_dict(), **self.weight_options.to_dict(), **self._sizing(plan)})

    def report(self, scores: Mapping[str, float], split: str) -> None:
        """Logs an evaluation's final scores, and writes them into `--model_dir` if it can."""
        _log.info("Scores on %s: %s", split, describe(scores))
        best = self.folder.best() if self.has_folder else None
        if best and best.step != scores[GLOBAL_STEP]:
            _log.info(
                "These are not the scores of the best model, from step %d. To use that, give "
                "--model_dir=%s.",
                best.step,
                best.folder,
            )
        if self.replicas.is_chief and self.has_folder:
            name = "test_results.json" if split == "test" else "eval_results.json"
            try:
                files.write_json(files.join(self.paths.model_dir, name), dict(scores))
            except XLNetError as error:
                _log.warning("The scores are not saved. %s", error)

    def evaluation_curves(self, split: str) -> contextlib.AbstractContextManager:
        """Opens TensorBoard's curves of the split, if this is a run of ours to add them to."""
        stack = contextlib.ExitStack()
        if self.replicas.is_chief and self.paths.model_dir and self.folder.stored_options():
            with contextlib.suppress(XLNetError):  # `report` warns of a read-only folder.
                stack.enter_context(curves.summaries(files.join(self.paths.model_dir, split)))
        return stack

    def _sizing(self, plan: BatchPlan) -> dict[str, Any]:
        """Returns the global batch, with the flags that led to it."""
        names = ("train_batch_size", "num_core_per_host")
        known = {**self._run_options, **self.flags.typed}
        return {name: known.get(name) for name in names} | {
            "global_batch_size": plan.size,
            "rows_at_once": plan.rows,
        }
