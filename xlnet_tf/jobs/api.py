"""The jobs as functions. Each checks its options, and only then starts TensorFlow."""

import importlib
import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from xlnet_tf import files
from xlnet_tf.config.catalog import KINDS, MULTITASK, PRETRAINING, Kind
from xlnet_tf.config.given import Given
from xlnet_tf.config.keywords import as_keywords
from xlnet_tf.config.options import InMemory
from xlnet_tf.data.sources import Data, as_source
from xlnet_tf.devices import environment
from xlnet_tf.errors import XLNetError, unknown
from xlnet_tf.exports.options import CHECK_READING
from xlnet_tf.inference.export_folder import PortableExport
from xlnet_tf.jobs import exporting
from xlnet_tf.jobs.reading import holds_splits, labelled_examples
from xlnet_tf.jobs.run import Run
from xlnet_tf.jobs.specs.spec import JobSpec
from xlnet_tf.progress import showing_bars
from xlnet_tf.tasks.classification.benchmarks import BENCHMARKS

_FILE_OF = {"train": "train_file", "dev": "dev_file", "test": "test_file"}
_SOURCES = _FILE_OF | {"unlabelled": "unlabelled_file"}
_TASKS = "tasks"


def fine_tune(
    kind: str,
    train: Data | None = None,
    dev: Data | None = None,
    test: Data | None = None,
    **options: Any,
) -> Run:
    """Trains a model for a task, or resumes its training, and scores it.

    >>> run = xlnet_tf.fine_tune(
    ...     "classification", train=frame, dev="dev.csv", label_column="topic",
    ...     init_checkpoint="xlnet-base-cased", model_dir="runs/topics", num_epochs=3)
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
        train: The examples to learn: a path, a DataFrame, a Hugging Face `Dataset` or dicts.
            For a benchmark, give `task_name` and `data_dir` in its place.
        dev: The examples to score at the end, and with `eval_steps` on the way.
        test: Examples whose predictions are written into `model_dir`.
        **options: The command's flags, by the same names: see `xlnet-tf COMMAND --helpfull`.
            `model_dir` and `init_checkpoint` are needed. `unlabelled` is data for a `teacher`.

    Returns:
        A `Run`, with `scores`, `history`, `model_dir`, `checkpoint` and `load()`.
    """
    named = {"train": train, "dev": dev, "test": test}
    arguments = {option: name for name, option in _FILE_OF.items() if option not in options}
    with as_keywords(**arguments):
        if kind not in KINDS or kind == PRETRAINING:
            raise unknown("kind of task", str(kind), [k for k in KINDS if k != PRETRAINING])
        given = _given(KINDS[kind], _with_sources({"do_train": True, **options, **named}))
        spec = KINDS[kind].imported("spec")(KINDS[kind], given)
        implied = {"do_eval": spec.has(spec.evaluation.eval_split)}
        if "test_file" in given and not (implied["do_eval"] and "eval_split" in given):
            implied["do_predict"] = True
        return _run(KINDS[kind], Given(implied | dict(given.values), given.defaults), arguments)


def pretrain(**options: Any) -> Run:
    """Pretrains a model on records from `xlnet-tf create_pretraining_data`, or resumes that.

    >>> run = xlnet_tf.pretrain(
    ...     record_info_dir="records", model_dir="runs/mine", init_checkpoint="xlnet-base-cased",
    ...     mem_len=384, train_steps=10_000, do_eval=True)
    >>> run.scores["eval_perplexity"]

    Args:
        **options: The flags of `xlnet-tf run_pretraining`, by the same names. `record_info_dir`
            and `model_dir` are needed. `do_eval` scores the held-out records at the end.

    Returns:
        A `Run`, with `scores`, `history`, `model_dir`, `checkpoint` and `load()`.
    """
    with as_keywords():
        kind = KINDS[PRETRAINING]
        return _run(kind, _given(kind, {"do_train": True, **options}), {})


def evaluate(path: files.Path, source: Data | None = None, **options: Any) -> dict[str, float]:
    """Scores a model on labelled data. It writes nothing, unless it is to `calibrate`.

    >>> xlnet_tf.evaluate("runs/topics", frame)["eval_accuracy"]

    Args:
        path: The model: its folder, one of its checkpoints, a `Run`, or an export in ONNX or
            LiteRT.
        source: Data as for `fine_tune`; or the folder of a benchmark, of RACE or of pretraining
            records.
        **options: The flags of the task's command, by the same names. Of a model with several
            tasks, `task_name` chooses one, or `tasks` lists them as for `fine_tune`.

    Returns:
        The task's scores by name, and the `global_step` of the checkpoint.
    """
    arguments = {"dev_file": "source", "test_file": "source", "predict_file": "source"}
    with as_keywords(**arguments):
        if fixed := {"model_dir", "init_checkpoint", "do_train", "do_eval"} & options.keys():
            raise XLNetError(f"evaluate takes no {min(fixed)}: it scores the model at its path.")
        environment.prepare(Given(options))  # Before a bucket's path loads TensorFlow.
        if PortableExport.find(path):
            return _evaluate_export(path, source, options)
        _start_tensorflow(Given(options))
        kind, name = _kind_of(path, options)
        values = {**options, "init_checkpoint": path, "do_train": False, "do_eval": True}
        if kind.name == PRETRAINING and source is not None:
            values["eval_record_info_dir"] = source
        elif holds_splits(kind, source, name):
            values |= {"data_dir": source} | ({"task_name": name} if name else {})
        elif source is not None:
            split = _FILE_OF.get(options.get("eval_split", "dev"), "dev_file")
            values[split] = as_source(source, "source")
        return _run(kind, _given(kind, _with_sources(values)), arguments).scores


