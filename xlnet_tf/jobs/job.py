"""What every job that may train has in common: its devices, its folder and its trainer."""

import abc
import contextlib
import dataclasses
import logging
import math
from collections.abc import Callable, Mapping
from typing import Any

import keras
import tensorflow as tf

from xlnet_tf import files
from xlnet_tf.checkpoints.about import About, Fingerprint, read_about
from xlnet_tf.checkpoints.bundle import GLOBAL_STEP, Checkpoint, fingerprint_of
from xlnet_tf.checkpoints.folder import read_task
from xlnet_tf.checkpoints.locate import locate
from xlnet_tf.checkpoints.partial import Base, read_base
from xlnet_tf.checkpoints.views import with_layers
from xlnet_tf.checkpoints.weights import blank_backbone, restore
from xlnet_tf.config.devices import DeviceOptions
from xlnet_tf.config.model import ModelConfig, WeightOptions
from xlnet_tf.config.training import BatchOptions, OptimizerOptions
from xlnet_tf.devices.replicas import plain_device_errors
from xlnet_tf.devices.strategies import connect
from xlnet_tf.errors import XLNetError
from xlnet_tf.inference.loading import build_model, load
from xlnet_tf.jobs import provenance
from xlnet_tf.jobs.adapting import adapted, base_of, relabelled
from xlnet_tf.jobs.run import Run
from xlnet_tf.jobs.specs.spec import JobSpec
from xlnet_tf.jobs.start import find_start
from xlnet_tf.metrics.scores import describe
from xlnet_tf.model.backbone import XLNetBackbone
from xlnet_tf.training import curves
from xlnet_tf.training.batch_plan import BatchPlan, plan_batches
from xlnet_tf.training.loop import TrainingLoop, Validation
from xlnet_tf.training.objective import Objective
from xlnet_tf.training.run_folder import (
    RESULT_FILES,
    Description,
    RunFolder,
    record_scores,
)
from xlnet_tf.training.trainer import Trainer

_log = logging.getLogger(__name__)


