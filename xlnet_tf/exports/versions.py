"""The numbered folders that the server watches. A version appears whole or not at all."""

import errno
import os
from collections.abc import Callable

import tensorflow as tf

from xlnet_tf import files
from xlnet_tf.errors import XLNetError
from xlnet_tf.inference.export_folder import (
    MODEL_FILES,
    SAVED_MODEL,
    exported_version,
    format_of,
    version_numbers,
)


def publish(
    export_dir: files.Path, write: Callable[[str], None], format_name: str = SAVED_MODEL
) -> str:
    """Has `write` fill a hidden folder, makes that the next version, and returns its path."""
    if format_of(export_dir):
        raise XLNetError(f"{export_dir} is itself a version. Give its parent as --export_dir.")
    newest = exported_version(export_dir)
    if newest and (format_of(newest) == SAVED_MODEL) != (format_name == SAVED_MODEL):
        raise XLNetError(  # The server would try to load the newest version, whatever it is.
            f"{export_dir} holds versions in {format_of(newest)}. Give another --export_dir."
        )
    with (
        files.draft_folder(files.join(export_dir, "version")) as draft,
        files.reporting("write to", export_dir, only_about=os.fspath(export_dir)),
    ):
        write(draft)
        return (_move_by_file if files.is_remote(export_dir) else _rename)(draft, export_dir)


def _next_version(export_dir: files.Path) -> str:
    return files.join(export_dir, str(max(map(int, version_numbers(export_dir)), default=0) + 1))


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
    """A bucket cannot rename a folder. The model goes last, since nothing loads without it."""
    version = _next_version(export_dir)
    try:
        for name in sorted(_files_under(draft), key=lambda name: name in MODEL_FILES.values()):
            target = files.join(version, name)
            files.make_folder(os.path.dirname(target))
            tf.io.gfile.rename(files.join(draft, name), target)
    except tf.errors.AlreadyExistsError:
        raise XLNetError(f"Another export is writing {version}. Try again.") from None
    except BaseException:
        files.remove_tree(version)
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
