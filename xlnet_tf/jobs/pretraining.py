"""Pretraining, and scoring a language model on held-out text."""

from __future__ import annotations

import dataclasses
import functools
import logging
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING

from xlnet_tf.checkpoints import folder
from xlnet_tf.checkpoints.about import About, Fingerprint, read_about
from xlnet_tf.checkpoints.bundle import GLOBAL_STEP
from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.checkpoints.weights import named_weights, restore
from xlnet_tf.devices.environment import prepare
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.inference.loading import check_language_model
from xlnet_tf.jobs import outputs, training
from xlnet_tf.jobs.defaults import Defaults
from xlnet_tf.jobs.loading import Run
from xlnet_tf.jobs.pretraining_data import Corpus, PretrainingJobOptions, open_corpus
from xlnet_tf.jobs.start import Start
from xlnet_tf.options import Values, flags_of, resolve
from xlnet_tf.pretraining.options import (
    CorpusOptions,
    PretrainingOptions,
    RecordSettings,
    goal_of,
)
from xlnet_tf.pretraining.records.reader import TrainingSource, evaluation_batches
from xlnet_tf.pretraining.records.record_set import RecordSet
from xlnet_tf.progress import progress_bar
from xlnet_tf.text.options import TextSettings
from xlnet_tf.text.tokenizer import ORIGINAL_VOCABULARY_SIZE
from xlnet_tf.training.batch_plan import BatchPlan, plan_batches, rows_that_fit
from xlnet_tf.training.loop import History, Validation
from xlnet_tf.training.objective import STATE, Objective
from xlnet_tf.training.run_folder import Description

if TYPE_CHECKING:
    from xlnet_tf.model.language_model import XLNetLanguageModel

_log = logging.getLogger(__name__)

FLAGS = flags_of(
    PretrainingJobOptions, PretrainingOptions, ModelConfig, RecordSettings, CorpusOptions
)

_RUN = "pretraining"
"""The key in `task.json` of the settings that concern no other use of the model."""
_LOSS_BEFORE = "eval_loss_before"
_SHAPE = ("n_layer", "d_model", "n_head", "d_head", "d_inner")

Score = Callable[[], dict[str, float]]
"""Scores the model's present weights on the held-out records."""


def pretrain(given: Values, callbacks: Sequence = ()) -> Run:
    """Trains a language model, or scores it on held-out text, or both."""
    asks_to_train = bool(given.keys() & {"train_steps", "num_epochs", "train_file"})
    steps = {"do_train": asks_to_train or not given.get("do_eval"), "do_eval": "dev_file" in given}
    asked = _checked(resolve(PretrainingJobOptions, given, derived=steps))
    prepare(asked, is_seeded="seed" in given)
    start = Start(asked, given)
    if start.source and not start.resumed:
        check_language_model(start.source)
    settings = start.source.settings if start.source else {}
    run = {} if start.is_new_run else settings.get(_RUN, {})
    learning = resolve(PretrainingOptions, given, settings | run)

    with open_corpus(asked, start, given, run) as corpus:
        # All is checked before the model is built.
        defaults = Defaults(start, given, "run_pretraining")
        perm_size = _find_perm_size(learning, corpus.records)
        validates = training.validates(start, defaults, corpus.has_held_out)
        is_scored = validates or asked.do_eval or (callbacks and corpus.has_held_out)
        data = {asked.eval_split: corpus.fingerprint(is_held_out=True)} if is_scored else {}
        config = _find_config(start, given, corpus)
        fitting = rows_that_fit(config, corpus.records.settings.seq_len + learning.mem_len)
        options, plan = _final_options(given, steps, start, defaults, corpus.records, fitting)
        options = training.with_validation(options, validates)

        model = _build(config, corpus.records.settings, learning, options, start)
        rows = plan.rows * plan.replicas if plan else options.train_batch_size
        score = _scorer(model, corpus, perm_size, rows, options, start) if is_scored else None
        history: History = []
        before: dict[str, float] = {}
        if plan:
            if score and options.has_texts:
                before = _loss_before(model, score, data["dev"], start)
                data["dev"] = {**data["dev"], **before}
            history = _train(
                model, corpus, score, data, learning, run, options, plan, start, callbacks
            )

        checkpoint = start.outcome()
        scores = dict(training.recorded_scores(checkpoint)) if validates else {}
        if score and options.do_eval:
            restore(named_weights(model), checkpoint)
            scores = {**before, **score(), GLOBAL_STEP: checkpoint.step}
            training.report(start, checkpoint, scores, options.eval_split, data)
    return Run(options.model_dir, checkpoint.prefix, scores, history, [])


