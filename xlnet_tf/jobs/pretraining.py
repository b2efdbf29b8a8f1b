"""Where pretraining meets the trainer: the records, the model that fits them, and its scores."""

from __future__ import annotations

import dataclasses
import functools
import logging
import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from xlnet_tf import files
from xlnet_tf.checkpoints import folder
from xlnet_tf.checkpoints.about import About, Fingerprint, last_name
from xlnet_tf.checkpoints.bundle import GLOBAL_STEP
from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.checkpoints.weights import named_weights, restore
from xlnet_tf.devices.environment import prepare
from xlnet_tf.errors import XLNetError, flag, unknown
from xlnet_tf.inference.loading import check_language_model
from xlnet_tf.jobs import outputs, training
from xlnet_tf.jobs.loading import Run
from xlnet_tf.jobs.options import TrainingOptions
from xlnet_tf.jobs.preparing import fingerprint
from xlnet_tf.jobs.start import Start
from xlnet_tf.metrics.scores import Goal
from xlnet_tf.options import Values, flags_of, option, resolve
from xlnet_tf.pretraining.options import SPLITS, PretrainingOptions, RecordSettings
from xlnet_tf.pretraining.records.reader import TrainingSource, evaluation_batches
from xlnet_tf.pretraining.records.record_set import RecordSet, find_records
from xlnet_tf.progress import progress_bar
from xlnet_tf.text.options import TextSettings
from xlnet_tf.text.tokenizer import ORIGINAL_VOCABULARY_SIZE, XLNetTokenizer
from xlnet_tf.training.batch_plan import plan_batches
from xlnet_tf.training.loop import Validation
from xlnet_tf.training.objective import STATE, Objective
from xlnet_tf.training.run_folder import Description

if TYPE_CHECKING:
    from xlnet_tf.model.language_model import XLNetLanguageModel

_log = logging.getLogger(__name__)

_RUN = "pretraining"
"""The key in `task.json` of the settings that concern no other use of the model."""
_MOST_FILES_HASHED = 64
_SHARED_WITH_HELD_OUT = ("seq_len", "reuse_len", *TextSettings.rules())


@dataclasses.dataclass(frozen=True)
class PretrainingJobOptions(TrainingOptions):
    section = "Scoring and predicting"

    record_info_dir: tuple[str, ...] = option((), "Folders of records, with commas between them.")
    eval_record_info_dir: tuple[str, ...] = option(
        (), "Folders of the held-out records, if not --record_info_dir."
    )
    eval_split: str = option("dev", "The split that they were written as.", choices=SPLITS)
    eval_batch_size: int | None = option(
        None, "Rows in a step of evaluation; by default, no more than in training.", minimum=1
    )
    train_batch_size: int = 16
    train_steps: int = 100_000
    learning_rate: float = 1e-4
    min_lr_ratio: float = 0.001
    dropout: float = 0.0
    dropatt: float = 0.0


FLAGS = flags_of(PretrainingJobOptions, PretrainingOptions, ModelConfig, RecordSettings)


