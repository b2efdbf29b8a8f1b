"""Training, evaluation and prediction, written once for every task."""

from __future__ import annotations

import dataclasses
import functools
import logging
import math
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from xlnet_tf import files
from xlnet_tf.checkpoints.about import About, Fingerprint, read_about
from xlnet_tf.checkpoints.bundle import GLOBAL_STEP, Checkpoint
from xlnet_tf.checkpoints.locate import whole_checkpoints
from xlnet_tf.checkpoints.weights import named_weights
from xlnet_tf.data.batches import ShuffledBatches, padding_for
from xlnet_tf.data.rows import Row
from xlnet_tf.devices.environment import prepare
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.jobs import outputs, training
from xlnet_tf.jobs.evaluation import Data, Evaluator
from xlnet_tf.jobs.features import training_rows
from xlnet_tf.jobs.loading import Run
from xlnet_tf.jobs.options import FineTuningOptions
from xlnet_tf.jobs.preparing import TaskData, make_tasks, read_data
from xlnet_tf.jobs.request import Request
from xlnet_tf.jobs.start import Start
from xlnet_tf.jobs.task_list import TaskList, of_task
from xlnet_tf.metrics.confidence import coverage_table
from xlnet_tf.metrics.scores import Scores, label_table
from xlnet_tf.model.options import AdaptingOptions
from xlnet_tf.options import resolve
from xlnet_tf.task import Split, Task
from xlnet_tf.task_options import UNLABELLED
from xlnet_tf.training.batch_plan import BatchPlan, plan_batches
from xlnet_tf.training.loop import History, Validation
from xlnet_tf.training.objective import Objective
from xlnet_tf.training.run_folder import Description, RunFolder

if TYPE_CHECKING:
    from xlnet_tf.model.backbone import XLNetBackbone
    from xlnet_tf.model.headed import ManyHeads

_log = logging.getLogger(__name__)

Rows = Mapping[str, Sequence[Row]]
"""The rows to train on, grouped by task name."""


def fine_tune(request: Request) -> Run:
    """Trains, tunes, scores and predicts, as far as the request asks for each."""
    asked = request.asked
    request.check()
    prepare(asked, is_seeded="seed" in asked.given)
    start = Start(asked, request.given, asked.predict_ckpt)

    # Every input is read, and every output is checked, before any long work.
    validates = _validates(request, start)
    data = {m.name: read_data(m, request, start, validates) for m in request.members}
    tasks = make_tasks(request, data, start)
    if request.tunes:
        _check_can_tune(tasks, start)
    result_paths = _result_paths(request, tasks.first, start) if asked.do_predict else {}

    rows = _rows(tasks, data, start, asked) if asked.do_train or asked.do_prepro else {}
    if asked.do_prepro:
        return Run(asked.model_dir, "", {}, [], [])
    options, plan = _final_options(request, start, rows, validates)
    model = _build(tasks, options, start)
    evaluator = Evaluator(tasks, model, start.replicas, options.eval_batch_size)
    history = _train(tasks, model, rows, data, evaluator, options, plan, start) if plan else []

    # From here on, all is done with the one model that the folder stands for.
    checkpoint, scores = start.outcome(), dict[str, float]()
    if options.do_eval and options.eval_all_ckpt:
        checkpoint, scores = _choose(checkpoint, tasks, data, evaluator, options, start)
    if request.tunes:
        checkpoint, scores = _tune(checkpoint, _split(data, "dev"), evaluator, options, start), {}
    if options.do_eval:
        scores = _score(checkpoint, scores, tasks, data, evaluator, options, start)
    elif validates:
        scores = dict(training.recorded_scores(checkpoint))
    evaluator.warn_of_unpredicted(checkpoint.step)
    written: list[str] = []
    if options.do_predict:
        used = start.locate(options.predict_ckpt) if options.predict_ckpt else checkpoint
        own, written = _predict(used, data[""].to_predict, result_paths, evaluator, options, start)
        if own and not options.do_eval:
            training.report(start, used, scores := own, request.split_to_predict, {})
    return Run(options.model_dir, checkpoint.prefix, scores, history, written)


def _validates(request: Request, start: Start) -> bool:
    """Whether training scores the dev set as it goes. A run that has a best model keeps on."""
    asked = request.asked
    if not asked.do_train or "eval_steps" in asked.given:
        return asked.do_train and asked.eval_steps > 0
    did_before = start.stored_options.get("eval_steps") or (start.resumed and start.folder.best())
    return bool(did_before) and request.has("dev")