def _checked(options: PretrainingJobOptions) -> PretrainingJobOptions:
    if not (options.do_train or options.do_eval):
        steps = " or ".join(flag(step, True) for step in ("do_train", "do_eval"))
        raise XLNetError(f"There is nothing to do. Give {steps}.")
    options.check_data()
    goal_of(options.best_metric)
    if options.do_train or not options.init_checkpoint:
        options.require("model_dir")
    if options.do_train:
        outputs.check_model_folder(options.model_dir)
    return options


def _find_config(start: Start, given: Values, corpus: Corpus) -> ModelConfig:
    tokenizer = corpus.tokenizer
    size = tokenizer.vocabulary_size if tokenizer else corpus.records.provenance.vocab_size
    stored: Values = {}
    if start.source or (start.options.model_config_path and start.options.spiece_model_file):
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
    if not stored and (missing := [flag(name) for name in _SHAPE if name not in given]):
        raise XLNetError(
            f"Missing {flag('init_checkpoint')}, the model to start from. For new weights, give "
            f"their shape: {', '.join(missing)}; or {flag('model_config_path')}."
        )
    return config


def _find_perm_size(learning: PretrainingOptions, records: RecordSet) -> int:
    written, asked = records.provenance.perm_size, learning.perm_size
    if learning.stored_permutations and asked and written not in (None, asked):
        raise XLNetError(
            f"{flag('perm_size', asked)} contradicts {flag('stored_permutations')}, drawn with "
            f"{written}."
        )
    return written if written and not asked else learning.block_size(records.settings)


def _final_options(
    given: Values, steps: Values, start: Start, defaults: Defaults, epoch: RecordSet, fitting: int
) -> tuple[PretrainingJobOptions, BatchPlan | None]:
    """Returns the job's options and its batch, of which `fitting` rows fit a device at once."""
    resolved = functools.partial(
        resolve, PretrainingJobOptions, given, start.stored_options, advice=start.advice
    )
    derived = {**defaults.values, **steps, **defaults.batch(epoch.num_records)}
    options = resolved(derived=derived)
    if not options.do_train:
        return options, None
    most_rows = fitting if defaults.splits_long_rows else None
    plan = plan_batches(options, start.stored_options, start.replicas, False, most_rows)
    derived |= defaults.schedule(options, epoch.num_records, plan.size)
    options = resolved(derived=derived)
    defaults.log([options])
    return options, plan


def _build(
    config: ModelConfig,
    settings: RecordSettings,
    learning: PretrainingOptions,
    options: PretrainingJobOptions,
    start: Start,
) -> XLNetLanguageModel:
    start.replicas  # noqa: B018  # Before the modules that need TensorFlow.
    from xlnet_tf.model.language_model import XLNetLanguageModel

    memory = {"mem_len": learning.mem_len, "reuse_len": settings.reuse_len}
    backbone_options = memory | {"clamp_len": learning.clamp_len}
    return training.build(start, options, config, XLNetLanguageModel, backbone_options)


def _num_ids(model: XLNetLanguageModel, corpus: Corpus) -> int:
    """The embeddings may have rows that have no piece."""
    return corpus.tokenizer.vocabulary_size if corpus.tokenizer else model.backbone.config.n_token


