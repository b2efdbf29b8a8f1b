"""Which model a job starts from, and what that model has already settled."""

from __future__ import annotations

import dataclasses
import functools
import logging
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from xlnet_tf import files
from xlnet_tf.checkpoints import folder
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.checkpoints.folder import StoredTask
from xlnet_tf.checkpoints.locate import locate, model_of
from xlnet_tf.checkpoints.partial import follow_base
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.checkpoints.views import evenly_spaced, with_layers, with_outputs, with_token_rows
from xlnet_tf.checkpoints.vocabulary import casing_of, with_added_tokens
from xlnet_tf.checkpoints.weights import ADDED_ROWS
from xlnet_tf.devices.environment import start_devices
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.jobs.options import TrainingOptions
from xlnet_tf.model.options import AdaptingOptions
from xlnet_tf.options import Values, resolve
from xlnet_tf.task import Task
from xlnet_tf.text.options import TextSettings
from xlnet_tf.text.symbols import UNK_ID
from xlnet_tf.text.tokenizer import XLNetTokenizer
from xlnet_tf.training.run_folder import RunFolder

if TYPE_CHECKING:
    from xlnet_tf.devices.replicas import Replicas

_log = logging.getLogger(__name__)

_UNNAMED = re.compile(r"LABEL_\d+")  # What transformers calls a class that was given no name.