def _final_options(
    request: Request, start: Start, rows: Rows, validates: bool
) -> tuple[FineTuningOptions, BatchPlan | None]:
    """Returns the job's options, now that the run and the data are known; and its batch."""
    stored, derived = dict(start.stored_options), dict(request.defaults)
    if start.source and not start.is_new_run:
        recorded = {} if start.resumed else read_about(start.source.checkpoint.folder).options
        stored = {
            name: recorded.get(name, v) for name, v in AdaptingOptions().stored().items()
        } | stored
    resolved = functools.partial(
        resolve, FineTuningOptions, request.given, stored, advice=start.advice
    )
    options = resolved(derived=derived)
    if not options.do_train:
        return options, None
    plan = plan_batches(options, start.stored_options, start.replicas, per_device=True)
    if options.num_epochs:
        num_rows = sum(map(len, rows.values()))
        derived["train_steps"] = math.ceil(options.num_epochs * num_rows / plan.size)
    options = resolved(derived=derived)
    eval_steps = (options.eval_steps or options.train_steps) if validates else 0
    return dataclasses.replace(options, eval_steps=eval_steps), plan


def _rows(
    tasks: TaskList, data: Mapping[str, TaskData], start: Start, options: FineTuningOptions
) -> Rows:
    """Encodes the training examples, and lets go of them: they take more memory than the rest."""
    rows = {}
    for name, task in tasks.tasks.items():
        splits, teacher = data[name].splits, data[name].teacher
        examples = splits.pop("train", ())
        task.prepare_loss(examples)
        # Workers run a teacher together, so none of them may find its logits ready.
        reuses = not (options.overwrite_data or (teacher and start.replicas.workers > 1))
        examples = [*examples, *splits.pop(UNLABELLED, ())]
        rows[name] = training_rows(task, examples, _cache_place(options), reuses, teacher)
    return rows


def _cache_place(options: FineTuningOptions) -> str:
    """Features are the training text, so they stay out of a folder that may be handed on."""
    place, model_dir = (os.path.realpath(path) for path in (options.output_dir, options.model_dir))
    is_inside = options.model_dir and os.path.commonpath([place, model_dir]) == model_dir
    return "" if is_inside or files.is_remote(options.output_dir) else options.output_dir


def _build(tasks: TaskList, options: FineTuningOptions, start: Start) -> ManyHeads:
    if not start.source and any(options.stored()[name] for name in AdaptingOptions.rules()):
        options.require("init_checkpoint", reason="to train or to keep only a part of it")

    def add_heads(backbone: XLNetBackbone) -> ManyHeads:
        from xlnet_tf.model.adapting import train_added_rows

        model = tasks.build_model(backbone, options if options.do_train else None)
        if not backbone.embeddings.table.trainable:
            train_added_rows(backbone, start.num_added_rows)
        return model

    return training.build(start, options, start.config, add_heads, tasks.first.backbone_options())


def _train(
    tasks: TaskList,
    model: ManyHeads,
    rows: Rows,
    data: Mapping[str, TaskData],
    evaluator: Evaluator,
    options: FineTuningOptions,
    plan: BatchPlan,
    start: Start,
) -> History:
    sources, changes = {}, dict[str, tuple[object, object]]()
    for name, task in tasks.tasks.items():
        padding = padding_for(start.replicas, task.axes, task.max_length, rows[name])
        sources[name] = ShuffledBatches(rows[name], padding, plan.size, options.seed)
        changes |= of_task(name, task.options.changes(data[name].stored))
    if tasks.shared and start.trained:
        changes |= tasks.shared.changes(start.trained.settings)
    batches = tasks.batches(sources, [len(own) for own in rows.values()])
    objective = Objective(named_weights(model), functools.partial(tasks.loss, model), batches)
    goal, validation = tasks.goal(options.best_metric), None
    if options.eval_steps:
        validation = Validation(functools.partial(evaluator.scores, _split(data, "dev")), goal)
    elif options.best_metric and options.do_eval:
        evaluator.check_has(goal, _split(data, options.eval_split))
    vocabulary, about = tasks.first.tokenizer.vocabulary, About(data=_fingerprints(data))
    results = [name for split in ("dev", "test") for name in _result_names(tasks.first, split)]
    description = Description(start.config, vocabulary, tasks.stored(), about, results=results)
    first_weights = start.first_weights(list(tasks.tasks.values()))
    return training.train(
        start, options, objective, description, plan, validation, changes, first_weights
    )