def _scorer(
    model: XLNetLanguageModel,
    corpus: Corpus,
    perm_size: int,
    rows_in_training: int,
    options: PretrainingJobOptions,
    start: Start,
) -> Score:
    from xlnet_tf.pretraining.objective import Pretraining, Scorer

    held_out, num_ids = corpus.held_out, _num_ids(model, corpus)
    widest = max(file.width for file in held_out.files)
    batch_size = options.eval_batch_size or min(rows_in_training, widest)
    scorer = Scorer(Pretraining(model, held_out.settings), start.replicas, batch_size)
    batches = functools.partial(evaluation_batches, held_out, scorer.batch_size, num_ids, perm_size)
    return lambda: scorer(progress_bar("Scoring", batches()))


def _loss_before(
    model: XLNetLanguageModel, score: Score, dev: Fingerprint, start: Start
) -> dict[str, float]:
    """Scores the model that a new run starts from. A resumed run has noted that with its data."""
    if start.resumed:
        noted = read_about(start.folder.path).data.get("dev", {})
        loss = noted.get(_LOSS_BEFORE) if noted.get("sha256") == dev["sha256"] else None
        return {_LOSS_BEFORE: loss} if isinstance(loss, float) else {}
    if first_weights := start.first_weights():
        restore(named_weights(model), first_weights)
    loss = score()["eval_loss"]
    _log.info("The held-out loss before training is %.4f.", loss)
    return {_LOSS_BEFORE: loss}


def _train(
    model: XLNetLanguageModel,
    corpus: Corpus,
    score: Score | None,
    held_out: dict[str, Fingerprint],
    learning: PretrainingOptions,
    stored_run: Values,
    options: PretrainingJobOptions,
    plan: BatchPlan,
    start: Start,
    callbacks: Sequence,
) -> History:
    from xlnet_tf.pretraining.objective import Pretraining

    records = corpus.for_training(plan.size, options.train_steps)
    learning = dataclasses.replace(learning, num_passes=corpus.num_passes)
    perm_size = _find_perm_size(learning, records)
    drawn = None if learning.stored_permutations else perm_size
    batches = TrainingSource(records, plan.size, _num_ids(model, corpus), drawn, options.seed)
    _log_start(start, records, perm_size, learning.mem_len)
    task = Pretraining(model, records.settings)
    objective = Objective(
        named_weights(model),
        lambda batch, seed: task.loss(batch, batch.get(STATE), seed),
        batches,
        task.first_memory,
        Fraction(corpus.records.num_records, plan.size),
    )

    score_dev = (lambda step: score()) if score else None
    goal, validation = training.goal_for(options, goal_of), None
    if score_dev and options.validates:
        validation = Validation(score_dev, goal, options.eval_split)
    observers = training.observers(callbacks, [model], score_dev, goal_of)
    vocabulary = corpus.tokenizer.vocabulary if corpus.tokenizer else None
    stored = _stored_task(records.settings.to_dict() | learning.to_dict())
    about = About(data=held_out | {"train": corpus.fingerprint(is_held_out=False)})
    description = Description(model.backbone.config, vocabulary, stored, about)
    changes, first_weights = learning.changes(stored_run), start.first_weights()
    return training.train(
        start, options, objective, description, plan, validation, changes, first_weights, observers
    )


def _stored_task(run: Values) -> folder.StoredTask:
    """What fine-tuning inherits stands at the top of the settings."""
    settings = {name: run[name] for name in (*TextSettings.rules(), "clamp_len")}
    return folder.StoredTask(folder.PRETRAINING, settings | {_RUN: run})


def _log_start(start: Start, records: RecordSet, perm_size: int, mem_len: int) -> None:
    values = records.settings.to_dict() | {"perm_size": perm_size, "mem_len": mem_len}
    settings = ", ".join(f"{name}={value}" for name, value in values.items())
    _log.info("%s records: %s.", f"{records.num_records:,}", settings)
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
