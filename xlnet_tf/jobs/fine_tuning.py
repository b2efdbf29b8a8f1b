"""Training, evaluation and prediction, written once for every task."""

from __future__ import annotations

import functools
import logging
import math
import os
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING

from xlnet_tf import files
from xlnet_tf.checkpoints.about import About, Fingerprint, read_about
from xlnet_tf.checkpoints.bundle import GLOBAL_STEP, Checkpoint
from xlnet_tf.checkpoints.locate import whole_checkpoints
from xlnet_tf.checkpoints.weights import named_weights
from xlnet_tf.data.batches import ShuffledBatches, padding_for
from xlnet_tf.data.row_files import RowFiles
from xlnet_tf.devices.environment import prepare
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.jobs import outputs, training
from xlnet_tf.jobs.defaults import Defaults
from xlnet_tf.jobs.evaluation import Data, Evaluator, Metrics
from xlnet_tf.jobs.features import training_rows
from xlnet_tf.jobs.loading import Run
from xlnet_tf.jobs.options import FineTuningOptions
from xlnet_tf.jobs.preparing import Labelled, TaskData, make_tasks, read_data
from xlnet_tf.jobs.request import Request
from xlnet_tf.jobs.start import Start
from xlnet_tf.jobs.task_list import TaskList, of_task
from xlnet_tf.metrics.confidence import coverage_table
from xlnet_tf.metrics.scores import Scores, label_table
from xlnet_tf.model.options import AdaptingOptions
from xlnet_tf.options import resolve
from xlnet_tf.task import ROW_WEIGHT, Split, Task
from xlnet_tf.task_options import UNLABELLED
from xlnet_tf.tasks import TASKS
from xlnet_tf.training.batch_plan import BatchPlan, plan_batches, rows_that_fit
from xlnet_tf.training.loop import History, Validation
from xlnet_tf.training.objective import Objective
from xlnet_tf.training.run_folder import Description, RunFolder

if TYPE_CHECKING:
    from xlnet_tf.model.backbone import XLNetBackbone
    from xlnet_tf.model.headed import ManyHeads

_log = logging.getLogger(__name__)

Rows = Mapping[str, RowFiles]
"""The rows to train on, grouped by task name."""


def fine_tune(request: Request, callbacks: Sequence = (), metrics: Metrics | None = None) -> Run:
    """Trains, tunes, scores and predicts, as far as the request asks for each."""
    asked = request.asked
    request.check()
    prepare(asked, is_seeded="seed" in asked.given)
    start = Start(asked, request.given, asked.predict_ckpt)
    defaults = Defaults(start, request.given, request.script_of_2019)

    # Every input is read, and every output is checked, before any long work.
    validates = training.validates(start, defaults, request.has("dev"))
    data = {m.name: read_data(m, request, start, validates) for m in request.members}
    validates = validates and bool(_split(data, "dev"))
    tasks = make_tasks(request, data, start, defaults)
    if request.tunes:
        _check_can_tune(tasks, start)
    result_paths = _result_paths(request, tasks.first, start) if asked.do_predict else {}

    rows = _rows(tasks, data, start, asked) if asked.do_train or asked.do_prepro else {}
    if asked.do_prepro:
        return Run(asked.model_dir, "", {}, [], [])
    options, plan = _final_options(request, start, defaults, tasks, rows)
    options = training.with_validation(options, validates)
    model = _build(tasks, options, start)
    evaluator = Evaluator(tasks, model, start.replicas, options, metrics or {})
    history = _train(evaluator, rows, data, options, plan, start, callbacks) if plan else []

    # From here on, all is done with the one model that the folder stands for.
    checkpoint, scores = start.outcome(), dict[str, float]()
    if options.do_eval and options.eval_all_ckpt:
        checkpoint, scores = _choose(checkpoint, data, evaluator, options, start)
    if request.tunes:
        checkpoint, scores = _tune(checkpoint, _split(data, "dev"), evaluator, options, start), {}
    if options.do_eval:
        scores = _score(checkpoint, scores, data, evaluator, options, start)
    elif validates:
        scores = dict(training.recorded_scores(checkpoint))
    evaluator.warn_of_unpredicted(checkpoint.step)
    written: list[str] = []
    if options.do_predict:
        used = start.locate(options.predict_ckpt) if options.predict_ckpt else checkpoint
        own, written = _predict(used, data[""].to_predict, result_paths, evaluator, options, start)
        if own and not options.do_eval:
            training.report(start, used, scores := own, request.split_to_predict, {})
    own_tasks = {m.name: m.task_type for m in request.members if m.task_type.kind not in TASKS}
    return Run(options.model_dir, checkpoint.prefix, scores, history, written, own_tasks)


