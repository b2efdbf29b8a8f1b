"""Which model a job starts from, and what that model has already settled."""

import dataclasses
import functools
import logging
from collections.abc import Collection, Mapping
from typing import Any

from xlnet_tf.checkpoints import folder
from xlnet_tf.checkpoints.about import read_about
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.locate import locate
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.checkpoints.views import evenly_spaced
from xlnet_tf.config.adapting import AdaptingOptions
from xlnet_tf.config.catalog import MULTITASK
from xlnet_tf.config.model import ModelConfig
from xlnet_tf.config.options import Options, OptionsT
from xlnet_tf.config.task import TextSettings
from xlnet_tf.errors import XLNetError
from xlnet_tf.inference.loading import open_tokenizer
from xlnet_tf.jobs.adapting import follow_base
from xlnet_tf.jobs.specs.spec import JobSpec, Settings
from xlnet_tf.tasks.multitask import chosen, members
from xlnet_tf.text.tokenizer import XLNetTokenizer
from xlnet_tf.training.run_folder import RunFolder

_log = logging.getLogger(__name__)


def find_start(spec: JobSpec) -> "Start":
    """Decides which checkpoint a job starts from.

    Training takes the newest of `model_dir`, or else `init_checkpoint`, or else new weights.
    Another job takes `predict_ckpt`, unless it also scores a run; or else the same two; or else
    whatever `model_dir` names.
    """
    paths, named = spec.paths, spec.prediction.predict_ckpt
    initial = locate(paths.init_checkpoint) if paths.init_checkpoint else None
    run = RunFolder(paths.model_dir)
    newest = run.newest() if run.path else None
    if spec.trains and newest and initial:
        follow_base(run.path, initial, str(paths.init_checkpoint))
    if spec.trains:
        checkpoint = newest or initial
    elif named and not (spec.scores and newest):
        checkpoint = locate(named)
    else:
        checkpoint = newest or initial or locate(paths.model_dir)
    others = (initial.folder,) if initial else ()
    is_cut = newest and run.stored_options().get("keep_layers")  # The named config has all layers.
    named_files = None if is_cut else paths.model_config_path, paths.spiece_model_file
    source = ModelSource(checkpoint, *named_files, others) if checkpoint else None
    return Start(spec, source, initial, is_new_run=spec.trains and not newest)