def _choose(
    outcome: Checkpoint,
    tasks: TaskList,
    data: Mapping[str, TaskData],
    evaluator: Evaluator,
    options: FineTuningOptions,
    start: Start,
) -> tuple[Checkpoint, dict[str, float]]:
    """Scores all checkpoints of the `outcome`'s run. If that is `model_dir`, it keeps the best."""
    run, goal = RunFolder.of(outcome), tasks.goal(options.best_metric)
    by_step = {c.step: c for c in (*whole_checkpoints(run.path), outcome)}
    split, candidates = options.eval_split, [by_step[step] for step in sorted(by_step)]
    with training.evaluation_curves(start, split):
        best, scores = evaluator.best_of(candidates, _split(data, split), goal)
    if best is not outcome and start.folder.holds(best) and start.folder.stored_options():
        if start.replicas.is_chief:
            run.keep_checkpoint(best, goal.metric, split, scores, _fingerprints(data))
        start.replicas.from_all(0)  # The others wait until it is there.
        best = start.locate(run.path)
    return best, dict(scores)


def _check_can_tune(tasks: TaskList, start: Start) -> None:
    if not any(task.can_tune for task in tasks.tasks.values() if task.options.tunes):
        raise XLNetError(
            f"{flag('calibrate')} is for a model that predicts classes, tags or options."
        )
    if not start.options.do_train:
        outputs.check_folder(start.outcome().folder)


def _tune(
    outcome: Checkpoint, dev: Data, evaluator: Evaluator, options: FineTuningOptions, start: Start
) -> Checkpoint:
    """Tunes the job's model; and the run's last and `predict_ckpt`, where those are others."""
    named = start.locate(options.predict_ckpt) if options.predict_ckpt else None
    last = start.folder.newest() if start.folder.holds(outcome) else None
    for checkpoint in {c.prefix: c for c in (outcome, last, named) if c}.values():
        evaluator.tune(checkpoint, dev)
    return outcome


def _score(
    checkpoint: Checkpoint,
    known: Scores,
    tasks: TaskList,
    data: Mapping[str, TaskData],
    evaluator: Evaluator,
    options: FineTuningOptions,
    start: Start,
) -> dict[str, float]:
    """Reports a checkpoint's scores on `eval_split`, which it takes unless they are `known`."""
    split, goal = options.eval_split, tasks.goal(None)
    with training.evaluation_curves(start, split):
        scores = known or evaluator.best_of([checkpoint], _split(data, split), goal)[1]
        # Before the curves close, which can fail.
        training.report(start, checkpoint, scores, split, _fingerprints(data))
    for table in filter(None, (label_table(scores), coverage_table(scores))):
        _log.info("%s", table)
    return dict(scores)


def _result_names(task: Task, split: str) -> dict[str, str]:
    """Returns each file of predictions, with the one that it is a copy of, or else itself.

    Names of the 2019 code do not say the split, so each split also gets a copy of its own.
    """
    names, others = (task.result_names(s) for s in (split, "test" if split == "dev" else "dev"))
    return {name: name for name in names} | {f"{split}.{n}": n for n in names if n in others}


def _result_paths(request: Request, task: Task, start: Start) -> dict[str, str]:
    """Returns `_result_names` as paths, and refuses any that is unfit."""
    options = request.asked
    if not (options.do_train or start.has_folder or options.predict_ckpt):
        options.require("predict_dir", reason=f"when {flag('model_dir')} is not a folder")
    folder = options.predict_dir or options.model_dir
    names = _result_names(task, request.split_to_predict)
    paths = {files.join(folder, name): files.join(folder, of) for name, of in names.items()}
    for path in paths:
        outputs.check_file(path, request.given)
    return paths


def _predict(
    checkpoint: Checkpoint,
    data: Split,
    paths: Mapping[str, str],
    evaluator: Evaluator,
    options: FineTuningOptions,
    start: Start,
) -> tuple[dict[str, float], list[str]]:
    """Writes the predictions. Returns any scores that they give, and the files but for copies."""
    evaluator.use(checkpoint, "Predicting with")
    task = evaluator.tasks[""]
    answers = evaluator.answers("", data.examples, options.predict_batch_size)
    originals = [path for path, original in paths.items() if path == original]
    if start.replicas.is_chief:
        task.write_results(originals, data, answers)
        for copy in paths.keys() - originals:
            files.write_bytes(copy, files.read_bytes(paths[copy]))
    scores = {}
    if scored := [i for i, e in enumerate(data.examples) if task.is_scored_when_predicted(e)]:
        if unscored := len(answers) - len(scored):
            _log.warning("Examples not scored, as they have no gold answer: %d.", unscored)
        scores = task.score([data.examples[i] for i in scored], [answers[i] for i in scored])
        scores[GLOBAL_STEP] = checkpoint.step
    return scores, list(filter(files.exists, originals))


def _split(data: Mapping[str, TaskData], split: str) -> Data:
    return {name: own.splits[split] for name, own in data.items() if split in own.splits}


def _fingerprints(data: Mapping[str, TaskData]) -> dict[str, Fingerprint]:
    return {k: v for name, own in data.items() for k, v in of_task(name, own.fingerprints).items()}
