"""A model folder: checkpoints beside the config, the vocabulary and the task's settings."""

import contextlib
import dataclasses
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from xlnet_tf import files
from xlnet_tf.checkpoints import transformers_config
from xlnet_tf.checkpoints.bundle import BASE_HASH, Checkpoint
from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.checkpoints.weights import BACKBONE_SCOPE
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.options import Values

CONFIG_FILES = ("xlnet_config.json", "config.json")  # The original's pretraining wrote the second.
VOCABULARY_FILE = "spiece.model"
TASK_FILE = "task.json"
BASE_FILE = "base.json"
RUN_FILE = "run.json"
BEST_FOLDER = "best"
_LACKS_FILE = "lacks.json"
TASK_FORMAT = 2
"""A reader of version 1 would overlook labels' types, the targets' scale and added tokens."""
TUNED_FORMAT = 1
MULTITASK, PRETRAINING = "multitask", "pretraining"
"""The kinds in `task.json` of a model with several tasks, and of one with none."""

_INDEX = re.compile(r"(?P<stem>[^.].*?(-(?P<step>\d+))?)\.index")
_SIZED_BY = {
    "word_embedding/lookup_table": ("n_token", "d_model"),
    "layer_0/rel_attn/q/kernel": ("d_model", "n_head", "d_head"),
    "layer_0/ff/layer_1/kernel": ("d_model", "d_inner"),
}


@dataclasses.dataclass(frozen=True)
class StoredTask:
    """The content of `task.json`: which task a model was trained for, and its settings."""

    kind: str
    settings: Values

    def without_paths(self) -> "StoredTask":
        """Returns this as it may be handed on: without where a run finds its teacher."""
        settings = {name: value for name, value in self.settings.items() if name != "teacher"}
        if self.kind == MULTITASK:
            own = {name: task.without_paths() for name, task in self.members().items()}
            settings["tasks"] = {name: task.as_json() for name, task in own.items()}
        return StoredTask(self.kind, settings)

    def as_json(self) -> dict[str, object]:
        return {"task": self.kind, "settings": dict(self.settings)}

    def members(self) -> dict[str, "StoredTask"]:
        """Returns the model's tasks by name. An only task has the name ""."""
        if self.kind != MULTITASK:
            return {"": self}
        if not isinstance(listed := self.settings.get("tasks"), dict):
            raise XLNetError(f'{TASK_FILE} is damaged: it needs "tasks".')
        return {name: _as_task(entry, f"{name} in {TASK_FILE}") for name, entry in listed.items()}


def list_checkpoints(folder: files.Path) -> list[Checkpoint]:
    """Returns the folder's checkpoints, oldest first.

    The `checkpoint` text file is not read: its paths may be another machine's.
    """
    found = filter(None, map(_INDEX.fullmatch, files.list_folder(folder)))
    ordered = sorted(found, key=lambda match: int(match["step"] or -1))
    return [Checkpoint(files.join(folder, match["stem"])) for match in ordered]


def step_prefix(folder: files.Path, step: int) -> str:
    return files.join(folder, f"model.ckpt-{step}")


def write_checkpoint_list(folder: files.Path) -> None:
    """Writes the `checkpoint` file, by which TensorFlow and the 2019 code find the newest."""
    names = [os.path.basename(checkpoint.prefix) for checkpoint in list_checkpoints(folder)]
    with files.writing_text(files.join(folder, "checkpoint")) as text:
        text.write(f'model_checkpoint_path: "{names[-1]}"\n')
        text.writelines(f'all_model_checkpoint_paths: "{name}"\n' for name in names)


def find_config(*folders: files.Path) -> str:
    return _find(folders, CONFIG_FILES, "model_config_path")


def find_vocabulary(*folders: files.Path) -> str:
    return _find(folders, (VOCABULARY_FILE,), "spiece_model_file")


def read_config(path: files.Path) -> ModelConfig:
    stored = files.read_json_object(path)
    if "vocab_size" in stored and "n_token" not in stored:  # As transformers writes it.
        theirs = transformers_config.completed(stored, str(path))
        return transformers_config.to_ours(theirs, os.path.dirname(path))
    for key in ModelConfig.rules():
        if key not in stored:
            raise XLNetError(f"{path} is not an XLNet config: it has no {key!r}.")
    try:
        return ModelConfig.from_dict(stored)
    except XLNetError as error:
        raise XLNetError(f"{path}: {error}") from None


def check_is_whole(checkpoint: Checkpoint) -> None:
    if BASE_HASH in checkpoint.shapes:
        raise XLNetError(
            f"{checkpoint.prefix} holds only what was trained, and the {BASE_FILE} that names the "
            f"rest is missing. Copy it from the run's folder into {checkpoint.folder}."
        )