class Start:
    """Opens each thing when it is first needed, so that a mistake in the data shows before any.

    Args:
        options: The job's.
        given: What its caller gave.
        named: A checkpoint to predict with.
    """

    def __init__(self, options: TrainingOptions, given: Values, named: str | None = None) -> None:
        self.options, self._given, self._named = options, given, named
        self.folder = RunFolder(options.model_dir)
        goes_on = options.do_train and not options.overwrite
        self.resumed = self.folder.newest() if goes_on else None
        """The checkpoint from which training goes on."""
        self.is_new_run = options.do_train and not self.resumed
        self.stored_options: Values = self.folder.stored_options() if self.resumed else {}
        """Those of the run that is resumed; none if the 2019 code left it."""

    @functools.cached_property
    def replicas(self) -> Replicas:
        return start_devices(self.options, is_seeded="seed" in self.options.given)

    def locate(self, path: str) -> Checkpoint:
        self.replicas  # noqa: B018  # Converting a model runs TensorFlow, which needs them first.
        return locate(path)

    @functools.cached_property
    def initial(self) -> Checkpoint | None:
        """What `init_checkpoint` names, even if the run has gone beyond it."""
        if not (name := self.options.init_checkpoint):
            return None
        initial = self.locate(name)
        if self.resumed:
            follow_base(self.folder.path, initial, name)
        return initial

    @functools.cached_property
    def source(self) -> ModelSource | None:
        """The job's first model; None to train new weights.

        Training takes the run that it resumes, or else `init_checkpoint`. Another job takes
        `predict_ckpt`, unless it also scores a run; or else the model of `model_dir`; or else
        `init_checkpoint`.
        """
        options, initial = self.options, self.initial
        own = model_of(options.model_dir) if options.model_dir else None
        if options.do_train:
            self.folder.check_can_train(options.overwrite, initial)
            checkpoint = self.resumed or initial
        elif self._named and not (options.do_eval and own):
            checkpoint = self.locate(self._named)
        else:
            checkpoint = own or initial or self.locate(options.model_dir)
        if not checkpoint:
            return None
        # The same flags serve a whole run, but name the files of its first model, as that was.
        run = self.folder.stored_options() if own and not self.is_new_run else {}
        config = (
            None if run.get("keep_layers") or run.get("add_tokens") else options.model_config_path
        )
        vocabulary = None if run.get("add_tokens") else options.spiece_model_file
        return ModelSource(checkpoint, config, vocabulary, (initial.folder,) if initial else ())

    @functools.cached_property
    def trained(self) -> StoredTask | None:
        """What the first model was trained for, if this job goes on with that very task."""
        return None if self.is_new_run or not self.source else self.source.task

    @functools.cached_property
    def layers(self) -> list[int]:
        """Those of the first model's layers that the job's model has."""
        n_layer = self.source.config.n_layer if self.source else 0
        count = resolve(AdaptingOptions, self._given).keep_layers if self.is_new_run else 0
        return evenly_spaced(count, n_layer) if count else list(range(n_layer))

    @functools.cached_property
    def config(self) -> ModelConfig:
        """The shape of the job's model: the first one's, with its own layers and tokens."""
        if self.source:
            config = dataclasses.replace(self.source.config, n_layer=len(self.layers))
        elif self.options.model_config_path and self.options.spiece_model_file:
            config = folder.read_config(self.options.model_config_path)
        else:
            raise _no_model()
        if not self._new_tokens:
            return config
        self._first_tokenizer.check_fits(config.n_token)
        n_token = self._first_tokenizer.vocabulary_size + len(self._new_tokens)
        return dataclasses.replace(config, n_token=n_token)

    @property
    def casing(self) -> Values:
        """`uncased` and `keep_accents`: the first model's, or for new weights the vocabulary's."""
        if self.source:
            return {k: v for k, v in self.source.settings.items() if k in TextSettings.rules()}
        path = self.options.spiece_model_file
        return casing_of(files.read_bytes(path)) if path else {}

    def tokenizer(self, settings: TextSettings) -> XLNetTokenizer:
        """Returns the job's: the first model's vocabulary, with any `add_tokens`."""
        vocabulary = with_added_tokens(self._first_tokenizer.vocabulary, self._new_tokens)
        return XLNetTokenizer(vocabulary, settings.uncased, settings.keep_accents)

    @property
    def num_added_rows(self) -> int:
        """How many rows of the embeddings this run has added, to train even if it freezes them."""
        if self.resumed:
            return self.resumed.unmerged().shapes.get(ADDED_ROWS, (0,))[0]
        rows = self.source.config.n_token if self.source else 0
        if self._new_tokens and self._first_tokenizer.vocabulary_size < rows:
            raise XLNetError(
                f"{flag('add_tokens')} cannot add to frozen embeddings that have more rows than "
                "the vocabulary has pieces. Train the whole model."
            )
        return len(self._new_tokens)

    @functools.cached_property
    def _first_tokenizer(self) -> XLNetTokenizer:
        path = self.source.vocabulary_path if self.source else self.options.spiece_model_file
        if not path:
            raise _no_model()
        casing = TextSettings.from_dict(self.casing)
        return XLNetTokenizer.from_file(path, casing.uncased, casing.keep_accents)

    @functools.cached_property
    def _new_tokens(self) -> list[str]:
        """Those of `add_tokens` that the first model lacks. Only a new run can add any."""
        if not (tokens := self.options.add_tokens):
            return []
        first = self._first_tokenizer
        new = list(first.with_tokens(tokens).added_ids)[len(first.added_ids) :]
        if new and not (self.is_new_run or self._given.get("do_prepro")):
            raise XLNetError(
                f"The trained model lacks {flag('add_tokens', new)}, and only a new run can add "
                f"tokens. {self.advice}".strip()
            )
        return new

    @property
    def has_folder(self) -> bool:
        """Whether `model_dir` is a folder. Beside `init_checkpoint`, it may be one to make."""
        return bool(self.folder.path and (self.initial or files.is_folder(self.folder.path)))

    def outcome(self) -> Checkpoint:
        """Returns the model to score and to predict with, once any training is over."""
        if self.options.do_train or not self.source:
            return self.locate(self.folder.path)
        return self.source.checkpoint

    def has_weight(self, name: str) -> bool:
        return self.source is not None and name in self.source.checkpoint.shapes

    def first_weights(self, tasks: Sequence[Task] = ()) -> Checkpoint | None:
        """Returns those of a new run: its layers, its tokens, and its heads' known labels."""
        if not (self.source and self.is_new_run):
            return None
        initial = self.source.checkpoint
        if len(self.layers) < self.source.config.n_layer:
            _log.info("Keeping the layers %s, counted from 0.", ", ".join(map(str, self.layers)))
            initial = with_layers(initial, self.layers)
        if self._new_tokens:
            first = self._first_tokenizer
            spellings = [first.encode(token) or [UNK_ID] for token in self._new_tokens]
            initial = with_token_rows(initial, first.vocabulary_size, spellings)
        stored = self.source.task.members().values() if self.source.task else ()
        for task in tasks:
            alike = (own.settings for own in stored if own.kind == task.kind)
            for before in map(task.options_type.from_dict, alike):
                scope = task.settings.get("head_scope")
                if scope and scope == before.to_dict()["head_scope"] and before.labels:
                    layer, names = f"model/{scope}/logit", task.options.logit_names
                    initial = relabelled(initial, layer, before.logit_names, names)
        return initial

    def inherited(self, task_type: type[Task], name: str, labels: Sequence[str]) -> Values:
        """Returns the initial model's settings that shape its outputs, as far as they apply.

        Args:
            task_type: The task that inherits.
            name: Its name, by which it finds its like in a model of several tasks.
            labels: Its labels, in any order.
        """
        if not (self.is_new_run and self.source and (stored := self.source.task)):
            return {}
        alike = {n: task for n, task in stored.members().items() if task.kind == task_type.kind}
        stored = alike.get(name) or next(iter(alike.values()), stored)
        is_same_task = stored.kind == task_type.kind
        known = task_type.options_type.from_dict(stored.settings).labels if is_same_task else None
        applies: Mapping[str, bool] = {
            "always": True,
            "with its task": is_same_task,
            "with its labels": known is not None and sorted(known) == sorted(labels),
        }
        rules = task_type.options_type.rules()
        names = (name for name, rule in rules.items() if applies.get(rule.inherited))
        return {name: stored.settings[name] for name in names if name in stored.settings}

    def another_task(self, why: str) -> XLNetError:
        """Returns the error for a trained model that does not fit the job."""
        assert self.source
        advice = (
            self.advice
            if self.options.do_train
            else f"To fine-tune it for this one, give it as {flag('init_checkpoint')}, with "
            f"{flag('do_train', True)} and a new {flag('model_dir')}."
        )
        place = self.source.checkpoint.folder
        return XLNetError(f"{place} holds a model of another task: {why}. {advice}")

    @property
    def advice(self) -> str:
        """What to do about a folder that holds another run."""
        if not self.options.do_train:
            return ""
        return (
            f"Train into another {flag('model_dir')}, or give {flag('overwrite', True)} to "
            "replace that run."
        )


def _no_model() -> XLNetError:
    return XLNetError(
        f"Missing {flag('init_checkpoint')}, the model to start from. For new weights, give "
        f"{flag('model_config_path')} and {flag('spiece_model_file')}."
    )


def relabelled(
    initial: Checkpoint, layer: str, before: Sequence[str], names: Sequence[str]
) -> Checkpoint:
    """Gives the dense `layer` outputs for these `names`, with the rows of those it had `before`."""
    is_there = initial.shapes.get(f"{layer}/bias") == (len(before),)
    if not (is_there and names) or before == names or all(map(_UNNAMED.fullmatch, before)):
        return initial
    known = [name for name in names if name in before]
    if known in ([], ["O"]):
        _log.info("%s is new, since the initial model's is for other labels.", layer)
        return with_outputs(initial, layer, [])
    _log.info("%s keeps the rows of %d of its %d labels.", layer, len(known), len(names))
    return with_outputs(initial, layer, [before.index(n) if n in before else None for n in names])
