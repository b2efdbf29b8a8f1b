"""Where pretraining meets the trainer: the records, the model that fits them, and its scores."""

import functools
import logging
import os
from collections.abc import Callable, Mapping
from typing import Any

from xlnet_tf import files
from xlnet_tf.checkpoints import folder
from xlnet_tf.checkpoints.about import Fingerprint
from xlnet_tf.checkpoints.weights import named_weights, restore
from xlnet_tf.config.catalog import PRETRAINING
from xlnet_tf.config.model import ModelConfig
from xlnet_tf.config.task import TextSettings
from xlnet_tf.config.training import BatchOptions
from xlnet_tf.errors import XLNetError, unknown
from xlnet_tf.inference.generator import XLNetGenerator
from xlnet_tf.inference.loading import check_language_model
from xlnet_tf.jobs.job import Job
from xlnet_tf.jobs.provenance import fingerprint
from xlnet_tf.jobs.specs.pretraining import PretrainingSpec
from xlnet_tf.metrics.scores import Goal
from xlnet_tf.model.language_model import XLNetLanguageModel
from xlnet_tf.pretraining.objective import LOWER_IS_BETTER, SCORES, Pretraining, Scorer
from xlnet_tf.pretraining.options import PretrainingOptions, RecordSettings
from xlnet_tf.pretraining.records.reader import TrainingSource, evaluation_batches
from xlnet_tf.pretraining.records.record_set import RecordSet, find_records
from xlnet_tf.progress import progress_bar
from xlnet_tf.text.tokenizer import ORIGINAL_VOCABULARY_SIZE, XLNetTokenizer
from xlnet_tf.training.loop import Validation
from xlnet_tf.training.objective import STATE, Objective
from xlnet_tf.training.run_folder import Description

_log = logging.getLogger(__name__)

_RUN = "pretraining"
"""The key in `task.json` of the settings that concern no other use of the model."""
_MOST_FILES_HASHED = 64
_SHARED_WITH_HELD_OUT = ("seq_len", "reuse_len", *TextSettings.rules())


