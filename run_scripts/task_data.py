"""How `run_multitask` reads the data of each kind of task."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from run_scripts.classify_own_data import check_labels
from run_scripts.run_ranking import check_grades
from run_scripts.task_list import Entry
from xlnet_tf.config.benchmarks import BENCHMARKS, head_scope
from xlnet_tf.config.ranking import RankingSettings
from xlnet_tf.config.tables import (
    ConllOptions,
    EncodingOptions,
    LabelledTableOptions,
    RankingTableOptions,
    TextColumns,
)
from xlnet_tf.data import race, squad
from xlnet_tf.data.benchmarks import read_benchmark
from xlnet_tf.data.conll import read_conll
from xlnet_tf.data.labelled import LabelKind, read_labelled
from xlnet_tf.data.ranking import read_queries
from xlnet_tf.errors import XLNetError

Settings = Mapping[str, Any]


class Split(NamedTuple):
    examples: Sequence[Any]
    from_data: Settings
    """The settings that follow from the data, such as its labels."""


def read_split(entry: Entry, split: str, known: Settings) -> Split:
    """Returns labelled examples. `known` are the task's settings so far."""
    if not entry.has(split):
        raise XLNetError(f'The task {entry.name} needs a "{split}_file".')
    path = entry.flags.typed.get("data_dir") or entry.flags.typed[f"{split}_file"]
    return _READERS[entry.kind](entry, path, split, known)


def _benchmark(entry: Entry, path: str, split: str, known: Settings) -> Split:
    name, benchmark = entry.name, BENCHMARKS[entry.name]
    examples = read_benchmark(name, path, split, entry.flags.get(EncodingOptions).encoding)
    if any(example.label is None for example in examples):
        raise XLNetError(f"The {split} split of {name} has no labels, so it cannot be scored.")
    scope = head_scope(name, None, known, ())
    return Split(
        examples, {"labels": benchmark.labels, "pair": benchmark.pair, "head_scope": scope}
    )


def _classification(entry: Entry, path: str, split: str, known: Settings) -> Split:
    flags, stored = entry.flags, {**known, **entry.flags.typed}
    is_regression = flags.typed.get("is_regression", "labels" in known and not known["labels"])
    kind: LabelKind = "classes" if stored.get("multi_label") else "class"
    kind = "number" if is_regression else kind
    columns, options = flags.get(TextColumns, known), flags.get(LabelledTableOptions)
    examples, labels = read_labelled(path, columns, kind, options, _allowed(split, known))
    if split == "train":
        check_labels(path, kind, labels)
    scope = f"{'regression' if is_regression else 'classification'}_{entry.name}"
    pair = bool(columns.text_pair_column)
    return Split(examples, {"labels": labels, "pair": pair, "head_scope": scope})


def _tagging(entry: Entry, path: str, split: str, known: Settings) -> Split:
    examples, labels = read_conll(path, entry.flags.get(ConllOptions), _allowed(split, known))
    if not labels:
        raise XLNetError(f"{path} has no entity to learn from: every tag is O.")
    return Split(examples, {"labels": labels, "head_scope": f"tagging_{entry.name}"})


def _ranking(entry: Entry, path: str, split: str, known: Settings) -> Split:
    settings = entry.flags.get(RankingSettings, known)
    queries = read_queries(path, settings, entry.flags.get(RankingTableOptions))
    if split == "train":
        check_grades(path, queries, settings.ranking_loss)
    return Split(queries, {"head_scope": f"ranking_{entry.name}"})


def _squad(entry: Entry, path: str, split: str, known: Settings) -> Split:
    questions = squad.read_questions(path)
    squad.require_labels(questions, path, "training" if split == "train" else "scoring")
    return Split(questions, {})


def _race(entry: Entry, path: str, split: str, known: Settings) -> Split:
    questions = race.read_split(path, split)
    race.require_labels(questions, path, "training" if split == "train" else "scoring")
    return Split(questions, {})


def _allowed(split: str, known: Settings) -> Sequence[str] | None:
    """Labels are found in the training data, and other data may have no others."""
    return None if split == "train" else known["labels"]


_READERS: Mapping[str, Callable[[Entry, str, str, Settings], Split]] = {
    "benchmark": _benchmark,
    "classification": _classification,
    "tagging": _tagging,
    "ranking": _ranking,
    "squad": _squad,
    "race": _race,
}
