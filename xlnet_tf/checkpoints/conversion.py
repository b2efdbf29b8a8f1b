"""A copy of a model's weights, in the original's format or in Hugging Face's."""

import contextlib
import dataclasses
import logging
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from xlnet_tf import files
from xlnet_tf.checkpoints import folder
from xlnet_tf.checkpoints.about import read_about, write_about
from xlnet_tf.checkpoints.averaging import mean_weights
from xlnet_tf.checkpoints.bundle import GLOBAL_STEP, Checkpoint
from xlnet_tf.checkpoints.huggingface import writing
from xlnet_tf.checkpoints.huggingface.tensors import tuned_owner
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.errors import XLNetError

_log = logging.getLogger(__name__)


def to_checkpoint(source: ModelSource, target: str, average_last: int = 1) -> Checkpoint:
    """Writes a model folder with the weights alone, as `model.ckpt-0`, as the 2019 code did."""
    with _filling(target):
        weights = mean_weights(source.checkpoint, average_last)
        _copy_description(source, target)
        checkpoint = Checkpoint.write(
            folder.step_prefix(target, 0), {**weights, GLOBAL_STEP: np.int64(0)}
        )
        _copy_tuned(source, checkpoint, average_last)
        _copy_about(source, target, average_last)
        folder.write_checkpoint_list(target)
    return checkpoint


def to_huggingface(
    source: ModelSource,
    target: str,
    settings: Mapping[str, Any],
    average_last: int = 1,
    member: folder.StoredTask | None = None,
) -> str:
    """Writes a folder for transformers, and returns the name of the class that loads it.

    Args:
        settings: Those that the model was trained with, where it has no `task.json` to say so.
        member: The task whose head to write, of a model that has several.
    """
    with _filling(target):
        config, vocabulary = source.config, files.read_bytes(source.vocabulary_path)
        weights = mean_weights(source.checkpoint, average_last)
        task = member or source.task
        architecture = writing.write_folder(target, weights, config, vocabulary, task, settings)
        _copy_tuned(source, tuned_owner(target), average_last)
    return architecture


def _copy_description(source: ModelSource, target: str) -> None:
    beside = set(files.list_folder(source.checkpoint.folder))
    has_vocabulary = source.spiece_model_file or folder.VOCABULARY_FILE in beside
    if source.model_config_path or has_vocabulary or beside & set(folder.CONFIG_FILES):
        vocabulary = files.read_bytes(source.vocabulary_path) if has_vocabulary else None
        folder.write_description(target, source.config, vocabulary, source.task)
    else:  # As in every training folder that the 2019 code wrote.
        _log.info("The checkpoint has no config or vocabulary beside it, and nor has its copy.")


def _copy_about(source: ModelSource, target: str, average_last: int) -> None:
    """Scores go along only if they are those of these very weights."""
    if (about := read_about(source.checkpoint.folder)).version:
        step = source.checkpoint.step if average_last == 1 else None
        own = {split: s for split, s in about.scores.items() if s.get(GLOBAL_STEP) == step}
        write_about(target, dataclasses.replace(about, scores=own))


def _copy_tuned(source: ModelSource, copy: Checkpoint, average_last: int) -> None:
    if not (tuned := folder.read_tuned(source.checkpoint)):
        return
    if average_last == 1:
        folder.write_tuned(copy, tuned)
    else:
        _log.warning(
            "%s was tuned for one checkpoint. Evaluate the mean to tune it again.", ", ".join(tuned)
        )


@contextlib.contextmanager
def _filling(target: str) -> Iterator[None]:
    """Refuses a folder with files of its own. After a failure it is empty again, for a new try."""

    def visible() -> list[str]:
        return [name for name in files.list_folder(target) if not name.startswith(".")]

    if found := visible():
        raise XLNetError(f"{target} already holds {found[0]}. Give a new or empty --output_dir.")
    try:
        yield
    except BaseException:
        for name in visible():
            files.remove(files.join(target, name))
        raise
