"""Where fine-tuning and pretraining meet the trainer, and which runs a folder lets them resume."""

from __future__ import annotations

import contextlib
import dataclasses
import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

from xlnet_tf import files, onednn
from xlnet_tf.checkpoints.about import About, Fingerprint, last_name, read_about, shown
from xlnet_tf.checkpoints.bundle import GLOBAL_STEP, Checkpoint, fingerprint_of
from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.checkpoints.partial import Base, base_of, read_base
from xlnet_tf.checkpoints.weights import blank_backbone, restore
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.inference.loading import build_model
from xlnet_tf.jobs.defaults import Defaults
from xlnet_tf.jobs.description import decisive_options
from xlnet_tf.jobs.options import TrainingOptions
from xlnet_tf.jobs.start import Start
from xlnet_tf.metrics.scores import Goal, Scores, describe
from xlnet_tf.model.options import WeightOptions
from xlnet_tf.options import NOTHING, Values, resolve
from xlnet_tf.training import curves
from xlnet_tf.training.batch_plan import BatchPlan, stored_sizes
from xlnet_tf.training.loop import History, TrainingLoop, Validation
from xlnet_tf.training.objective import Objective
from xlnet_tf.training.options import LoopOptions
from xlnet_tf.training.run_folder import RESULT_FILES, Description, record_scores
from xlnet_tf.training.schedule import Schedule

if TYPE_CHECKING:
    import keras

    from xlnet_tf.model.backbone import XLNetBackbone
    from xlnet_tf.training.callbacks import Callbacks

_log = logging.getLogger(__name__)

Model = TypeVar("Model")
OptionsT = TypeVar("OptionsT", bound=TrainingOptions)
Changes = Mapping[str, tuple[object, object]]
"""By an option's name, the value that a run has stored and the one that it has now."""

_INITIAL = "init_checkpoint"
_NOT_LEARNED = ("dev", "test", _INITIAL)


def validates(start: Start, defaults: Defaults, has_dev: bool) -> bool:
    """Whether training scores the dev set as it goes. A run that has a best model keeps on."""
    asked = start.options
    if not asked.do_train or asked.given & {"eval_steps", "eval_each_epoch"}:
        return asked.do_train and asked.validates
    stored = resolve(LoopOptions, NOTHING, start.stored_options, derived=defaults.values)
    return has_dev and bool(stored.validates or (start.resumed and start.folder.best()))


def with_validation(options: OptionsT, validates: bool) -> OptionsT:
    """Makes the options say what `validates` has found."""
    if not validates:
        return dataclasses.replace(options, eval_steps=0, eval_each_epoch=False)
    if "eval_each_epoch" in options.given and "eval_steps" not in options.given:
        return dataclasses.replace(options, eval_steps=0)
    at_the_end = dataclasses.replace(options, eval_steps=options.train_steps)
    return options if options.validates else at_the_end


def goal_for(options: LoopOptions, standard: Callable[[str | None], Goal]) -> Goal:
    """Returns what checkpoints compete by. `standard` says how the task judges a metric."""
    goal = standard(options.best_metric)
    if options.greater_is_better is not None:
        goal = goal._replace(lower_is_better=not options.greater_is_better)
    is_ours = not (options.eval_steps or options.best_metric or options.early_stopping_patience)
    return goal._replace(breaks_ties=options.eval_each_epoch and is_ours)


def observers(
    callbacks: Sequence[keras.callbacks.Callback],
    models: Sequence[keras.Model],
    score_dev: Callable[[int], Scores] | None,
    goal_of: Callable[[str], Goal],
) -> Callbacks | None:
    """Returns a caller's `callbacks` as the loop takes them, for the models of a job's tasks."""
    from xlnet_tf.training.callbacks import Callbacks

    return Callbacks(callbacks, models, score_dev, goal_of) if callbacks else None


def build(
    start: Start,
    options: TrainingOptions,
    config: ModelConfig,
    add_head: Callable[[XLNetBackbone], Model],
    backbone_options: Values,
) -> Model:
    """Returns a model whose weights are still to be restored, or are new."""
    weights = {name: getattr(options, name) for name in WeightOptions.rules()}
    blank = {"stored": blank_backbone} if start.source else {}
    all_options = {**backbone_options, **weights, **blank, "remat": options.remat}
    return build_model(config, start.replicas, add_head, **all_options)


