"""From a model on disk to its task, and to a model that answers raw text."""

import dataclasses
import logging
from collections.abc import Mapping
from typing import Any

from xlnet_tf import files
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.folder import MULTITASK, PRETRAINING, StoredTask, read_task, read_tuned
from xlnet_tf.checkpoints.heads import HEADS
from xlnet_tf.checkpoints.source import ModelSource, SourceOptions
from xlnet_tf.data.options import TableOptions
from xlnet_tf.devices.environment import prepare, start_devices
from xlnet_tf.devices.options import DeviceOptions
from xlnet_tf.errors import XLNetError, flag, unknown
from xlnet_tf.inference.export_folder import PortableExport
from xlnet_tf.inference.loading import open_tokenizer, trained_model
from xlnet_tf.inference.predictor import Predictor
from xlnet_tf.inference.runtimes import open_runner
from xlnet_tf.inference.vectorizer import XLNetVectorizer
from xlnet_tf.jobs.defaults import FOR_UNKNOWN_DATA
from xlnet_tf.options import Rule, Values, checked_given, flags_of, plain, resolve
from xlnet_tf.task import Task
from xlnet_tf.tasks import TASKS, stored_task_type

_log = logging.getLogger(__name__)

_BESIDE_SETTINGS = {**DeviceOptions.rules(), **SourceOptions.rules()}


@dataclasses.dataclass(frozen=True)
class Run:
    """A finished job. Wherever a model is named, it stands for its `checkpoint`.

    >>> run.scores["eval_accuracy"], run.history[-1]["loss"]
    >>> model = run.load()
    >>> xlnet_tf.export(run, "exports/topics")

    Attributes:
        model_dir: The run's folder.
        checkpoint: The model that the folder stands for: the best that was kept, or the last.
        scores: That model's scores on the dev set; empty if it has none.
        history: A dict for each step that this call logged or scored, with its `step`.
        prediction_files: The paths of any predictions that were written.
        own_tasks: The classes of the caller's own tasks, by their names in the model.
    """

    model_dir: str
    checkpoint: str
    scores: dict[str, float]
    history: list[dict[str, float]] = dataclasses.field(repr=False)
    prediction_files: list[str] = dataclasses.field(repr=False)
    own_tasks: Mapping[str, type[Task]] = dataclasses.field(default_factory=dict, repr=False)

    def load(self, **options: Any) -> Any:
        """Returns `xlnet_tf.load` of the `checkpoint`; after pretraining, an `XLNetGenerator`."""
        task = read_task(Checkpoint(self.checkpoint).folder)
        if task and task.kind != PRETRAINING:
            return load(self, **options)
        from xlnet_tf.inference.generator import XLNetGenerator

        return XLNetGenerator.from_checkpoint(self.checkpoint, **options)

    def __fspath__(self) -> str:
        return self.checkpoint


def own_task(path: files.Path, task: type[Task] | None, options: Values) -> type[Task] | None:
    """Returns the class that the caller has handed in: as `task`, or by way of a `Run`."""
    known = path.own_tasks if isinstance(path, Run) else {}
    return task or known.get("") or known.get(str(options.get("task_name")).lower())


def load(
    path: files.Path, batch_size: object = 32, task: type[Task] | None = None, **options: object
) -> Any:
    """Loads a trained model of any task.

    >>> model = xlnet_tf.load("runs/sst-2", use_bfloat16=True)
    >>> model.labels, model.predict(["A fine film."])

    Args:
        path: A model folder, one of its checkpoints, or any other name of a model. Or an export in
            ONNX or LiteRT, which needs no TensorFlow and takes no device options.
        batch_size: Rows in a step.
        task: The class of a task of your own. A model folder holds no code.
        **options: Settings to change, such as `max_seq_length`, and device options, such as
            `use_bfloat16`, named as their flags are. Of several tasks, `task_name` chooses one.
            `model_config_path` and `spiece_model_file` name files that the model lacks.

    Returns:
        A `Predictor`, with its `labels` and `predict`. For an export of vectors, an
        `XLNetVectorizer`.
    """
    if (export := PortableExport.find(path)) and not export.description.task:
        return XLNetVectorizer(export, batch_size=batch_size, **options)
    return open_predictor(path, batch_size, options, own_task(path, task, options))


def setting_flags() -> dict[str, Rule]:
    """Returns the flags that change what a trained model of some task has stored."""
    rules = flags_of(*(task.options_type for task in TASKS.values()))
    return {
        name: dataclasses.replace(rule, default=None)
        for name, rule in rules.items()
        if rule.stored == "with the model" and rule.section != TableOptions.section
    }


