"""A copy of a model's weights, in the original's format or in Hugging Face's."""

import dataclasses
import logging
import os

import numpy as np

from xlnet_tf import files
from xlnet_tf.checkpoints import folder
from xlnet_tf.checkpoints.about import read_about, write_about
from xlnet_tf.checkpoints.bundle import GLOBAL_STEP, Checkpoint, is_weight
from xlnet_tf.checkpoints.huggingface import writing
from xlnet_tf.checkpoints.huggingface.tensors import tuned_owner
from xlnet_tf.checkpoints.locate import whole_checkpoints
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.options import Values

_log = logging.getLogger(__name__)


def to_checkpoint(source: ModelSource, target: str, average_last: int = 1) -> Checkpoint:
    """Writes a model folder with the weights alone, as `model.ckpt-0`, as the 2019 code did."""
    with folder.filling(target, "output_dir"):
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
    settings: Values,
    average_last: int = 1,
    member: folder.StoredTask | None = None,
) -> str:
    """Writes a folder for transformers, and returns the name of the class that loads it.

    Args:
        settings: Those that the model was trained with, where it has no `task.json` to say so.
        member: The task whose head to write, of a model that has several.
    """
    with folder.filling(target, "output_dir"):
        config, vocabulary = source.config, files.read_bytes(source.vocabulary_path)
        weights = mean_weights(source.checkpoint, average_last)
        task = (stored := member or source.task) and stored.without_paths()
        architecture = writing.write_folder(target, weights, config, vocabulary, task, settings)
        _copy_tuned(source, tuned_owner(target), average_last)
    return architecture


def _copy_description(source: ModelSource, target: str) -> None:
    beside = set(files.list_folder(source.checkpoint.folder))
    has_vocabulary = source.spiece_model_file or folder.VOCABULARY_FILE in beside
    if source.model_config_path or has_vocabulary or beside & set(folder.CONFIG_FILES):
        vocabulary = files.read_bytes(source.vocabulary_path) if has_vocabulary else None
        task = source.task and source.task.without_paths()
        folder.write_description(target, source.config, vocabulary, task)
    else:  # As in every training folder that the 2019 code wrote.
        _log.info("The checkpoint has no config or vocabulary beside it, and nor has its copy.")


def _copy_about(source: ModelSource, target: str, average_last: int) -> None:
    """Scores go along only if they are those of these very weights."""
    if (about := read_about(source.checkpoint.folder)).version:
        step = source.checkpoint.step if average_last == 1 else None
        own = {split: s for split, s in about.scores.items() if s.get(GLOBAL_STEP) == step}
        write_about(target, dataclasses.replace(about.without_paths(), scores=own))


def _copy_tuned(source: ModelSource, copy: Checkpoint, average_last: int) -> None:
    if not (tuned := folder.read_tuned(source.checkpoint)):
        return
    if average_last == 1:
        folder.write_tuned(copy, tuned)
    else:
        _log.warning(
            "%s was tuned for one checkpoint. Evaluate the mean to tune it again.", ", ".join(tuned)
        )


def mean_weights(newest: Checkpoint, count: int = 1) -> dict[str, np.ndarray]:
    """Returns the mean of `count` checkpoints: `newest`, and those before it in its folder."""
    folder.check_is_whole(newest)
    shapes = _weight_shapes(newest)
    if count == 1:
        return {name: newest.read(name) for name in shapes}
    checkpoints = _last(newest, count)
    for checkpoint in checkpoints:
        if _weight_shapes(checkpoint) != shapes:
            raise XLNetError(f"{checkpoint.prefix} and {newest.prefix} are of different models.")
    _log.info("Averaging %s.", ", ".join(map(_stem, checkpoints)))
    return {name: _mean([c.read(name) for c in checkpoints]) for name in shapes}


def _last(newest: Checkpoint, count: int) -> list[Checkpoint]:
    checkpoints = whole_checkpoints(newest.folder)
    stems = list(map(_stem, checkpoints))
    available = stems.index(_stem(newest)) + 1 if _stem(newest) in stems else 1
    if count > available:
        raise XLNetError(
            f"{flag('average_last', count)}, but {newest.folder} has only {available} "
            f"up to {_stem(newest)}."
        )
    return checkpoints[available - count : available]


def _mean(arrays: list[np.ndarray]) -> np.ndarray:
    return np.mean(arrays, axis=0, dtype=np.float64).astype(arrays[-1].dtype)


def _weight_shapes(checkpoint: Checkpoint) -> dict[str, tuple[int, ...]]:
    return {name: shape for name, shape in checkpoint.shapes.items() if is_weight(name)}


def _stem(checkpoint: Checkpoint) -> str:
    return os.path.basename(checkpoint.prefix)