def pretrain(given: Values) -> Run:
    """Trains a language model on records, or scores it on held-out ones, or both."""
    trains = {"do_train": not given.get("do_eval") or "train_steps" in given}
    asked = _checked(resolve(PretrainingJobOptions, given, derived=trains))
    prepare(asked, is_seeded="seed" in given)
    start = Start(asked, given)
    options = resolve(PretrainingJobOptions, given, start.stored_options, derived=trains)
    if start.source and not start.resumed:
        check_language_model(start.source)
    settings = start.source.settings if start.source else {}
    run = {} if start.is_new_run else settings.get(_RUN, {})
    learning = resolve(PretrainingOptions, given, settings | run)

    # A model keeps its casing for good, and a run keeps all the settings of its records.
    resolve(TextSettings, given, settings)
    wanted = {**settings, **given}
    if run and options.do_train:
        source = f"the run in {flag('model_dir')}"
        wanted = resolve(RecordSettings, given, run, source=source, advice=start.advice).to_dict()
    plan, held_out, data = None, None, dict[str, Fingerprint]()
    if options.do_train:
        plan = plan_batches(options, start.stored_options, start.replicas, per_device=False)
        folders, passes = options.record_info_dir, learning.num_passes
        records = find_records(folders, "train", wanted, passes, plan.size)
        if options.do_eval or options.eval_steps:
            held_out = _matching_held_out(options, records)
    else:
        records = held_out = _find_held_out(options, wanted)
    data |= {options.eval_split: _fingerprint(held_out)} if held_out else {}
    data |= {"train": _fingerprint(records)} if plan else {}
    tokenizer = _find_tokenizer(start, records)
    config = _find_config(start, given, records, tokenizer)
    num_ids = tokenizer.vocabulary_size if tokenizer else config.n_token
    perm_size = _find_perm_size(learning, records)

    start.replicas  # noqa: B018  # Before the modules that need TensorFlow.
    from xlnet_tf.model.language_model import XLNetLanguageModel
    from xlnet_tf.pretraining.objective import LOWER_IS_BETTER, SCORES, Pretraining

    memory = {"mem_len": learning.mem_len, "reuse_len": records.settings.reuse_len}
    backbone_options = memory | {"clamp_len": learning.clamp_len}
    model = training.build(start, options, config, XLNetLanguageModel, backbone_options)
    rows = plan.rows * plan.replicas if plan else options.train_batch_size
    score = held_out and _scorer(model, held_out, options, start, rows, num_ids, perm_size)

    history = []
    if plan:
        if (metric := options.best_metric or SCORES[0]) not in SCORES:
            raise unknown("metric", metric, SCORES)
        drawn = None if learning.stored_permutations else perm_size
        batches = TrainingSource(records, plan.size, num_ids, drawn, options.seed)
        _log_start(start, records, batches.steps_per_epoch, perm_size, learning.mem_len)
        task = Pretraining(model, records.settings)
        objective = Objective(
            named_weights(model),
            lambda batch, seed: task.loss(batch, batch.get(STATE), seed),
            batches,
            task.first_memory,
        )
        validation = None
        if score and (options.eval_steps or (start.resumed and start.folder.best())):
            options = dataclasses.replace(
                options, eval_steps=options.eval_steps or options.train_steps
            )
            goal = Goal(metric, metric in LOWER_IS_BETTER)
            validation = Validation(lambda step: score(), goal, options.eval_split)
        vocabulary = tokenizer.vocabulary if tokenizer else None
        stored = _stored_task(records.settings.to_dict() | learning.to_dict())
        description = Description(config, vocabulary, stored, About(data=data))
        changes, first_weights = learning.changes(run), start.first_weights()
        history = training.train(
            start, options, objective, description, plan, validation, changes, first_weights
        )

    checkpoint = start.outcome()
    scores = dict(training.recorded_scores(checkpoint)) if options.eval_steps else {}
    if score and options.do_eval:
        restore(named_weights(model), checkpoint)
        scores = {**score(), GLOBAL_STEP: checkpoint.step}
        training.report(start, checkpoint, scores, options.eval_split, data)
    return Run(options.model_dir, checkpoint.prefix, scores, history, [])


def _checked(options: PretrainingJobOptions) -> PretrainingJobOptions:
    if not (options.do_train or options.do_eval):
        steps = " or ".join(flag(step, True) for step in ("do_train", "do_eval"))
        raise XLNetError(f"There is nothing to do. Give {steps}.")
    if options.do_train or not options.eval_record_info_dir:
        options.require("record_info_dir")
    if options.do_train or not options.init_checkpoint:
        options.require("model_dir")
    if options.do_train:
        outputs.check_model_folder(options.model_dir)
    return options


def _find_held_out(options: PretrainingJobOptions, wanted: Values) -> RecordSet:
    folders = options.eval_record_info_dir or options.record_info_dir
    return find_records(folders, options.eval_split, wanted)


def _matching_held_out(options: PretrainingJobOptions, records: RecordSet) -> RecordSet:
    """Returns held-out records made like the training ones, or else ones that at least fit."""
    settings = records.settings.to_dict()
    try:
        held_out = _find_held_out(options, settings)
    except XLNetError:
        held_out = _find_held_out(options, {k: settings[k] for k in _SHARED_WITH_HELD_OUT})
    records.check_agrees(held_out)
    return held_out


