"""What model folders and exports say of themselves, and how several compare."""

import collections
import statistics
from collections.abc import Mapping, Sequence
from typing import Any

from xlnet_tf import files
from xlnet_tf.checkpoints.about import read_about
from xlnet_tf.checkpoints.bundle import GLOBAL_STEP
from xlnet_tf.checkpoints.folder import StoredTask
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.data.labels import typed_label
from xlnet_tf.inference.export_folder import exported_version, read_description
from xlnet_tf.metrics.scores import overall
from xlnet_tf.options import Values
from xlnet_tf.training.run_folder import RESULT_FILES, RunFolder

_NOT_DECISIVE = {
    "labels",
    "label_type",
    "origin",
    "teacher",
    "train_batch_size",
    "num_core_per_host",
    "rows_at_once",
    "eval_steps",
    "eval_each_epoch",
    "best_metric",
    "greater_is_better",
}


def describe(path: files.Path) -> dict[str, Any]:
    """Returns what a model is, where it came from and how it scored, without loading it.

    >>> xlnet_tf.describe("runs/topics")["scores"]["dev"]["eval_accuracy"]

    Args:
        path: Any name of a model; or a version of an export, or its folder for the newest.

    Returns:
        Its `task`, `labels`, `config` and `global_step`; the `version` of this package that trained
        it; its `options`; the name and hash of its `data` and its `scores`, by split; and the
        folder of its run's `best` model. What a folder does not record is None or empty.
        Of an export, these are its model's. `export` then has its own `folder`, `format`, package
        `version`, `source`, `settings`, `limits`, `signatures` and `check`.
    """
    if version := exported_version(path):
        return _of_export(version)
    source = ModelSource.open(path)
    run = RunFolder.of(source.checkpoint)
    about, best = read_about(source.checkpoint.folder), run.best()
    results = {split: files.join(run.path, name) for split, name in RESULT_FILES.items()}
    scores = {s: files.read_json_object(p) for s, p in results.items() if files.exists(p)}
    return {
        "task": source.task and source.task.kind,
        "labels": _typed(source.settings.get("labels", ()), source.settings),
        "config": source.config.to_dict(),
        GLOBAL_STEP: source.checkpoint.step,
        "version": about.version,
        "options": dict(about.options) or decisive_options(source.task, run.stored_options()),
        "data": dict(about.data),
        "scores": dict(about.scores) if about.version else scores | dict(about.scores),
        "best": best and best.folder,
        "export": None,
    }


def decisive_options(task: StoredTask | None, run_options: Values) -> dict[str, object]:
    """Returns the options that decide a run's weights. Nested ones are named `outer/inner`."""
    return _flat({**run_options, **(task.settings if task else {})})


def _flat(values: Values) -> dict[str, object]:
    flat: dict[str, object] = {}
    for name, value in values.items():
        if isinstance(value, Mapping):
            flat |= {f"{name}/{inner}": leaf for inner, leaf in _flat(value).items()}
        elif name not in _NOT_DECISIVE and value not in ((), []):
            flat[name] = value
    return flat


def _typed(names: Sequence[str], settings: Values) -> list[object]:
    return [typed_label(name, str(settings.get("label_type"))) for name in names]


def _of_export(version: str) -> dict[str, Any]:
    stored = read_description(version)
    own = ("format", "version", "source", "settings", "limits", "signatures", "check")
    return {
        "task": stored.task,
        "labels": _typed(stored.labels, stored.settings),
        "config": stored.config,
        GLOBAL_STEP: stored.source.get(GLOBAL_STEP),
        "version": stored.trained.get("version"),
        "options": stored.trained.get("options", {}),
        "data": stored.trained.get("data", {}),
        "scores": stored.scores,
        "best": None,
        "export": {"folder": version, **{name: getattr(stored, name) for name in own}},
    }


def compare(descriptions: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Returns a row for each choice of the options that differ, with medians over its seeds."""
    choices = [_choices(description) for description in descriptions]
    names = dict.fromkeys(name for choice in choices for name in choice)
    differing = [name for name in names if len({repr(c.get(name)) for c in choices}) > 1]
    groups = collections.defaultdict(list)
    for choice, description in zip(choices, descriptions, strict=True):
        groups[tuple(choice.get(name) for name in differing)].append(description)
    return [
        {**dict(zip(differing, values, strict=True)), "runs": len(runs), **_medians(runs)}
        for values, runs in groups.items()
    ]


def _choices(description: Mapping[str, Any]) -> dict[str, Any]:
    hashes = {name: str(data.get("sha256"))[:8] for name, data in description["data"].items()}
    choices = {"task": description["task"], **description["config"], **description["options"]}
    choices |= description["export"]["settings"] if description["export"] else {}
    choices = {name: tuple(v) if isinstance(v, list) else v for name, v in choices.items()}
    return {name: value for name, value in (choices | hashes).items() if name != "seed"}


def _medians(runs: Sequence[Mapping[str, Any]]) -> dict[str, float]:
    scores = collections.defaultdict(list)
    for run in runs:
        for split, own in run["scores"].items():
            for name, score in overall(own).items():
                scores[name if split == "dev" else f"{split} {name}"].append(score)
    return {name: statistics.median(values) for name, values in scores.items()}