@dataclasses.dataclass(frozen=True)
class Start:
    spec: JobSpec
    source: ModelSource | None
    """None to train from new weights."""
    initial: Checkpoint | None
    """What `init_checkpoint` names, even if the run has gone beyond it."""
    is_new_run: bool
    """If not, the source was trained for this very task."""

    @functools.cached_property
    def adapting(self) -> AdaptingOptions:
        """A new run's options; or those of the trained model, which none may contradict."""
        given = self.spec.given
        if self.is_new_run or not self.source:
            options = given.get(AdaptingOptions)
            if not self.source and options != AdaptingOptions():
                given.require("init_checkpoint", reason="to train or to keep only a part of it")
            return options
        place, stored = self.source.checkpoint.folder, AdaptingOptions().to_dict()
        if self.spec.trains:
            stored |= RunFolder(place).stored_options()
        elif given.among(AdaptingOptions):
            stored |= read_about(place).options
        return given.get(AdaptingOptions, stored, f"the model in {place}")

    @functools.cached_property
    def layers(self) -> list[int]:
        """Those of the source's layers that the job's model has."""
        if not self.source:
            return []
        n_layer = self.source.config.n_layer
        count = self.adapting.keep_layers if self.is_new_run else 0
        return evenly_spaced(count or n_layer, n_layer)

    @functools.cached_property
    def config(self) -> ModelConfig:
        if self.source:
            return dataclasses.replace(self.source.config, n_layer=len(self.layers))
        if not (self.spec.paths.model_config_path and self.spec.paths.spiece_model_file):
            raise XLNetError(
                "Missing --init_checkpoint, the model to start from. For new weights, give "
                "--model_config_path and --spiece_model_file."
            )
        return folder.read_config(self.spec.paths.model_config_path)

    def open_tokenizer(self, settings: TextSettings) -> XLNetTokenizer:
        path = self.source.vocabulary_path if self.source else self.spec.paths.spiece_model_file
        return open_tokenizer(path, settings, self.config)

    @functools.cached_property
    def settings(self) -> Settings:
        """All of a trained model's settings, or an initial one's casing."""
        if not (self.source and (stored := self.source.task)):
            return {}
        if self.is_new_run:
            return {k: v for k, v in stored.settings.items() if k in TextSettings.rules()}
        # A model of several tasks can be scored and run as one of them, but not resumed.
        kind, given = self.spec.kind.name, self.spec.given.values
        if not self.spec.trains and kind != MULTITASK and stored.kind in (kind, MULTITASK):
            borrows_head = stored.kind == kind and given.get("cls_scope")  # For another data set.
            stored = stored if borrows_head else chosen(stored, given.get("task_name"))
        if stored.kind != kind:
            raise _another_task(self.source, stored.kind)
        return stored.settings

    def merged(
        self, spec: JobSpec, settings_type: type[OptionsT], known: Settings, less: Collection = ()
    ) -> OptionsT:
        """Returns a task's settings: as given, as `known`, as in the initial model, or as usual.

        Those in `less` are not taken from the initial model.
        """
        inherited = self._inherited(spec, settings_type, known.get("labels"))
        inherited = {name: value for name, value in inherited.items() if name not in less}
        settings = spec.given.with_defaults(inherited).get(settings_type, known)
        usual = spec.given.get(settings_type, known)
        if taken := [f"{n}={v}" for n, v in settings.to_dict().items() if v != getattr(usual, n)]:
            _log.info("As in the initial model: %s.", ", ".join(taken))
        return settings

    def _inherited(self, spec: JobSpec, settings_type: type[Options], labels: Any) -> Settings:
        """Returns what shapes the initial model's outputs, as far as it applies to a task."""
        if not (stored := self._initial_task(spec)):
            return {}
        kind = spec.kind.name
        same_labels = _as_json(stored.settings.get("labels")) == _as_json(labels)
        applies = {
            "always": True,
            "with its task": stored.kind == kind,
            "with its labels": stored.kind == kind and same_labels,
        }
        names = (
            name for name, rule in settings_type.rules().items() if applies.get(rule.inherited)
        )
        return {name: stored.settings[name] for name in names if name in stored.settings}

    def in_known_order(self, spec: JobSpec, stored: Settings, found: Settings) -> Settings:
        """Puts the labels that were `found` in the order of a head that has the very same ones."""
        known = (self._initial_task(spec) or folder.StoredTask("", stored)).settings.get("labels")
        is_same = known and "labels" in found and sorted(known) == sorted(found["labels"])
        is_free = is_same and "labels" not in spec.given
        return {**found, "labels": tuple(known or ())} if is_free else found

    def _initial_task(self, spec: JobSpec) -> folder.StoredTask | None:
        """Returns a new run's initial task; of several, the one that is most like the spec's."""
        stored = self.source.task if self.source and self.is_new_run else None
        if stored is None or stored.kind != MULTITASK:
            return stored
        alike = {
            name: t for name, t in members(stored.settings).items() if t.kind == spec.kind.name
        }
        return alike.get(spec.given.values.get("task_name", "")) or next(
            iter(alike.values()), stored
        )

    def check_agrees(self, stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
        """Refuses a trained model whose `stored` settings are not those that the job needs."""
        for name, value in wanted.items():
            if self.source and stored.get(name) is not None:
                old, new = _as_json(stored[name]), _as_json(value)
                if old != new:
                    raise _another_task(
                        self.source, f"its {name} is {old!r:.200}, not {new!r:.200}"
                    )


def _another_task(source: ModelSource, why: str) -> XLNetError:
    return XLNetError(
        f"{source.checkpoint.folder} holds a model of another task: {why}. To fine-tune it for "
        "this one, give it as --init_checkpoint, with --do_train and a new --model_dir."
    )


def _as_json(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value