class Job(abc.ABC):
    """One run of a spec. Make it before any tensor, since it sets up the devices."""

    loader: Callable[..., Any] = staticmethod(load)

    def __init__(self, spec: JobSpec) -> None:
        self.spec, self.given, self.model_dir = spec, spec.given, spec.paths.model_dir
        self.replicas = connect(self.given.get(DeviceOptions))
        if "seed" in self.given and self.replicas.kind == "GPU":
            tf.config.experimental.enable_op_determinism()
        self.folder = RunFolder(self.model_dir)
        self._run_options = self.folder.stored_options() if self.model_dir else {}
        self.weight_options = self.given.get(WeightOptions, self._run_options)
        self.start = find_start(spec)
        self.adapting = self.start.adapting
        self.data: dict[str, Fingerprint] = {}
        """The labelled data that has been read, by split."""
        self.reported: tuple[Checkpoint, Mapping[str, float]] | None = None
        self.history: list[dict[str, float]] = []
        self.prediction_files: list[str] = []

    @abc.abstractmethod
    def run(self) -> None:
        """Trains, scores and predicts, as the spec asks."""

    def result(self) -> Run:
        """Returns the run's best model if one was chosen or kept, and else its last."""
        checkpoint, scores = self.reported or (self.folder.newest() if self.model_dir else None, {})
        was_chosen = self.reported and self.given.values.get("eval_all_ckpt")
        if self.spec.trains and not was_chosen and (best := self.folder.best()):
            checkpoint, scores = best, next(iter(read_about(best.folder).scores.values()), {})
        prefix = checkpoint.prefix if checkpoint else ""
        return Run(
            self.model_dir, prefix, dict(scores), self.history, self.prediction_files, self.loader
        )

    def trained(self) -> Checkpoint:
        """Returns the model to score: the one that this job trained, or else its start."""
        source = self.start.source
        return locate(self.model_dir) if self.spec.trains or not source else source.checkpoint

    @property
    def has_folder(self) -> bool:
        """Whether `model_dir` is a folder. Beside `init_checkpoint`, it may be one to make."""
        return bool(self.model_dir and (self.start.initial or files.is_folder(self.model_dir)))

    def build(self, config: ModelConfig, add_head: Callable, **options: Any) -> keras.Model:
        """Returns a model to train here, or to restore. `options` are the backbone's."""
        options |= self.weight_options.to_dict() | {"remat": self.given.get(BatchOptions).remat}
        if self.start.source:
            options["stored"] = blank_backbone

        def adapt_and_add_head(backbone: XLNetBackbone) -> keras.Model:
            return add_head(adapted(backbone, self.adapting) if self.spec.trains else backbone)

        return build_model(config, self.replicas, adapt_and_add_head, **options)

    def plan(self, per_device: bool) -> BatchPlan:
        """Returns the batch; `per_device` says if `train_batch_size` counts for each device."""
        options = self.given.get(BatchOptions)
        return plan_batches(
            options, self.given.values, self._run_options, self.replicas, per_device
        )

    def run_training(
        self,
        objective: Objective,
        description: Description,
        plan: BatchPlan,
        validation: Validation | None = None,
        train_steps: int | None = None,
    ) -> None:
        """Trains in `model_dir`, from its newest checkpoint or else from the initial one."""
        self.folder.check_can_hold(description, self.start.initial)
        optimizer = self.given.get(OptimizerOptions, self._run_options)
        optimizer = dataclasses.replace(optimizer, train_steps=train_steps or optimizer.train_steps)
        options = {**optimizer.to_dict(), **self.weight_options.to_dict(), **self._sizing(plan)}
        options |= self.adapting.to_dict()
        initial, weights = self._initial(description), objective.weights
        trained = {name: weight for name, weight in weights.items() if weight.trainable}
        base = self._load_frozen(weights, initial) if len(trained) < len(weights) else None
        objective = dataclasses.replace(objective, weights=trained)
        trainer = Trainer(objective, optimizer, plan, self.replicas, self.weight_options.seed)
        about = self._about(description, options)
        description = dataclasses.replace(description, about=about, base=base)
        loop = TrainingLoop(trainer, self.folder, description, self.spec.loop, initial, validation)
        with plain_device_errors():  # A pod's come late, with whatever next reads a variable.
            self.history = loop.run(options)

    def report(self, checkpoint: Checkpoint, scores: Mapping[str, float], split: str) -> None:
        """Logs an evaluation's final scores, and writes them into `model_dir` if it can."""
        scores = {**scores, GLOBAL_STEP: checkpoint.step}
        self.reported = checkpoint, scores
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
            name = RESULT_FILES.get(split, RESULT_FILES["dev"])
            try:
                files.write_json(files.join(self.model_dir, name), dict(scores))
                if self.folder.newest() and read_task(self.model_dir):
                    record_scores(self.model_dir, split, scores, self.data)
            except XLNetError as error:
                _log.warning("The scores are not saved. %s", error)

    def evaluation_curves(self, split: str) -> contextlib.AbstractContextManager:
        """Opens TensorBoard's curves of the split, if this is a run of ours to add them to."""
        stack = contextlib.ExitStack()
        if self.replicas.is_chief and self.model_dir and self.folder.stored_options():
            with contextlib.suppress(XLNetError):  # `report` warns of a read-only folder.
                stack.enter_context(curves.summaries(files.join(self.model_dir, split)))
        return stack

    def _initial(self, description: Description) -> Checkpoint | None:
        """Returns `init_checkpoint`; for a new run, with the layers and the labels of its model."""
        source, layers = self.start.source, self.start.layers
        if not (source and self.start.is_new_run):
            return self.start.initial
        initial = source.checkpoint
        if self.adapting.keep_layers:
            _log.info("Keeping the layers %s, counted from 0.", ", ".join(map(str, layers)))
            initial = with_layers(initial, layers)
        return relabelled(initial, source.task, description.task)

    def _load_frozen(self, weights: Mapping[str, Any], initial: Checkpoint | None) -> Base | None:
        """Gives those of `weights` that are not trained their values, and returns their origin."""
        frozen = {name: weight for name, weight in weights.items() if not weight.trainable}
        sizes = [sum(math.prod(w.shape) for w in part.values()) for part in (frozen, weights)]
        _log.info("%s of the %s weights are frozen.", *(f"{size:,}" for size in sizes))
        if not (initial and self.start.is_new_run):
            restore(frozen, locate(self.model_dir).unmerged())
            return read_base(self.model_dir)
        if self.adapting.lora_rank and "learning_rate" not in self.given:
            _log.warning("LoRA needs more than the default --learning_rate. Try 5e-4.")
        restore(frozen, initial)
        return base_of(
            initial, str(self.spec.paths.init_checkpoint), self.start.layers, list(frozen)
        )

    def _about(self, description: Description, options: Mapping[str, Any]) -> About:
        """Returns what the run records of itself, and warns of changes since it stopped."""
        options = {**options, "dtype": self.replicas.options.dtype}
        about = About(provenance.decisive_options(description.task, options), dict(self.data))
        if self.start.is_new_run:
            name, digest = self.spec.paths.init_checkpoint, fingerprint_of(self.start.initial)
            initial = {provenance.INITIAL: {"name": name, "sha256": digest}} if name else {}
            return dataclasses.replace(about, data={**about.data, **initial})
        stored = provenance.decisive_options(read_task(self.model_dir), self._run_options)
        earlier = read_about(self.model_dir)
        earlier = dataclasses.replace(earlier, options={**earlier.options, **stored})
        if changes := provenance.changes(earlier, about):
            _log.warning("This is not the run as it stopped: %s.", "; ".join(changes))
        return dataclasses.replace(about, data={**earlier.data, **about.data})

    def _sizing(self, plan: BatchPlan) -> dict[str, Any]:
        """Returns the global batch, with the flags that led to it."""
        names = ("train_batch_size", "num_core_per_host")
        known = {**self._run_options, **self.given.values}
        return {name: known.get(name) for name in names} | {
            "global_batch_size": plan.size,
            "rows_at_once": plan.rows,
        }