class PretrainingJob(Job):
    """Finds and checks the records and the model when it is made, before any long work."""

    spec: PretrainingSpec
    loader = staticmethod(XLNetGenerator.from_checkpoint)

    def __init__(self, spec: PretrainingSpec) -> None:
        super().__init__(spec)
        given, trains = spec.given, spec.trains
        self.request, self.source = spec.options, self.start.source
        if self.source and (self.start.is_new_run or not trains):
            check_language_model(self.source)
        stored = self.source.settings if self.source else {}
        run = stored.get(_RUN, {}) if not self.start.is_new_run else {}
        self.options = given.get(PretrainingOptions, stored | run)

        # A model keeps its casing for good, and a run keeps all the settings of its records.
        given.get(TextSettings, stored)
        wanted = {**stored, **given.values}
        if trains:
            if run:
                wanted = given.get(RecordSettings, run, "the run in --model_dir").to_dict()
            self.batch = self.plan(per_device=False)
            folders, passes = self.request.record_info_dir or (), self.options.num_passes
            self.records = find_records(folders, "train", wanted, passes, self.batch.size)
            self._rows_at_once = self.batch.rows * self.batch.replicas
            if self.request.do_eval or self.spec.loop.eval_steps:
                self.held_out = self._matching_held_out()
        else:
            self.records = self.held_out = self._find_held_out(wanted)
            self._rows_at_once = given.get(BatchOptions).train_batch_size
        if self.spec.scores or self.spec.loop.eval_steps:
            self.data[self.request.eval_split] = _fingerprint(self.held_out)
        if trains:
            self.data["train"] = _fingerprint(self.records)
        self.tokenizer = self._find_tokenizer()
        self.config = self._find_config()
        self._num_ids = self.tokenizer.vocabulary_size if self.tokenizer else self.config.n_token
        self.perm_size = self._find_perm_size()

    def run(self) -> None:
        if self.spec.trains:
            self._train()
        if self.spec.scores:
            self._evaluate()

    def _train(self) -> None:
        metric = self.spec.loop.best_metric or SCORES[0]
        if metric not in SCORES:
            raise unknown("metric", metric, SCORES)
        perm_size = None if self.options.stored_permutations else self.perm_size
        seed = self.weight_options.seed
        source = TrainingSource(self.records, self.batch.size, self._num_ids, perm_size, seed)
        self._log_records(source.steps_per_epoch)
        self._warn_of_an_unused_step()
        task = Pretraining(self.model, self.records.settings)
        objective = Objective(
            named_weights(self.model),
            lambda batch, seed: task.loss(batch, batch.get(STATE), seed),
            source,
            task.first_memory,
        )
        goal, validation = Goal(metric, metric in LOWER_IS_BETTER), None
        if self.spec.scores or self.spec.loop.eval_steps:
            validation = Validation(lambda step: self._score(), goal, self.request.eval_split)
        self.run_training(objective, self._description(), self.batch, validation)

    def _evaluate(self) -> None:
        checkpoint = self.trained()
        restore(named_weights(self.model), checkpoint)
        self.report(checkpoint, self._score(), self.request.eval_split)

    @functools.cached_property
    def model(self) -> XLNetLanguageModel:
        options = {
            "mem_len": self.options.mem_len,
            "clamp_len": self.options.clamp_len,
            "reuse_len": self.records.settings.reuse_len,
        }
        return self.build(self.config, XLNetLanguageModel, **options)

    @functools.cached_property
    def _score(self) -> Callable[[], dict[str, float]]:
        records = self.held_out
        widest = max(file.width for file in records.files)
        batch_size = self.request.eval_batch_size or min(self._rows_at_once, widest)
        scorer = Scorer(Pretraining(self.model, records.settings), self.replicas, batch_size)
        arguments = (records, scorer.batch_size, self._num_ids, self.perm_size)
        return lambda: scorer(progress_bar("Scoring", evaluation_batches(*arguments)))

    def _find_held_out(self, wanted: Mapping[str, Any]) -> RecordSet:
        folders = self.request.eval_record_info_dir or self.request.record_info_dir or ()
        return find_records(folders, self.request.eval_split, wanted)

    def _matching_held_out(self) -> RecordSet:
        """Returns held-out records made like the training ones, or else ones that at least fit."""
        settings = self.records.settings.to_dict()
        try:
            held_out = self._find_held_out(settings)
        except XLNetError:
            held_out = self._find_held_out({k: settings[k] for k in _SHARED_WITH_HELD_OUT})
        self.records.check_agrees(held_out)
        return held_out

    def _find_tokenizer(self) -> XLNetTokenizer | None:
        path = self.spec.paths.spiece_model_file
        if self.source and (path or self.source.own_vocabulary_path):
            path = str(self.source.vocabulary_path)
        return self.records.tokenizer(path)  # Without one, the records' own will do.

    def _find_config(self) -> ModelConfig:
        size = (
            self.tokenizer.vocabulary_size if self.tokenizer else self.records.known("vocab_size")
        )
        stored = {}
        if self.source:
            stored = self.start.config.to_dict()
        elif self.spec.paths.model_config_path:
            stored = folder.read_config(self.spec.paths.model_config_path).to_dict()
        config = ModelConfig.merge(self.given.values, stored, {"n_token": size} if size else {})
        if self.tokenizer and stored and config.n_token == ORIGINAL_VOCABULARY_SIZE:
            self.tokenizer.check_fits(config.n_token)
        elif size and size != config.n_token:
            raise XLNetError(
                f"The vocabulary has {size} pieces, and the model has n_token={config.n_token}."
            )
        return config

    def _find_perm_size(self) -> int:
        written, asked = self.records.known("perm_size"), self.options.perm_size
        if self.options.stored_permutations and asked and written not in (None, asked):
            raise XLNetError(
                f"--perm_size={asked} contradicts --stored_permutations, drawn with {written}."
            )
        if written and not asked:
            return written
        return self.options.block_size(self.records.settings)

    def _description(self) -> Description:
        """What fine-tuning inherits stands at the top of `task.json`'s settings."""
        run = self.records.settings.to_dict() | self.options.to_dict()
        settings = {name: run[name] for name in (*TextSettings.rules(), "clamp_len")}
        vocabulary = self.tokenizer.vocabulary if self.tokenizer else None
        return Description(
            self.config, vocabulary, folder.StoredTask(PRETRAINING, settings | {_RUN: run})
        )

    def _warn_of_an_unused_step(self) -> None:
        """The 2019 code's pretraining would have gone on from there."""
        initial = self.start.initial
        if initial and self.start.is_new_run and initial.step and initial.has_slots:
            _log.warning(
                "%s has the optimizer's state at step %d, but --init_checkpoint gives only "
                "weights, so this run starts at step 0. To go on from there, leave it out, and "
                "give a --model_dir whose newest checkpoint that is.",
                initial.prefix,
                initial.step,
            )

    def _log_records(self, steps_per_epoch: int) -> None:
        settings = self.records.settings
        values = settings.to_dict() | {"perm_size": self.perm_size, "mem_len": self.options.mem_len}
        _log.info(
            "%s records, %s steps an epoch: %s.",
            f"{self.records.num_records:,}",
            f"{steps_per_epoch:,}",
            ", ".join(f"{name}={value}" for name, value in values.items()),
        )
        if self.tokenizer is None:
            _log.warning(
                "No vocabulary lies with the records. Fine-tuning needs --spiece_model_file."
            )
        if settings.uncased and self.source and self.source.task is None:
            _log.warning(
                "The records are lower-cased. For a cased model, use --uncased=False ones."
            )


def _fingerprint(records: RecordSet) -> Fingerprint:
    """Records may fill terabytes, so a file counts by its name, size and first batch."""
    starts = [
        (os.path.basename(file.path), files.size(file.path), next(file.batches()))
        for file in records.files[:_MOST_FILES_HASHED]
    ]
    folders = ",".join(dict.fromkeys(shard.folder for shard in records.shards))
    return {**fingerprint(folders, [*starts, records.num_records]), "examples": records.num_records}
