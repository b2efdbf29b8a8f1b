"""From any way of naming a model to its checkpoint."""

import difflib
import os
import re

from xlnet_tf import files
from xlnet_tf.checkpoints import archive, keras_files
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.folder import BASE_FILE, BEST_FOLDER, RUN_FILE, list_checkpoints
from xlnet_tf.checkpoints.huggingface import hub, reading
from xlnet_tf.checkpoints.partial import PartialCheckpoint
from xlnet_tf.checkpoints.releases import RELEASES, release_folder
from xlnet_tf.checkpoints.transformers_config import ADAPTER_FILES, WEIGHT_FILES
from xlnet_tf.errors import XLNetError

_FILE_SUFFIX = re.compile(r"\.(index|meta|data-\d+-of-\d+)$")
_CHECKPOINT_NAME = re.compile(r"\.ckpt|\.(zip|keras|bin|safetensors|json)$|/latest$", re.IGNORECASE)


def locate(path: files.Path) -> Checkpoint:
    """Returns the checkpoint that `path` names.

    That is a folder's model, `FOLDER/latest` for its last, or a prefix or one of its files. A zip,
    a release's name, a `.keras` file, a preset, and a Hugging Face folder or name become a model
    folder in the cache, once.
    A checkpoint that holds only what was trained is joined with its base.
    """
    if not isinstance(path, str | os.PathLike):
        raise XLNetError(f"Expected the path of a model, not {path!r:.80}.")
    path = os.path.expanduser(path)
    if not path:
        raise XLNetError("The path of the model is empty.")
    if path.startswith(hub.PREFIX):
        return _in_folder(hub.snapshot(path))
    if path.startswith(("http://", "https://")):
        raise XLNetError(
            f"{path} is a web address. Download it, or give a Hugging Face model as OWNER/NAME."
        )
    prefix = _FILE_SUFFIX.sub("", path)
    if files.exists(prefix + ".index"):
        return _joined(_split(prefix)[0], [Checkpoint(prefix)])[0]
    if files.is_folder(path):
        return _in_folder(path)
    if files.exists(path):
        return _in_file(path)
    return _by_name(path)


def model_of(folder: str, latest: bool = False) -> Checkpoint | None:
    """Returns the one model that a folder stands for: the best that its run kept, or else its last.

    Scores, predictions, `load`, exports and new runs all take a folder's model from here.
    """
    is_a_run = not latest and files.exists(files.join(folder, RUN_FILE))
    kept = whole_checkpoints(files.join(folder, BEST_FOLDER)) if is_a_run else []
    return next(reversed(kept or whole_checkpoints(folder)), None)


def whole_checkpoints(folder: files.Path) -> list[Checkpoint]:
    """Returns a folder's checkpoints, oldest first, each joined with its base if it has one."""
    return _joined(folder, list_checkpoints(folder))


def _joined(folder: files.Path, checkpoints: list[Checkpoint]) -> list[Checkpoint]:
    if checkpoints and files.exists(files.join(folder, BASE_FILE)):
        return [PartialCheckpoint(checkpoint.prefix, locate) for checkpoint in checkpoints]
    return checkpoints


def _in_folder(folder: str, latest: bool = False) -> Checkpoint:
    if checkpoint := model_of(folder, latest):
        return checkpoint
    if reading.holds_model(folder):
        return _in_folder(reading.converted(folder))
    if keras_files.holds_model(folder):
        return _in_folder(keras_files.converted(folder))
    inner = (files.join(folder, name) for name in files.list_folder(folder))
    hint = _hint(next(filter(list_checkpoints, inner), None))
    raise XLNetError(f"There is no checkpoint in {folder}: it has no .index file.{hint}")


def _in_file(path: str) -> Checkpoint:
    folder, name = _split(path)
    if name.lower().endswith(".zip"):
        return _in_folder(archive.unpacked(path))
    if name.lower().endswith(".keras"):
        return _in_folder(keras_files.converted(path))
    if name in (*WEIGHT_FILES, *ADAPTER_FILES):
        return _in_folder(reading.converted(folder))
    if name == "checkpoint":
        return _in_folder(folder, latest=True)
    if _FILE_SUFFIX.search(name):
        raise XLNetError(f"{_FILE_SUFFIX.sub('.index', path)} is missing, and {name} needs it.")
    raise XLNetError(
        f"{path} is not a checkpoint, a .zip or a .keras file. Give the model's folder."
    )


def _by_name(path: str) -> Checkpoint:
    """Resolves what is no file or folder, asking the network only if no local slip is likely."""
    folder, name = _split(path)
    if path in RELEASES:
        return _in_folder(release_folder(path))
    if name.endswith("latest") and files.is_folder(folder):  # Any such ending, as in 2019.
        return _in_folder(folder, latest=True)
    nearest = _nearest(path)
    if hub.is_name(path) and not _CHECKPOINT_NAME.search(path) and not nearest:
        if not files.exists(folder):
            return _in_folder(hub.snapshot(path))
        raise XLNetError(
            f"There is no checkpoint at {path}. For a Hugging Face model, write {hub.PREFIX}{path}."
        )
    raise XLNetError(f"There is no checkpoint at {path}.{_hint(nearest)}")


def _nearest(path: str) -> str | None:
    """Returns a release or a local path that differs a little from `path`, in one part."""
    folder, name = _split(path)
    if files.is_folder(folder):
        stems = {_FILE_SUFFIX.sub("", entry) for entry in files.list_folder(folder)} - {name}
        beside = path.rstrip("/").removesuffix(name)
        for match in difflib.get_close_matches(name, [*stems, *(() if beside else RELEASES)]):
            return beside + match
    elif folder != path and not files.is_remote(path):
        parent, mistyped = _split(folder)
        for match in difflib.get_close_matches(mistyped, files.list_folder(parent)):
            if files.exists(candidate := os.path.normpath(os.path.join(parent, match, name))):
                return candidate
    return None


def _split(path: str) -> tuple[str, str]:
    folder, name = os.path.split(path.rstrip("/"))
    return folder or ".", name


def _hint(path: str | None) -> str:
    return f" Did you mean {path}?" if path else ""