def train(
    start: Start,
    options: TrainingOptions,
    objective: Objective,
    description: Description,
    plan: BatchPlan,
    validation: Validation | None,
    changes: Changes,
    first_weights: Checkpoint | None,
    callbacks: Callbacks | None = None,
) -> History:
    """Trains in `model_dir`, from its newest checkpoint or else from `first_weights`.

    Args:
        description: What the folder is to say of its model. Its `about` needs only the data.
        changes: Those of the task's own options, since the run stopped.
    """
    from xlnet_tf.devices.replicas import plain_device_errors
    from xlnet_tf.training.trainer import Trainer

    if not options.overwrite and (other := start.folder.difference(description)):
        raise XLNetError(f"{start.folder.path} holds {other}. {start.advice}")
    if not validation and "eval_all_ckpt" not in options.given:
        needed = f"a dev set, and {flag('eval_each_epoch', True)} or {flag('eval_steps')}"
        options.refuse(["best_metric"], f"compares checkpoints. Give {needed}")
    if options.early_stopping_patience and not validation:
        raise XLNetError(
            f"{flag('early_stopping_patience')} counts evaluations. Give a dev set, and "
            f"{flag('eval_each_epoch', True)} or {flag('eval_steps')}."
        )
    data, rule = dict(description.about.data), callbacks.stopping_rule if callbacks else ""
    stopped_at = start.folder.early_stop(rule) if start.resumed else None
    schedule = Schedule(options, options.train_steps, objective.steps_per_epoch, stopped_at)
    if start.resumed:
        changes = {**options.changes(start.stored_options), **changes}
        _check_is_same_run(start, options, schedule, data, changes)
        data = {**read_about(start.folder.path).data, **data}
    elif start.initial:
        name = last_name(str(options.init_checkpoint))
        data[_INITIAL] = {"name": name, "sha256": fingerprint_of(start.initial)}
    stored = options.stored() | stored_sizes(plan, options, start.stored_options)
    decisive = decisive_options(description.task, stored | {"dtype": options.dtype})
    trained = {name: weight for name, weight in objective.weights.items() if weight.trainable}
    base = _load_frozen(start, objective.weights, first_weights)
    description = dataclasses.replace(description, about=About(decisive, data), base=base)
    objective = dataclasses.replace(objective, weights=trained)
    if start.replicas.kind == "CPU" and options.dtype == "float32" and onednn.has_bfloat16():
        _log.info("On this processor, %s trains quicker.", flag("use_bfloat16", True))
    trainer = Trainer(objective, options, plan, start.replicas, options.seed)
    loop = TrainingLoop(
        trainer,
        start.folder,
        description,
        schedule,
        start.resumed,
        first_weights,
        validation,
        callbacks,
    )
    with plain_device_errors():  # A pod's come late, with whatever next reads a variable.
        return loop.run(stored)


def report(
    start: Start,
    checkpoint: Checkpoint,
    scores: Scores,
    split: str,
    data: Mapping[str, Fingerprint],
) -> None:
    """Logs a job's final scores, and writes them into `model_dir` if it can."""
    _log.info("Scores on %s: %s", split, describe(scores))
    if start.replicas.is_chief and start.has_folder:
        try:
            name = RESULT_FILES.get(split, RESULT_FILES["dev"])
            files.write_json(files.join(start.folder.path, name), dict(scores))
            if start.folder.holds(checkpoint):
                record_scores(checkpoint.folder, split, scores, data)
        except XLNetError as error:
            _log.warning("The scores are not saved. %s", error)


def recorded_scores(checkpoint: Checkpoint) -> Scores:
    """Returns those that a checkpoint's folder has of it; none if it has not been scored."""
    by_split = read_about(checkpoint.folder).scores.values()
    return next((scores for scores in by_split if scores.get(GLOBAL_STEP) == checkpoint.step), {})


def evaluation_curves(start: Start, split: str) -> contextlib.AbstractContextManager:
    """Opens TensorBoard's curves of the split, if `model_dir` is a run of ours to add them to."""
    stack = contextlib.ExitStack()
    if start.replicas.is_chief and start.options.model_dir and start.folder.stored_options():
        with contextlib.suppress(XLNetError):  # `report` warns of a read-only folder.
            stack.enter_context(curves.summaries(files.join(start.folder.path, split)))
    return stack


def _check_is_same_run(
    start: Start,
    options: TrainingOptions,
    schedule: Schedule,
    data: Mapping[str, Fingerprint],
    changes: Changes,
) -> None:
    """Refuses to go on, or to return the stored model, where that is not what was asked for.

    The data, the seed and the start make a run what it is. Any other option may change while
    there are steps left to which it can apply.
    """
    assert start.resumed
    step, best, changes = start.resumed.step, start.folder.best(), dict(changes)
    if options.train_steps > step:
        changes.pop("train_steps", None)
    finished = schedule.is_finished(step, best.step if best else None)
    if finished and "warmup_ratio" not in changes and options.warmup_ratio is not None:
        changes.pop("warmup_steps", None)  # It only follows the number of steps.
    listed = {n: f"{n} was {old!r}, and is now {new!r}" for n, (old, new) in changes.items()}
    differences = [*_other_data(start, data)]
    differences += [text for name, text in listed.items() if finished or name == "seed"]
    if start.initial and not start.folder.began_from(start.initial):
        differences.append(f"it began from another {flag('init_checkpoint')}")
    if differences:
        which = f"a finished run of {step} steps" if finished else "another run"
        raise XLNetError(
            f"{start.folder.path} holds {which}: {'; '.join(differences)}. {start.advice}"
        )
    if listed:
        _log.info("From step %d on, the run changes: %s.", step, "; ".join(listed.values()))


def _other_data(start: Start, data: Mapping[str, Fingerprint]) -> Iterator[str]:
    """Describes each thing to learn from that is not the one that the run has recorded."""
    earlier = read_about(start.folder.path).data
    learned = [key for key in {**earlier, **data} if key.rpartition("/")[2] not in _NOT_LEARNED]
    if not any(key in earlier for key in learned):
        return  # The first release and the 2019 code recorded none.
    for key in learned:
        before, now = earlier.get(key, {}), data.get(key, {})
        if before.get("sha256") != now.get("sha256"):
            yield f"its {key} data was {shown(before)}, and is now {shown(now)}"


def _load_frozen(
    start: Start, weights: Mapping[str, keras.Variable], first_weights: Checkpoint | None
) -> Base | None:
    """Gives those of `weights` that are not trained their values, and returns their origin."""
    if not (frozen := {name: weight for name, weight in weights.items() if not weight.trainable}):
        return None
    sizes = [sum(math.prod(w.shape) for w in some.values()) for some in (frozen, weights)]
    _log.info("%s of the %s weights are frozen.", *(f"{size:,}" for size in sizes))
    if start.resumed:
        restore(frozen, start.resumed.unmerged())
        return read_base(start.folder.path)
    assert first_weights
    restore(frozen, first_weights)
    return base_of(first_weights, str(start.options.init_checkpoint), start.layers, list(frozen))
