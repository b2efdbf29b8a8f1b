"""A task's examples as rows to train on, made once and cached."""

import functools
import itertools
import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from xlnet_tf import files
from xlnet_tf.checkpoints.folder import StoredTask
from xlnet_tf.config.task import ConfidenceSettings
from xlnet_tf.data import cache
from xlnet_tf.data.row_tables import MappedTable, RowTable, in_tables
from xlnet_tf.data.rows import Row
from xlnet_tf.data.unknown_tokens import UnknownTokens
from xlnet_tf.errors import XLNetError
from xlnet_tf.progress import progress_bar
from xlnet_tf.task import Task

_log = logging.getLogger(__name__)

_SUFFIX_IN_2019 = ".tf_record"


class Teaches(Protocol):
    identity: Any
    """Its `repr` changes whenever the logits would."""

    def logits(self, student: Task, examples: Sequence[Any]) -> Iterator[np.ndarray]: ...


def training_rows(
    task: Task,
    examples: Sequence[Any],
    folder: str,
    read: bool = True,
    write: bool = True,
    teacher: Teaches | None = None,
) -> RowTable:
    """Returns the rows of `examples`; `read` and `write` say how to use the cache in `folder`."""
    unused = ConfidenceSettings().to_dict()
    settings = {k: v for k, v in task.settings.to_dict().items() if k not in unused}
    makers = [StoredTask(task.kind, settings), task.tokenizer.vocabulary]
    ingredients = itertools.chain(makers, [teacher.identity] if teacher else [], examples)
    path = cache.cache_path(folder, task.kind, ingredients)
    if features := cache.read(path) if read else None:
        _log.info("Using the features in %s.", path)
    else:
        if any(name.endswith(_SUFFIX_IN_2019) for name in files.list_folder(folder)):
            _log.info(
                "%s has features of the 2019 code. Those are not read, but made anew.", folder
            )
        features = _encode(task, examples, teacher)
        if write:
            cache.write(path, features)
    _log.info("%d training examples gave %d rows.", len(examples), len(features.rows))
    report(features.notes)
    return features.rows


class Truncations:
    """Counts the examples that did not fit, and remembers the first."""

    def __init__(self, limit: str) -> None:
        """`limit` says in words what they did not fit."""
        self._limit = limit
        self._seen = self._count = 0
        self._first = ""

    def add(self, example: Any, truncated: bool) -> None:
        self._seen += 1
        self._count += truncated
        if truncated and not self._first:
            parts = example if isinstance(example, tuple) else [example]
            text = max((part for part in parts if isinstance(part, str)), key=len, default=example)
            self._first = f"number {self._seen}, {text!r:.60}..."

    def notes(self) -> dict[str, int]:
        what = f"Examples truncated at {self._limit} (first: {self._first})"
        return {what: self._count} if self._count else {}


def report(notes: Mapping[str, int]) -> None:
    for description, count in notes.items():
        _log.warning("%s: %d.", description, count)


def _encode(task: Task, examples: Sequence[Any], teacher: Teaches | None) -> cache.Features:
    truncations, unknown = Truncations(task.truncated_at), UnknownTokens()
    if teacher:
        all_encoded = map(task.encode_taught, examples, teacher.logits(task, examples))
    else:
        all_encoded = map(functools.partial(task.encode, training=True), examples)

    def rows() -> Iterator[Row]:
        for example, encoded in zip(progress_bar("Encoding", examples), all_encoded, strict=True):
            truncations.add(example, encoded.truncated)
            unknown.add(encoded.rows)
            yield from encoded.rows

    task.notes.clear()
    if not (table := MappedTable(in_tables(rows()))):
        raise XLNetError("There is nothing to train on: no example gave a row.")
    unknown.check_learnable(task.tokenizer.pieces)
    return cache.Features(table, {**truncations.notes(), **unknown.notes(), **task.notes})
