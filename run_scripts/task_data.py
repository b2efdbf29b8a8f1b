"""How each kind of task finds its data in the flags, in its own command or in `run_multitask`."""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from xlnet_tf.cli.flags import Flags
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
from xlnet_tf.data.numbers import parse_number
from xlnet_tf.data.ranking import read_queries
from xlnet_tf.errors import XLNetError

_log = logging.getLogger(__name__)

Settings = Mapping[str, Any]


class Split(NamedTuple):
    examples: Sequence[Any]
    from_data: Settings
    """The settings that follow from the examples, such as their labels."""


Reader = Callable[[Flags, str, Settings, bool], Split]
"""Takes the flags, a split's name, the task's settings so far, and whether labels are needed."""


def benchmark_split(flags: Flags, split: str, known: Settings, labelled: bool) -> Split:
    name, encoding = flags.typed["task_name"], flags.get(EncodingOptions).encoding
    examples = read_benchmark(name, flags.typed["data_dir"], split, encoding)
    if labelled and any(example.label is None for example in examples):
        raise XLNetError(f"The {split} split of {name} has no labels, so it can only be predicted.")
    return Split(examples, {})


def benchmark_head(flags: Flags, known: Settings, variables: Collection[str] = ()) -> Settings:
    """Returns what the flags settle of the head. `variables` are those of the first checkpoint."""
    name = flags.typed["task_name"]
    scope = head_scope(name, flags.typed.get("cls_scope"), known, variables)
    return {"labels": BENCHMARKS[name].labels, "pair": BENCHMARKS[name].pair, "head_scope": scope}


def classification_split(flags: Flags, split: str, known: Settings, labelled: bool) -> Split:
    path, kind = flags.typed[f"{split}_file"], _label_kind(flags, known)
    columns, options = flags.get(TextColumns, known), flags.get(LabelledTableOptions)
    examples, labels = read_labelled(path, columns, kind, options, _allowed(split, known), labelled)
    if split == "train" and kind != "number":
        _check_classes(path, kind, labels)
    return Split(examples, {"labels": labels})


def classification_head(flags: Flags, known: Settings) -> Settings:
    """Returns what the flags settle of the head for a user's own labels."""
    is_regression = _label_kind(flags, known) == "number"
    if "labels" in known and is_regression == bool(known["labels"]):
        raise XLNetError(f"--is_regression={is_regression} contradicts the trained model.")
    pair = bool(flags.get(TextColumns, known).text_pair_column)
    if known.get("pair") not in (None, pair):
        advice = "no pairs. Drop" if pair else "pairs. Name the second text's column with"
        raise XLNetError(f"This model reads {advice} --text_pair_column.")
    name = flags.typed.get("cls_scope") or flags.typed.get("task_name")
    scope = f"{'regression' if is_regression else 'classification'}_{name or 'custom'}"
    return {"pair": pair, "head_scope": scope if name else known.get("head_scope", scope)}


def tagging_split(flags: Flags, split: str, known: Settings, labelled: bool) -> Split:
    path, allowed = flags.typed[f"{split}_file"], _allowed(split, known) if labelled else None
    sentences, labels = read_conll(path, flags.get(ConllOptions), allowed, labelled)
    if split == "train" and not labels:
        raise XLNetError(f"{path} has no entity to learn from: every tag is O.")
    return Split(sentences, {"labels": labels})


def ranking_split(flags: Flags, split: str, known: Settings, labelled: bool) -> Split:
    path, settings = flags.typed[f"{split}_file"], flags.get(RankingSettings, known)
    queries = read_queries(path, settings, flags.get(RankingTableOptions), labelled)
    relevant = {(c.relevance or 0) > 0 for query in queries for c in query.candidates}
    if split == "train" and len(relevant) == 1 and settings.ranking_loss == "pointwise":
        raise XLNetError(
            f"{path} needs both relevant candidates, from 1 up, and others, with 0. "
            "For grades that are all above 0, pass --ranking_loss=listwise."
        )
    return Split(queries, {})


def squad_split(flags: Flags, split: str, known: Settings, labelled: bool) -> Split:
    path = flags.typed[f"{split}_file"]
    questions = squad.read_questions(path)
    if labelled or flags.typed.get("tune_threshold"):
        squad.require_labels(questions, path, _purpose(split))
    if not labelled:
        squad.require_distinct_ids(questions, path)
    return Split(questions, {})


def race_split(flags: Flags, split: str, known: Settings, labelled: bool) -> Split:
    path = flags.typed["data_dir"]
    levels = [level for level in race.LEVELS if flags.typed.get(f"{level}_only")]
    questions = race.read_split(path, split, levels or race.LEVELS)
    if labelled:
        race.require_labels(questions, path, _purpose(split))
    return Split(questions, {})


def _purpose(split: str) -> str:
    return "training" if split == "train" else "scoring"


def _allowed(split: str, known: Settings) -> Sequence[str] | None:
    """Labels are found in the training data, and other data may have no others."""
    return None if split == "train" else known["labels"]


def _label_kind(flags: Flags, known: Settings) -> LabelKind:
    if flags.typed.get("is_regression", "labels" in known and not known["labels"]):
        return "number"
    return "classes" if flags.typed.get("multi_label", known.get("multi_label")) else "class"


def _check_classes(path: str, kind: LabelKind, labels: Sequence[str]) -> None:
    """Refuses too few classes, and warns of classes that look like another kind of label."""
    if len(labels) < (2 if kind == "class" else 1):
        raise XLNetError(
            f"{path} has too few classes to learn from: {list(labels)}. Check --label_column."
        )
    _log.info("Found %d classes: %.300s", len(labels), ", ".join(labels))
    numbers = [parse_number(label.replace(",", "."), ".") for label in labels]
    if None not in numbers and any(number % 1 for number in numbers if number):
        _log.warning("Each of these numbers is a class. To predict numbers, pass --is_regression.")
    elif kind == "class" and any(set(label) & set(",;|") for label in labels):
        _log.warning("Each cell is one class. If cells list several, pass --multi_label.")
