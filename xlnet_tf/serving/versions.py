"""The numbered folders that the server watches. A version appears whole or not at all."""

import contextlib
import errno
import os
import uuid
from collections.abc import Callable

import tensorflow as tf

from xlnet_tf import files
from xlnet_tf.errors import XLNetError

GRAPH_FILE = tf.saved_model.SAVED_MODEL_FILENAME_PB


def publish(export_dir: files.Path, write: Callable[[str], None]) -> str:
    """Has `write` fill a hidden folder, makes that the next version, and returns its path."""
    if files.exists(files.join(export_dir, GRAPH_FILE)):
        raise XLNetError(f"{export_dir} is itself a version. Give its parent as --export_dir.")
    draft = files.join(export_dir, f".{uuid.uuid4().hex[:8]}.partial")
    files.make_folder(export_dir)
    files.make_folder(draft)
    try:
        with files.reporting("write to", export_dir, only_about=os.fspath(export_dir)):
            write(draft)
            return (_move_by_file if files.is_remote(export_dir) else _rename)(draft, export_dir)
    finally:
        _remove_folder(draft)


def _next_version(export_dir: files.Path) -> str:
    numbers = [int(name) for name in files.list_folder(export_dir) if name.isdecimal()]
    return files.join(export_dir, str(max(numbers, default=0) + 1))


def _rename(draft: str, export_dir: files.Path) -> str:
    while True:
        version = _next_version(export_dir)
        try:
            os.rename(draft, version)
            return version
        except OSError as error:
            if error.errno not in (errno.EEXIST, errno.ENOTEMPTY):  # Another export came first.
                raise


def _move_by_file(draft: str, export_dir: files.Path) -> str:
    """A bucket cannot rename a folder. The graph goes last, since nothing loads without it."""
    version = _next_version(export_dir)
    try:
        for name in sorted(_files_under(draft), key=lambda name: name == GRAPH_FILE):
            target = files.join(version, name)
            files.make_folder(os.path.dirname(target))
            tf.io.gfile.rename(files.join(draft, name), target)
    except tf.errors.AlreadyExistsError:
        raise XLNetError(f"Another export is writing {version}. Try again.") from None
    except BaseException:
        _remove_folder(version)
        raise
    return version


def _files_under(folder: str) -> list[str]:
    """Returns the files at any depth, by their paths from `folder`."""
    found = []
    for name in files.list_folder(folder):
        path = files.join(folder, name)
        if files.is_folder(path):
            found += [f"{name}/{inner}" for inner in _files_under(path)]
        elif files.exists(path):  # A listing by prefix shows `assets.extra` inside `assets`.
            found.append(name)
    return found


def _remove_folder(folder: str) -> None:
    with contextlib.suppress(tf.errors.OpError):
        tf.io.gfile.rmtree(folder)
