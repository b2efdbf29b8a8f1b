"""The jobs as Python calls. Each checks its options, and only then starts TensorFlow."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from xlnet_tf import files
from xlnet_tf.checkpoints.folder import MULTITASK, PRETRAINING
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.data.sources import Data, as_source, is_table
from xlnet_tf.devices.environment import prepare, start_devices
from xlnet_tf.devices.options import DeviceOptions
from xlnet_tf.errors import XLNetError, flag, unknown, with_aliases
from xlnet_tf.inference.export_folder import PortableExport
from xlnet_tf.jobs import exporting, fine_tuning, pretraining
from xlnet_tf.jobs.evaluation import Metrics, all_scores, checked_metrics
from xlnet_tf.jobs.loading import Run, member_named, open_predictor, own_task, task_of_2019_run
from xlnet_tf.jobs.reading import READING_FLAGS, labelled_examples
from xlnet_tf.jobs.request import Request, flags_for
from xlnet_tf.options import InMemory, Values, checked_given, resolve
from xlnet_tf.pretraining.options import CorpusOptions
from xlnet_tf.pretraining.records.record_set import holds_records
from xlnet_tf.progress import showing_bars
from xlnet_tf.task import Task
from xlnet_tf.tasks import stored_task_type, task_named

if TYPE_CHECKING:
    import keras

_FILE_OF = {"train": "train_file", "dev": "dev_file", "test": "test_file"}
_SOURCES = _FILE_OF | {"unlabelled": "unlabelled_file"}
_TASKS = "tasks"


def fine_tune(
    kind: str | type[Task],
    train: Data | None = None,
    dev: Data | None = None,
    test: Data | None = None,
    *,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    metrics: Metrics | None = None,
    **options: object,
) -> Run:
    """Trains a model for a task, or resumes its training, and scores it.

    >>> run = xlnet_tf.fine_tune(
    ...     "classification", train=frame, dev="dev.csv", label_column="topic",
    ...     init_checkpoint="xlnet-base-cased", model_dir="runs/topics")
    >>> run.scores["eval_accuracy"]
    >>> run.load().predict(["My card has not come."])

    Args:
        kind: The task, which decides the fields of a record and the matching command.
            "classification" (run_classifier): `text`, `text_pair`, `label`.
            "tagging" (run_ner): `words`, `tags`.
            "ranking" (run_ranking): `query`, `candidate`, `label`.
            "squad" (run_squad): `id`, `context`, `question`, `answers`.
            "race" (run_race): `context`, `question`, `options`, `label`.
            "multitask" (run_multitask): give `tasks`, a list with a dict for each task, which
            has its `task_name`, `kind`, `train`, `dev` and options.
            Or a subclass of `xlnet_tf.Task`.
        train: The examples to learn: a path, a DataFrame, a Hugging Face `Dataset` or dicts.
            For a benchmark, give `task_name` and `data_dir` in its place.
        dev: The examples to score after each epoch. The best model is kept.
        test: Examples whose predictions are written into `model_dir`.
        callbacks: Keras's callbacks. Their logs have `loss`, and each score as both `eval_NAME`
            and `val_NAME`.
        metrics: Scores of your own. `{"NAME": lambda records, answers: ...}` gives `eval_NAME`.
        **options: The command's flags, by the same names: see `xlnet-tf COMMAND --helpfull`.
            `model_dir` and `init_checkpoint` are needed. `unlabelled` is data for a `teacher`.

    Returns:
        A `Run`, with `scores`, `history`, `model_dir`, `checkpoint` and `load()`.
    """
    aliases = {option: name for name, option in _FILE_OF.items() if option not in options}
    with with_aliases(**aliases), showing_bars():
        task_type = None if kind == MULTITASK else task_named(kind)
        metrics = checked_metrics(metrics)
        if options.get("best_metric") in metrics:
            options["best_metric"] = f"eval_{options['best_metric']}"
        callbacks, values = _for_callbacks(callbacks, options)
        values = {**values, "train": train, "dev": dev, "test": test}
        request = _request(task_type, values)
        scores = request.has(request.asked.eval_split)
        predicts = "test_file" in request.given and not (scores and "eval_split" in request.given)
        steps = {"do_train": True, "do_eval": scores} | ({"do_predict": True} if predicts else {})
        given = {**request.given, **{k: v for k, v in steps.items() if options.get(k) is None}}
        return fine_tuning.fine_tune(Request.of(task_type, given), callbacks, metrics)


def pretrain(
    train: Data | Iterable[str] | None = None,
    dev: Data | Iterable[str] | None = None,
    *,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    **options: object,
) -> Run:
    """Adapts a language model to your texts, or pretrains a new one, or resumes either.

    >>> run = xlnet_tf.pretrain(
    ...     train=texts, dev=held_out, init_checkpoint="xlnet-base-cased", model_dir="runs/mine")
    >>> run.scores["eval_loss_before"], run.scores["eval_loss"]

    Args:
        train: The documents to learn from: a list of strings, records with a `text`, or the path
            of a corpus. For records from `xlnet-tf create_pretraining_data`, give
            `record_info_dir` in its place.
        dev: Held-out documents, to score before and after.
        callbacks: Keras's callbacks, as for `fine_tune`.
        **options: The flags of `xlnet-tf run_pretraining`, by the same names. `model_dir` is
            needed, and `init_checkpoint` or a shape. `do_eval` scores held-out records.

    Returns:
        A `Run`, with `scores`, `history`, `model_dir`, `checkpoint` and `load()`.
    """
    aliases = {option: name for name, option in _FILE_OF.items() if option not in options}
    with with_aliases(**aliases), showing_bars():
        callbacks, values = _for_callbacks(callbacks, options)
        texts = {"train": _documents(train, options), "dev": _documents(dev, options)}
        values = _with_sources({"do_train": True, **values, **texts})
        return pretraining.pretrain(checked_given(values, pretraining.FLAGS), callbacks)


def evaluate(
    path: files.Path,
    source: Data | None = None,
    *,
    task: type[Task] | None = None,
    metrics: Metrics | None = None,
    **options: object,
) -> dict[str, float]:
    """Scores a model on labelled data. It writes nothing, unless it is to `calibrate`.

    >>> xlnet_tf.evaluate("runs/topics", frame)["eval_accuracy"]

    Args:
        path: The model: its folder, one of its checkpoints, a `Run`, or an export in ONNX or
            LiteRT.
        source: Data as for `fine_tune`; or the folder of a benchmark or of RACE. For a language
            model, texts as for `pretrain`, or a folder of records.
        task: The class of a task of your own.
        metrics: Scores of your own, as for `fine_tune`.
        **options: The flags of the task's command, by the same names. Of a model with several
            tasks, `task_name` chooses one, or `tasks` lists them as for `fine_tune`.

    Returns:
        The task's scores by name, and the `global_step` of the checkpoint.
    """
    if fixed := {"model_dir", "init_checkpoint", "do_train", "do_eval"} & options.keys():
        raise XLNetError(f"evaluate takes no {min(fixed)}: it scores the model at its path.")
    if "batch_size" in options:
        raise XLNetError("Unknown option 'batch_size'. Did you mean 'eval_batch_size'?")
    task, metrics = own_task(path, task, options), checked_metrics(metrics)
    with with_aliases(dev_file="source", test_file="source", predict_file="source"), showing_bars():
        prepare(devices := resolve(DeviceOptions, options))  # Before a bucket loads TensorFlow.
        if PortableExport.find(path):
            return _evaluate_export(path, source, options, task, metrics)
        start_devices(devices)
        kind, name = _kind_of(ModelSource.open(path), options, task)
        values = {**options, "init_checkpoint": path, "do_train": False, "do_eval": True}
        if kind == PRETRAINING:
            if source is not None:
                texts = as_source(_documents(source, options), "source")
                are_records = isinstance(texts, str) and holds_records(texts.partition(",")[0])
                values["eval_record_info_dir" if are_records else "dev_file"] = texts
            return pretraining.pretrain(checked_given(values, pretraining.FLAGS)).scores
        task_type = None if kind == MULTITASK else stored_task_type(kind, task)
        data = None if source is None else as_source(source, "source")
        if data and (not task_type or task_type.holds_splits(data, name)):
            values |= {"data_dir": data, "task_name": name if task_type else None}
        elif data:
            values[_FILE_OF.get(str(options.get("eval_split")), "dev_file")] = data
        return fine_tuning.fine_tune(_request(task_type, values), metrics=metrics).scores


def export(
    path: files.Path, export_dir: files.Path, *, task: type[Task] | None = None, **options: object
) -> str:
    """Exports a model for TensorFlow Serving, ONNX Runtime or LiteRT, and checks its answers.

    >>> xlnet_tf.export("runs/topics", "exports/topics")
    'exports/topics/1'
    >>> xlnet_tf.export("runs/topics", "exports/small", format="onnx", quantize="int8",
    ...                 check_file="dev.csv")

    Args:
        path: The model: its folder, one of its checkpoints, a release's name, or a `Run`.
        export_dir: The folder of numbered versions, to which one is added.
        task: The class of a task of your own.
        **options: The flags of `xlnet-tf export_model`, by the same names, such as `format`.
            `check_file` is data as for `fine_tune`.

    Returns:
        The new version's folder.
    """
    with with_aliases(model_dir="path"):
        values = {**options, "model_dir": path, "export_dir": export_dir}
        if (data := options.get("check_file")) is not None:
            values["check_file"] = as_source(data, "check_file")
        return exporting.export(
            checked_given(values, exporting.FLAGS), own_task(path, task, options)
        )


def _request(task_type: type[Task] | None, values: Values) -> Request:
    rules, values = flags_for(task_type), _with_sources(values)
    for name in [name for name in values if name not in rules and values[name] is not None]:
        raise unknown("option", name, [*rules, *_SOURCES, "callbacks", "metrics"])
    return Request.of(task_type, checked_given(values, rules))


def _documents(data: object, options: Values) -> object:
    """Makes records of bare strings, such as a list's or a column's. Other data stays as it is."""
    if isinstance(data, str | Mapping) or is_table(data) or not isinstance(data, Iterable):
        return data
    column = str(options.get("text_column", CorpusOptions.text_column))
    return [row if isinstance(row, Mapping | list | tuple) else {column: row} for row in data]


def _for_callbacks(callbacks: object, options: Values) -> tuple[Sequence, Values]:
    """Returns the callbacks, and the options with those that follow from them."""
    if not callbacks:
        return (), options
    from xlnet_tf.training.callbacks import checked_callbacks, metric_to_restore

    implied = metric_to_restore(callbacks := checked_callbacks(callbacks))
    if implied and options.get("best_metric") not in (None, implied["best_metric"]):
        raise XLNetError(
            f"A callback restores the best weights by {implied['best_metric']}, which contradicts "
            f"{flag('best_metric', options['best_metric'])}."
        )
    scores_each_epoch = (
        {"eval_each_epoch": True} if implied and not options.get("eval_steps") else {}
    )
    return callbacks, {**implied, **scores_each_epoch, **options}


def _evaluate_export(
    path: files.Path,
    source: Data | None,
    options: Values,
    task: type[Task] | None,
    metrics: Metrics,
) -> dict[str, float]:
    if source is None:
        raise XLNetError("Give the data on which to score the export.")
    reading = {name: value for name, value in options.items() if name in READING_FLAGS}
    changed = {name: value for name, value in options.items() if name not in reading}
    model = open_predictor(path, changed.pop("eval_batch_size", 32), changed, task)
    examples = labelled_examples(model.task, as_source(source, "source"), reading)
    return all_scores(model.task, examples, model.all_answers(examples), metrics)


def _with_sources(values: Values, task: str = "") -> dict[str, object]:
    """Puts each split's data, and a list of tasks, under the option that names such a file."""
    result = {name: value for name, value in values.items() if name not in _SOURCES}
    for split, option in _SOURCES.items():
        if (data := values.get(split)) is not None:
            if values.get(option) is not None:
                raise XLNetError(f"{split} and {option} are the same thing. Give one of them.")
            result[option] = as_source(data, f"{task}{split}")
    if (data := values.get("data_dir")) is not None:
        result["data_dir"] = as_source(data, f"{task}data_dir")
    tasks = values.get(_TASKS)
    if isinstance(tasks, Sequence) and any(isinstance(entry, Mapping) for entry in tasks):
        if values.get("tasks_file"):
            raise XLNetError("Give dicts in tasks, or tasks_file, not both.")
        listed = [entry for entry in tasks if isinstance(entry, Mapping)]
        entries = [_with_sources(entry, f"{entry.get('task_name')}'s ") for entry in listed]
        result["tasks_file"] = InMemory(_TASKS, entries)
        result[_TASKS] = [entry for entry in tasks if not isinstance(entry, Mapping)]
    return result


def _kind_of(
    source: ModelSource, options: Values, task: type[Task] | None
) -> tuple[str, str | None]:
    """Returns the kind of job that scores a model, and the name of its task, if it has one."""
    if not (stored := source.task or task_of_2019_run(source, options)):
        if source.backbone_options()["query_stream"]:
            return PRETRAINING, None
        raise XLNetError(
            f"{source.checkpoint.prefix} has no task.json to describe it. Give its "
            f"{flag('task_name')}."
        )
    name = str(options.get("task_name") or "")
    if stored.kind == MULTITASK and not {_TASKS, "tasks_file"} & options.keys():
        stored = member_named(stored, name, task)
    return stored.kind, name or str(stored.settings.get("task_name") or "") or None
