"""Refuses a place that cannot be written, or must not be, before the work that would go there.

Nothing is created. A bucket can be asked only through TensorFlow, so it is taken on trust.
"""

import os

from xlnet_tf.data.replacing import refuse_a_part_of_a_model
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.options import Values, paths_in


def check_folder(folder: str) -> None:
    """Refuses a folder that is not writable, or could not be made."""
    if "://" in folder:
        return
    if os.path.exists(f"{folder}.index"):
        raise XLNetError(f"{folder} is a checkpoint, and a folder is needed.")
    existing = folder or "."
    while not os.path.lexists(existing):
        existing = os.path.dirname(existing.rstrip("/")) or "."
    if not os.path.isdir(existing):
        raise XLNetError(f"{existing} is a file, and a folder is needed.")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise XLNetError(f"Cannot write into {folder or '.'}: {existing} is not writable.")


def check_model_folder(folder: str) -> None:
    """Also refuses a folder from which weights could not be read back."""
    check_folder(folder)
    if "[" in folder:
        raise XLNetError(f"TensorFlow cannot read weights from {folder}: its path has a [.")


def check_file(path: str, given: Values) -> None:
    """Refuses a file that could not be written, or that is an input or a part of the model."""
    if os.path.isdir(path) or path.endswith("/"):
        raise XLNetError(f"{path} is a folder, and a file's name is needed.")
    if "://" not in path and not path.startswith("/dev/"):  # A device is written as it is.
        check_folder(os.path.dirname(path))
    inputs = {name: other for name, other in paths_in(given).items() if name != "output_file"}
    for name, other in inputs.items():
        if os.path.realpath(other) == os.path.realpath(path):
            raise XLNetError(f"Writing {path} would overwrite {flag(name)}.")
    if "://" not in path:
        refuse_a_part_of_a_model(path)