def check_config(config: ModelConfig, checkpoint: Checkpoint) -> None:
    """Refuses another model's config, before a model of its size is built or a copy is written."""
    check_is_whole(checkpoint)
    shapes = checkpoint.shapes
    if not (layers := sum(name.endswith("/rel_attn/q/kernel") for name in shapes)):
        raise XLNetError(f"{checkpoint.prefix} is not an XLNet checkpoint: it has no rel_attn.")
    sizes = {"n_layer": layers}
    for name, axes in _SIZED_BY.items():
        sizes.update(zip(axes, shapes.get(f"{BACKBONE_SCOPE}/{name}", ()), strict=False))
    for key, size in sizes.items():
        if size != getattr(config, key):
            raise XLNetError(
                f"{checkpoint.prefix} is of another shape: it has {key}={size}, "
                f"and the config says {getattr(config, key)}."
            )


def read_task(folder: files.Path) -> StoredTask | None:
    """Returns the stored task; None for a release, or for a folder that the original wrote."""
    path = files.join(folder, TASK_FILE)
    if not files.exists(path):
        return None
    return _as_task(read_versioned(path, TASK_FORMAT), path)


def _as_task(stored: object, place: str) -> StoredTask:
    match stored:
        case {"task": str(kind), "settings": dict(settings)}:
            return StoredTask(kind, settings)
    raise XLNetError(f'{place} is damaged: it needs a "task" and its "settings".')


def write_task(folder: files.Path, task: StoredTask) -> None:
    files.write_json(
        files.join(folder, TASK_FILE), {"format_version": TASK_FORMAT, **task.as_json()}
    )


def read_tuned(checkpoint: Checkpoint) -> dict[str, object]:
    """Returns the settings that were tuned for this checkpoint, and outrank those of its task."""
    if not files.exists(checkpoint.tuned_path):
        return {}
    settings = read_versioned(checkpoint.tuned_path, TUNED_FORMAT).get("settings")
    if not isinstance(settings, dict):
        raise XLNetError(f'{checkpoint.tuned_path} is damaged: it needs "settings".')
    return settings


def write_tuned(checkpoint: Checkpoint, settings: Values) -> None:
    content = {"format_version": TUNED_FORMAT, "settings": dict(settings)}
    files.write_json(checkpoint.tuned_path, content)


def write_description(
    folder: files.Path, config: ModelConfig, vocabulary: bytes | None, task: StoredTask | None
) -> None:
    """Writes all that a model folder holds but its checkpoints."""
    files.write_json(files.join(folder, CONFIG_FILES[0]), config.to_dict())
    if vocabulary is not None:
        files.write_bytes(files.join(folder, VOCABULARY_FILE), vocabulary)
    if task is not None:
        write_task(folder, task)


def write_lacks(folder: str, reasons: Mapping[str, str]) -> None:
    """Notes in the cache why a converted model has no usable "head" or "vocabulary"."""
    if any(reasons.values()):
        files.write_json(files.join(folder, _LACKS_FILE), dict(reasons))


def refuse_lacking(folder: str, part: str) -> None:
    path = files.join(folder, _LACKS_FILE)
    if reason := files.exists(path) and files.read_json_object(path).get(part):
        raise XLNetError(reason)


@contextlib.contextmanager
def filling(target: str, option: str) -> Iterator[None]:
    """Refuses a folder with files of its own. After a failure it is empty again, for a new try."""

    def visible() -> list[str]:
        return [name for name in files.list_folder(target) if not name.startswith(".")]

    if found := visible():
        raise XLNetError(f"{target} already holds {found[0]}. Give a new or empty {flag(option)}.")
    try:
        yield
    except BaseException:
        for name in visible():
            files.remove(files.join(target, name))
        raise


def read_versioned(path: files.Path, newest: int) -> dict[str, Any]:
    """Reads a JSON object of ours, and refuses one whose `format_version` is beyond `newest`."""
    stored = files.read_json_object(path)
    if not isinstance(version := stored.get("format_version"), int):
        raise XLNetError(f"{path} was not written by xlnet-tf: it has no format_version.")
    if version > newest:
        raise XLNetError(
            f"{path} has format version {version}, and this xlnet-tf reads up to {newest}. Upgrade."
        )
    return stored


def _find(folders: tuple[files.Path, ...], names: tuple[str, ...], option: str) -> str:
    for path in (files.join(folder, name) for folder in folders for name in names):
        if files.exists(path):
            return path
    searched = " or ".join(dict.fromkeys(map(str, folders)))
    raise XLNetError(f"There is no {names[0]} in {searched}. Put it there, or give {flag(option)}.")
