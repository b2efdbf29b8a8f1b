"""The task of a checkpoint that the 2019 code fine-tuned, and so has no `task.json`."""

import logging
from collections.abc import Mapping
from typing import Any

from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.config.catalog import task_kind
from xlnet_tf.errors import XLNetError, unknown
from xlnet_tf.inference.loading import open_tokenizer
from xlnet_tf.task import Task
from xlnet_tf.tasks.classification.benchmarks import BENCHMARKS, head_scope

_log = logging.getLogger(__name__)

_READING_HEADS = {"squad": "start_logits/dense/kernel", "race": "logits/dense/kernel"}
_READING_LENGTH = 512  # The default of those two scripts.


def has_head(source: ModelSource) -> bool:
    names = source.checkpoint.shapes
    return any(n in _READING_HEADS.values() or n.endswith("/logit/kernel") for n in names)


def evident_kind(source: ModelSource) -> str:
    """Returns "squad" or "race" if the checkpoint has that head, and else ""."""
    variables = source.checkpoint.shapes
    return next((kind for kind, head in _READING_HEADS.items() if head in variables), "")


def task_from_flags(source: ModelSource, given: Mapping[str, Any]) -> Task:
    """Returns the task that `given`, the flags of the 2019 run, describe."""
    variables = source.checkpoint.shapes
    name = (given.get("task_name") or evident_kind(source)).lower()
    if not name:
        raise XLNetError(
            f"{source.checkpoint.prefix} has a head, and no task.json to describe it. Give the "
            "--task_name and the other flags that it was trained with, or --backbone_only."
        )
    if name in _READING_HEADS:
        kind, stored = name, {"max_seq_length": _READING_LENGTH, **source.settings}
    elif name in BENCHMARKS:
        benchmark, scope = BENCHMARKS[name], head_scope(name, given.get("cls_scope"), {}, variables)
        kind = "classification"
        stored = {"labels": benchmark.labels, "pair": benchmark.pair, "head_scope": scope}
    else:
        raise unknown("task", name, [*_READING_HEADS, *BENCHMARKS])
    task_type = task_kind(kind).imported("task")
    settings = task_type.settings_type.merge(given, stored)
    _log.info(
        "No task.json: taking this for %s with uncased=%s and max_seq_length=%d.",
        name,
        settings.uncased,
        settings.max_seq_length,
    )
    return task_type(settings, open_tokenizer(source.vocabulary_path, settings, source.config))
