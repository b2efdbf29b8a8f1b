"""From any way of naming a model to its checkpoint."""

import os
import re

from xlnet_tf import files
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.folder import list_checkpoints
from xlnet_tf.errors import XLNetError

_FILE_SUFFIX = re.compile(r"\.(index|meta|data-\d+-of-\d+)$")


def locate(path: files.Path) -> Checkpoint:
    """Returns the checkpoint that `path` names: a folder's newest, a prefix, or one of its files."""
    path = os.fspath(path)
    if files.is_folder(path):
        return _newest(path)
    prefix = _FILE_SUFFIX.sub("", path)
    if files.exists(prefix + ".index"):
        return Checkpoint(prefix)
    if path.endswith("latest"):
        return _newest(os.path.dirname(path) or ".")
    raise XLNetError(f"There is no checkpoint at {path}.")


def _newest(folder: str) -> Checkpoint:
    if checkpoints := list_checkpoints(folder):
        return checkpoints[-1]
    raise XLNetError(f"There is no checkpoint in {folder}: it has no .index file.")