def _final_options(
    request: Request, start: Start, defaults: Defaults, tasks: TaskList, rows: Rows
) -> tuple[FineTuningOptions, BatchPlan | None]:
    """Returns the job's options, now that the run and the data are known; and its batch."""
    stored, derived = dict(start.stored_options), {**defaults.values, **request.defaults}
    if start.source and not start.is_new_run:
        recorded = {} if start.resumed else read_about(start.source.checkpoint.folder).options
        stored = {
            name: recorded.get(name, v) for name, v in AdaptingOptions().stored().items()
        } | stored
    resolved = functools.partial(
        resolve, FineTuningOptions, request.given, stored, advice=start.advice
    )
    if not request.asked.do_train:
        return resolved(derived=derived), None
    num_rows = sum(map(len, rows.values()))
    options = resolved(derived=(derived := derived | defaults.batch(num_rows)))
    most_rows = _rows_that_fit(tasks, rows, start) if defaults.splits_long_rows else None
    plan = plan_batches(options, start.stored_options, start.replicas, True, most_rows)
    options = resolved(derived=derived | defaults.schedule(options, num_rows, plan.size))
    defaults.log([options, *(task.options for task in tasks.tasks.values())])
    return options, plan


def _rows_that_fit(tasks: TaskList, rows: Rows, start: Start) -> int:
    """A row may hold several sequences; and of a long one, one segment is held at a time."""
    return min(
        rows_that_fit(
            start.config, min(shape[-1], task.options.max_seq_length), math.prod(shape[:-1])
        )
        for name, task in tasks.tasks.items()
        for feature, shape in rows[name].largest_shapes.items()
        if feature.endswith("token_ids")
    )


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
        place, weights = _cache_place(options), data[name].weights or ()
        rows[name] = training_rows(task, examples, place, reuses, teacher, weights)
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
    evaluator: Evaluator,
    rows: Rows,
    data: Mapping[str, TaskData],
    options: FineTuningOptions,
    plan: BatchPlan,
    start: Start,
    callbacks: Sequence,
) -> History:
    tasks, model = evaluator.task_list, evaluator.model
    sources, changes = {}, dict[str, tuple[object, object]]()
    for name, task in tasks.tasks.items():
        axes = {**task.axes, ROW_WEIGHT: ""}
        padding = padding_for(start.replicas, axes, task.max_length, rows[name])
        sources[name] = ShuffledBatches(rows[name], padding, plan.size, options.seed)
        changes |= of_task(name, task.options.changes(data[name].stored))
    if tasks.shared and start.trained:
        changes |= tasks.shared.changes(start.trained.settings)
    sizes = [len(own) for own in rows.values()]
    loss, batches = functools.partial(tasks.loss, model), tasks.batches(sources, sizes)
    objective = Objective(
        named_weights(model), loss, batches, None, Fraction(sum(sizes), plan.size)
    )

    goal, dev = training.goal_for(options, tasks.goal), _split(data, "dev")
    score_dev = functools.partial(evaluator.scores, dev)
    validation = Validation(score_dev, goal) if options.validates else None
    if options.best_metric and options.do_eval and not validation:
        evaluator.check_has(goal, _split(data, options.eval_split))
    observers = training.observers(
        callbacks, [*model.models.values()], score_dev if dev else None, tasks.goal
    )
    vocabulary, about = tasks.first.tokenizer.vocabulary, About(data=_fingerprints(data))
    results = [name for split in ("dev", "test") for name in _result_names(tasks.first, split)]
    description = Description(start.config, vocabulary, tasks.stored(), about, results=results)
    first_weights = start.first_weights(list(tasks.tasks.values()))
    return training.train(
        start, options, objective, description, plan, validation, changes, first_weights, observers
    )


def _choose(
    outcome: Checkpoint,
    data: Mapping[str, TaskData],
    evaluator: Evaluator,
    options: FineTuningOptions,
    start: Start,
) -> tuple[Checkpoint, dict[str, float]]:
    """Scores all checkpoints of the `outcome`'s run. If that is `model_dir`, it keeps the best."""
    run, goal = RunFolder.of(outcome), training.goal_for(options, evaluator.task_list.goal)
    by_step = {c.step: c for c in (*whole_checkpoints(run.path), outcome)}
    split, candidates = options.eval_split, [by_step[step] for step in sorted(by_step)]
    with training.evaluation_curves(start, split):
        best, scores = evaluator.best_of(candidates, _split(data, split), goal)
    if best is not outcome and start.folder.holds(best) and start.folder.stored_options():
        if start.replicas.is_chief:
            run.keep_checkpoint(best, goal, split, scores, _fingerprints(data))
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
    data: Mapping[str, TaskData],
    evaluator: Evaluator,
    options: FineTuningOptions,
    start: Start,
) -> dict[str, float]:
    """Reports a checkpoint's scores on `eval_split`, which it takes unless they are `known`."""
    split, goal = options.eval_split, evaluator.task_list.goal(None)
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
    answers = evaluator.answers("", data.examples, "predict_batch_size")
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
    having = ((name, own) for name, own in data.items() if split in own.splits)
    return {name: Labelled(own.splits[split], own.in_train.get(split, 0)) for name, own in having}


def _fingerprints(data: Mapping[str, TaskData]) -> dict[str, Fingerprint]:
    return {k: v for name, own in data.items() for k, v in of_task(name, own.fingerprints).items()}