def _find_tokenizer(start: Start, records: RecordSet) -> XLNetTokenizer | None:
    path = start.options.spiece_model_file
    if start.source and (path or start.source.own_vocabulary_path):
        path = str(start.source.vocabulary_path)
    if not (tokenizer := records.tokenizer(path)):  # Without a path, the records' own will do.
        _log.warning(
            "No vocabulary lies with the records. Fine-tuning needs %s.", flag("spiece_model_file")
        )
    return tokenizer


def _find_config(
    start: Start, given: Values, records: RecordSet, tokenizer: XLNetTokenizer | None
) -> ModelConfig:
    size = tokenizer.vocabulary_size if tokenizer else records.known("vocab_size")
    stored: Values = {}
    if start.source:
        stored = start.config.to_dict()
    elif path := start.options.model_config_path:
        stored = folder.read_config(path).to_dict()
    derived = {"n_token": size} if size else {}
    config = resolve(ModelConfig, given, stored, derived=derived, advice=start.advice)
    if tokenizer and stored and config.n_token == ORIGINAL_VOCABULARY_SIZE:
        tokenizer.check_fits(config.n_token)
    elif size and size != config.n_token:
        raise XLNetError(
            f"The vocabulary has {size} pieces, and the model has n_token={config.n_token}."
        )
    return config


def _find_perm_size(learning: PretrainingOptions, records: RecordSet) -> int:
    written, asked = records.known("perm_size"), learning.perm_size
    if learning.stored_permutations and asked and written not in (None, asked):
        raise XLNetError(
            f"{flag('perm_size', asked)} contradicts {flag('stored_permutations')}, drawn with "
            f"{written}."
        )
    return written if written and not asked else learning.block_size(records.settings)


def _scorer(
    model: XLNetLanguageModel,
    held_out: RecordSet,
    options: PretrainingJobOptions,
    start: Start,
    rows_in_training: int,
    num_ids: int,
    perm_size: int,
) -> Callable[[], dict[str, float]]:
    from xlnet_tf.pretraining.objective import Pretraining, Scorer

    widest = max(file.width for file in held_out.files)
    batch_size = options.eval_batch_size or min(rows_in_training, widest)
    scorer = Scorer(Pretraining(model, held_out.settings), start.replicas, batch_size)
    batches = functools.partial(evaluation_batches, held_out, scorer.batch_size, num_ids, perm_size)
    return lambda: scorer(progress_bar("Scoring", batches()))


def _stored_task(run: Values) -> folder.StoredTask:
    """What fine-tuning inherits stands at the top of the settings."""
    settings = {name: run[name] for name in (*TextSettings.rules(), "clamp_len")}
    return folder.StoredTask(folder.PRETRAINING, settings | {_RUN: run})


def _log_start(
    start: Start, records: RecordSet, steps_per_epoch: int, perm_size: int, mem_len: int
) -> None:
    values = records.settings.to_dict() | {"perm_size": perm_size, "mem_len": mem_len}
    _log.info(
        "%s records, %s steps an epoch: %s.",
        f"{records.num_records:,}",
        f"{steps_per_epoch:,}",
        ", ".join(f"{name}={value}" for name, value in values.items()),
    )
    if records.settings.uncased and start.source and start.source.task is None:
        _log.warning(
            "The records are lower-cased. For a cased model, use %s ones.", flag("uncased", False)
        )
    if (initial := start.initial) and start.is_new_run and initial.step and initial.has_slots:
        _log.warning(  # The 2019 code's pretraining would have gone on from there.
            "%s has the optimizer's state at step %d, but %s gives only weights, so this run "
            "starts at step 0. To go on from there, leave it out, and give a %s whose newest "
            "checkpoint that is.",
            initial.prefix,
            initial.step,
            flag("init_checkpoint"),
            flag("model_dir"),
        )


def _fingerprint(records: RecordSet) -> Fingerprint:
    """Records may fill terabytes, so a file counts by its name, size and first batch."""
    starts = [
        (os.path.basename(file.path), files.size(file.path), next(file.batches()))
        for file in records.files[:_MOST_FILES_HASHED]
    ]
    folders = ",".join(dict.fromkeys(last_name(shard.folder) for shard in records.shards))
    return {**fingerprint(folders, [*starts, records.num_records]), "examples": records.num_records}