def export(path: files.Path, export_dir: files.Path, **options: Any) -> str:
    """Exports a model for TensorFlow Serving, ONNX Runtime or LiteRT, and checks its answers.

    >>> xlnet_tf.export("runs/topics", "exports/topics")
    'exports/topics/1'
    >>> xlnet_tf.export("runs/topics", "exports/small", format="onnx", quantize="int8",
    ...                 check_file="dev.csv")

    Args:
        path: The model: its folder, one of its checkpoints, a release's name, or a `Run`.
        export_dir: The folder of numbered versions, to which one is added.
        **options: The flags of `xlnet-tf export_model`, by the same names, such as `format`.
            `check_file` is data as for `fine_tune`.

    Returns:
        The new version's folder.
    """
    with as_keywords(model_dir="path"):
        values = {**options, "model_dir": path, "export_dir": export_dir}
        if (data := options.get("check_file")) is not None:
            values["check_file"] = as_source(data, "check_file")
        given = Given.from_keywords(values, exporting.OPTIONS)
        exporting.check_export(given)
        _start_tensorflow(given)
        importlib.import_module("xlnet_tf.exports.portable.export")
    with as_keywords(model_dir="path"):  # Anew, for the log of the module that has just loaded.
        return exporting.run_export(given)


def checked_spec(kind: Kind, given: Given) -> JobSpec:
    spec = kind.imported("spec")(kind, given)
    spec.check()
    return spec


def run_job(spec: JobSpec) -> Run:
    job = spec.kind.imported("job")(spec)
    job.run()
    return job.result()


def _run(kind: Kind, given: Given, arguments: Mapping[str, str]) -> Run:
    kind.imported("spec")
    with as_keywords(**arguments):  # Anew, for the logs of the modules that have just loaded.
        spec = checked_spec(kind, given)
    _start_tensorflow(given)
    kind.imported("job")  # So that its modules' logs are respelled too.
    with as_keywords(**arguments), showing_bars():
        return run_job(spec)


def _evaluate_export(
    path: files.Path, source: Data | None, options: Mapping[str, Any]
) -> dict[str, float]:
    from xlnet_tf.inference.loading import open_predictor

    if source is None:
        raise XLNetError("Give the data on which to score the export.")
    reading = Given(options).among(*CHECK_READING)
    changed = {name: value for name, value in options.items() if name not in reading}
    model = open_predictor(path, changed.pop("eval_batch_size", 32), Given(changed))
    examples = labelled_examples(model.task, as_source(source, "source"), reading)
    return model.task.score(examples, model.all_answers(examples))


def _start_tensorflow(given: Given) -> None:
    environment.prepare(given)
    if "keras" not in sys.modules:
        os.environ.setdefault("KERAS_BACKEND", "tensorflow")
    import keras

    if (backend := keras.backend.backend()) != "tensorflow":
        raise XLNetError(
            f"Jobs run on TensorFlow, and Keras runs on {backend}. Restart Python with "
            "KERAS_BACKEND=tensorflow."
        )


def _given(kind: Kind, values: Mapping[str, Any]) -> Given:
    return Given.from_keywords(values, kind.options, kind.defaults)


def _with_sources(values: Mapping[str, Any], task: str = "") -> dict[str, Any]:
    """Puts each split's data, and a list of tasks, under the option that names such a file."""
    result = {name: value for name, value in values.items() if name not in _SOURCES}
    for split, option in _SOURCES.items():
        if (data := values.get(split)) is not None:
            if values.get(option) is not None:
                raise XLNetError(f"{split} and {option} are the same thing. Give one of them.")
            result[option] = as_source(data, f"{task}{split}")
    tasks = values.get(_TASKS)
    if isinstance(tasks, Sequence) and any(isinstance(entry, Mapping) for entry in tasks):
        if values.get("tasks_file"):
            raise XLNetError("Give dicts in --tasks, or --tasks_file, not both.")
        listed = [entry for entry in tasks if isinstance(entry, Mapping)]
        entries = [_with_sources(entry, f"{entry.get('task_name')}'s ") for entry in listed]
        result["tasks_file"] = InMemory(_TASKS, entries)
        result[_TASKS] = [entry for entry in tasks if not isinstance(entry, Mapping)]
    return result


def _kind_of(path: files.Path, options: Mapping[str, Any]) -> tuple[Kind, str | None]:
    """Returns the kind of job that scores a model, and the name of its benchmark, if any."""
    from xlnet_tf.checkpoints.source import ModelSource
    from xlnet_tf.exports.original_runs import evident_kind
    from xlnet_tf.tasks.multitask import chosen

    source, name = ModelSource.open(path), options.get("task_name")
    if (stored := source.task) is None:  # A release, or a run of the 2019 code.
        if kind := evident_kind(source) or ("classification" if name in BENCHMARKS else ""):
            return KINDS[kind], name
        if source.backbone_options()["query_stream"]:
            return KINDS[PRETRAINING], None
        raise XLNetError(f"{path} has no task.json to describe it. Give its --task_name.")
    if stored.kind == MULTITASK and not {_TASKS, "tasks_file"} & options.keys():
        stored = chosen(stored, name)
    if stored.kind not in KINDS:
        raise unknown("task", stored.kind, KINDS)
    return KINDS[stored.kind], name or stored.settings.get("task_name")