def open_predictor(
    path: files.Path, batch_size: object, given: Values, task_type: type[Task] | None = None
) -> Predictor:
    if not isinstance(batch_size := plain(batch_size), int) or batch_size < 1:
        raise XLNetError(f"batch_size must be at least 1, not {batch_size!r}.")
    others = checked_given({k: given[k] for k in given.keys() & _BESIDE_SETTINGS}, _BESIDE_SETTINGS)
    settings = {name: value for name, value in given.items() if name not in _BESIDE_SETTINGS}
    prepare(devices := resolve(DeviceOptions, others))  # Before a bucket's path loads TensorFlow.
    arguments = {**given, "batch_size": batch_size, "task": task_type}
    if export := PortableExport.find(path):
        if not (kind := export.description.task):
            raise XLNetError(f"{export.folder} gives vectors, not answers. Use extract_features.")
        export.refuse_fixed(given)
        task = task_from(export, StoredTask(kind, export.settings), settings, task_type)
        predictor = Predictor(task, open_runner(export.folder, task.axes, batch_size))
        predictor.pickle_as(load, export, arguments)
        return predictor

    replicas, named = start_devices(devices), resolve(SourceOptions, others)
    from xlnet_tf.inference.runner import KerasPredictor, freeze

    source = ModelSource.open(path, named.model_config_path, named.spiece_model_file)
    model = trained_model(task := trained_task(source, settings, task_type), source, replicas)
    freeze(model, replicas, task.options.max_seq_length)
    predictor = KerasPredictor(task, model, replicas, batch_size)
    predictor.pickle_as(load, source, arguments)
    return predictor


def trained_task(source: ModelSource, given: Values, task_type: type[Task] | None = None) -> Task:
    """Returns the task that a model was trained for, with any `given` settings changed.

    `task_type` is needed only for a task that is not built in.
    """
    return task_from(source, source.require_head(), given, task_type)


def task_of_2019_run(source: ModelSource, given: Values) -> StoredTask | None:
    """Returns what a checkpoint without `task.json` was trained for, by its weights and flags."""
    name = str(given.get("task_name") or "").lower()
    for kind in [name] if name in TASKS else TASKS:
        settings = HEADS[kind].of_2019_run(source.checkpoint.shapes, given)
        if settings is not None and (name in ("", kind) or "labels" in settings):
            return StoredTask(kind, {**settings, "task_name": name} if name else settings)
    return None


def member_named(
    stored: StoredTask, name: str | None, task_type: type[Task] | None = None
) -> StoredTask:
    """Returns the task `name` of a model that has several, and any other model's only task."""

    def answers_to_it(task: StoredTask) -> bool:
        options_type = TASKS.get(task.kind, task_type or Task).options_type
        return options_type.from_dict(task.settings).answers_to(name or "")

    members, name = stored.members(), str(name or "").lower()
    if stored.kind != MULTITASK:
        if name in ("", stored.kind) or answers_to_it(stored):
            return stored
        if own := stored.settings.get("task_name"):
            raise XLNetError(
                f"{flag('task_name', name)} contradicts the model, with task_name={own}."
            )
        raise no_choice(name)
    if not name:
        raise XLNetError(
            f"This model has several tasks: {', '.join(members)}. Choose one with "
            f"{flag('task_name')}."
        )
    known = (task for task in members.values() if task.kind in TASKS)
    if found := members.get(name) or next(filter(answers_to_it, known), None):
        return found
    raise unknown("task", name, members)


def no_choice(name: str) -> XLNetError:
    return XLNetError(
        f"The model has no choice of tasks, and was not made for {flag('task_name', name)}."
    )


def tuned_key(kind: str, settings: Values, name: str, has_several_heads: bool = True) -> str:
    """Returns the key under which a checkpoint stores a setting that was tuned for one task."""
    return f"{settings.get('head_scope', kind)}/{name}" if has_several_heads else name


def tuned_settings(checkpoint: Checkpoint, kind: str, settings: Values) -> Values:
    """Returns what has been tuned for a checkpoint, as it holds for one of its tasks."""
    prefix, tuned = tuned_key(kind, settings, ""), read_tuned(checkpoint)
    return tuned | {
        key.removeprefix(prefix): v for key, v in tuned.items() if key.startswith(prefix)
    }


def task_from(
    source: ModelSource | PortableExport,
    stored: StoredTask,
    given: Values,
    task_type: type[Task] | None = None,
) -> Task:
    """Like `trained_task`, for what is `stored` of any model or export."""
    stored = member_named(stored, str(given.get("task_name") or ""), task_type)
    task_type, settings = stored_task_type(stored.kind, task_type), dict(stored.settings)
    if isinstance(source, ModelSource):
        settings |= tuned_settings(source.checkpoint, stored.kind, settings)
    rules = task_type.options_type.rules()
    if foreign := given.keys() & setting_flags() - rules.keys():
        raise XLNetError(f"{flag(min(foreign))} does not apply to a {stored.kind} model.")
    changeable = {name: rule for name, rule in rules.items() if rule.stored == "with the model"}
    given = {name: value for name, value in given.items() if name != "task_name"}
    given = checked_given(given, {**changeable, **_BESIDE_SETTINGS})
    options = resolve(task_type.options_type, given, settings, derived=FOR_UNKNOWN_DATA)
    return task_type(options, open_tokenizer(source.vocabulary_path, options, source.config))
