"""The folder in which a download, a zip or a foreign model becomes a model folder, once."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable

import filelock

from xlnet_tf import files
from xlnet_tf.errors import XLNetError
from xlnet_tf.files import tf

CACHE_VARIABLE = "XLNET_TF_CACHE"

_MODELS = "models-v1"  # A new version whenever the same source would fill an entry differently.
_CONVERSIONS = 2  # Likewise, for the entries that are converted from another format.


def cache_folder() -> str:
    """Returns `$XLNET_TF_CACHE`, or else `xlnet-tf` in the user's cache folder."""
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.join("~", ".cache")
    folder = os.environ.get(CACHE_VARIABLE) or os.path.join(user_cache, "xlnet-tf")
    if files.is_remote(folder):
        raise XLNetError(f"{CACHE_VARIABLE} must be a folder of this machine, not {folder}.")
    return os.path.abspath(os.path.expanduser(folder))


def entry_path(name: str) -> str:
    return os.path.join(cache_folder(), _MODELS, name)


def entry_name(source: str, fingerprint: object) -> str:
    """Returns a name that a person can trace to `source`, and that changes with `fingerprint`."""
    digest = hashlib.sha256(repr(fingerprint).encode()).hexdigest()
    name = re.sub(r"[][]", "_", os.path.basename(source.rstrip("/")))  # See `Checkpoint._damaged`.
    return f"{name[:50]}-{digest[:16]}"


def stamped_name(source: str, paths: Iterable[str]) -> str:
    """Returns an entry's name for `source`, which changes when one of the files `paths` does."""
    stamps = [(absolute(path), _stamp(path)) for path in paths]
    return entry_name(absolute(source), (_CONVERSIONS, stamps))


def absolute(path: str) -> str:
    return path if files.is_remote(path) else os.path.abspath(path)


def cached(name: str, fill: Callable[[str], None]) -> str:
    """Returns the cache's folder `name`, which `fill(empty_folder)` makes if it is not there.

    The folder appears whole or not at all, and of several processes only one fills it.
    """
    entry = entry_path(name)
    if os.path.isdir(entry):
        return entry
    try:
        os.makedirs(os.path.dirname(entry), exist_ok=True)
        with filelock.FileLock(f"{entry}.lock"):
            if not os.path.isdir(entry):
                with files.draft_folder(entry) as draft:
                    fill(draft)
                    os.rename(draft, entry)
    except OSError as error:
        raise XLNetError(
            f"Cannot write to the cache in {cache_folder()}: {error.strerror or error}. "
            f"Set {CACHE_VARIABLE} to use another folder."
        ) from None
    return entry


def _stamp(path: str) -> tuple[int, int] | None:
    if not files.exists(path):  # Such as a broken link.
        return None
    if files.is_remote(path):
        return files.size(path), tf.io.gfile.stat(path).mtime_nsec
    return files.size(path), os.stat(path).st_mtime_ns  # gfile rounds this to seconds.
