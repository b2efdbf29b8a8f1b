"""The hidden folders in which versions are written, and the removal of those that were left."""

import contextlib
import os
import re
import time
import uuid
from collections.abc import Iterator

import filelock
import tensorflow as tf

from xlnet_tf import files

_NAME = re.compile(r"\.(?:(?P<began>\d+)-)?[0-9a-f]{8}\.partial")
_LOCK, _CONTENT = "lock", "version"
_LONGEST_SECONDS = 24 * 60 * 60
"""Where no lock tells whether a draft is in use, it counts as left after this long."""


@contextlib.contextmanager
def new_draft(export_dir: files.Path) -> Iterator[str]:
    """Yields an empty folder, and removes what is left of it, and of any killed export's."""
    files.make_folder(export_dir)
    for name in files.list_folder(export_dir):
        if _is_left(export_dir, name):
            remove_folder(files.join(export_dir, name))

    draft = files.join(export_dir, f".{int(time.time())}-{uuid.uuid4().hex[:8]}.partial")
    with contextlib.ExitStack() as stack:
        stack.callback(remove_folder, draft)
        files.make_folder(draft)
        if not files.is_remote(draft):
            stack.enter_context(_lock(draft))
        files.make_folder(content := files.join(draft, _CONTENT))
        yield content


def remove_folder(folder: str) -> None:
    with contextlib.suppress(tf.errors.OpError):
        tf.io.gfile.rmtree(folder)


def _lock(draft: str) -> filelock.BaseFileLock:
    """The system frees it when its process ends, however that happens."""
    return filelock.FileLock(os.path.join(draft, _LOCK), timeout=0)


def _is_left(export_dir: files.Path, name: str) -> bool:
    if not (match := _NAME.fullmatch(name)):
        return False
    draft = files.join(export_dir, name)
    if files.is_remote(draft):  # A bucket has no locks, and its folders have no dates.
        return bool(match["began"]) and _is_old(int(match["began"]))
    try:
        if not os.path.isdir(os.path.join(draft, _CONTENT)):  # It may be about to be locked.
            return _is_old(os.path.getmtime(draft))
        with _lock(draft):
            return True
    except OSError:  # It is locked, or another user's, or has just gone.
        return False


def _is_old(moment: float) -> bool:
    return time.time() - moment > _LONGEST_SECONDS
