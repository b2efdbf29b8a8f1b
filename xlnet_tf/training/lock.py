"""Keeps a second process from writing into a live run."""

import contextlib
import logging
import threading
import time
import uuid
from collections.abc import Iterator

import filelock

from xlnet_tf import files
from xlnet_tf.errors import XLNetError

_log = logging.getLogger(__name__)

LOCK_FILE = ".lock"
RENEWAL_SECONDS = 15.0
_RENEWALS_MISSED = 3


@contextlib.contextmanager
def holding(folder: str) -> Iterator[None]:
    """Holds `folder` while the block runs. A killed process leaves it free."""
    files.make_folder(folder)
    path = files.join(folder, LOCK_FILE)
    with _lease(path, folder) if files.is_remote(folder) else _file_lock(path, folder):
        yield


def _in_use(folder: str) -> XLNetError:
    return XLNetError(f"Another process is training in {folder}. Stop it, or use another folder.")


@contextlib.contextmanager
def _file_lock(path: str, folder: str) -> Iterator[None]:
    try:
        held = filelock.FileLock(path).acquire(blocking=False)
    except filelock.Timeout:
        raise _in_use(folder) from None
    with held:
        yield


@contextlib.contextmanager
def _lease(path: str, folder: str) -> Iterator[None]:
    """A bucket has no locks. Its holder rewrites a file, and others watch whether that changes."""

    def current() -> bytes | None:
        return files.read_bytes(path) if files.exists(path) else None

    def renew() -> bytes:
        files.write_bytes(path, mark := uuid.uuid4().hex.encode())
        return mark

    def renew_until_released() -> None:
        while not released.wait(RENEWAL_SECONDS):
            with contextlib.suppress(XLNetError):  # The next renewal may get through.
                renew()

    if (seen := current()) is not None:
        _log.info("Waiting to see whether another process is still training in %s.", folder)
        for _ in range(_RENEWALS_MISSED):
            time.sleep(RENEWAL_SECONDS)
            if current() not in (seen, None):
                raise _in_use(folder)
    mark = renew()
    time.sleep(RENEWAL_SECONDS / 10)  # Of two that start together, the later writer stays.
    if current() != mark:
        raise _in_use(folder)
    released = threading.Event()
    renewer = threading.Thread(target=renew_until_released, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        released.set()
        renewer.join()
        files.remove(path)
