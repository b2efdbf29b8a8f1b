"""Reading and writing at any path. A bucket's goes through TensorFlow; a local one needs none."""

import contextlib
import glob as patterns
import io
import json
import os
import re
import shutil
import sys
import tempfile
import time
import types
import uuid
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, BinaryIO, TextIO

import wrapt

from xlnet_tf.errors import XLNetError
from xlnet_tf.startup import import_tensorflow

if TYPE_CHECKING:
    import tensorflow as tf
else:
    tf = wrapt.LazyObjectProxy(import_tensorflow)

Path = str | os.PathLike[str]

STANDARD_STREAM = "-"

_BUFFER_BYTES = 1 << 20
_LONGEST_DRAFT_SECONDS = 24 * 60 * 60
_LFS_POINTER = b"version https://git-lfs"
_LOCAL = types.SimpleNamespace(  # Under the names of `tf.io.gfile`.
    join=os.path.join,
    exists=os.path.exists,
    isdir=os.path.isdir,
    stat=lambda path: types.SimpleNamespace(length=os.path.getsize(path)),
    listdir=lambda folder: [name.decode() for name in os.listdir(os.fsencode(folder))],
    glob=lambda pattern: patterns.glob(pattern, include_hidden=True),
    makedirs=lambda folder: os.makedirs(folder or ".", exist_ok=True),
    remove=os.remove,
    rename=lambda old, new, overwrite: os.replace(old, new),
)


def is_remote(path: Path) -> bool:
    return "://" in os.fspath(path)


def _system(path: Path) -> Any:
    return tf.io.gfile if is_remote(path) else _LOCAL


def _absence(path: Path) -> type[Exception]:
    return tf.errors.NotFoundError if is_remote(path) else FileNotFoundError


def join(folder: Path, *names: str) -> str:
    return _system(folder).join(os.fspath(folder), *names)


def exists(path: Path) -> bool:
    with reporting("read", path):
        return _system(path).exists(os.fspath(path))


def is_folder(path: Path) -> bool:
    return _system(path).isdir(os.fspath(path))


def size(path: Path) -> int:
    with reporting("read", path):
        return _system(path).stat(os.fspath(path)).length


def list_folder(folder: Path) -> list[str]:
    """Returns the sorted names in `folder`; none if there is no such folder."""
    if not is_folder(folder):
        return []
    try:
        with reporting("read", folder):
            return sorted({name.rstrip("/") for name in _system(folder).listdir(os.fspath(folder))})
    except UnicodeDecodeError as error:
        name = error.object.decode(errors="replace")
        raise XLNetError(f"The name of {name} in {folder} is not UTF-8. Rename it.") from None


def glob(pattern: Path) -> list[str]:
    """Returns the sorted paths that match; none if the pattern's folder is missing."""
    with reporting("read", pattern), contextlib.suppress(_absence(pattern)):
        return sorted(_system(pattern).glob(os.fspath(pattern)))
    return []


def make_folder(folder: Path) -> None:
    if not os.path.isfile(folder):
        with reporting("create", folder):
            _system(folder).makedirs(os.fspath(folder))
    if not is_folder(folder):
        raise XLNetError(f"{folder} is a file, and a folder is needed.")


def remove(path: Path) -> None:
    """Removes a file, if it is there."""
    with reporting("remove", path), contextlib.suppress(_absence(path)):
        _system(path).remove(os.fspath(path))


def remove_if_empty(folder: Path) -> None:
    if not is_remote(folder):  # A bucket has no empty folders.
        with contextlib.suppress(OSError):
            os.rmdir(folder)


def link(path: Path, folder: Path) -> None:
    """Gives a file a second name in `folder`, or where that cannot be, puts a copy there."""
    target = join(folder, os.path.basename(path))
    make_folder(folder)
    remove(target)
    if not (is_remote(path) or is_remote(folder)):
        with contextlib.suppress(OSError):
            return os.link(os.path.realpath(path), target)
    with reading(path) as original, writing(target) as copy:
        return shutil.copyfileobj(original, copy)


def require(path: Path) -> None:
    if not exists(path):
        raise XLNetError(f"{path} does not exist.")


@contextlib.contextmanager
def reading(path: Path) -> Iterator[BinaryIO]:
    """Opens a file as an ordinary buffered, seekable binary stream."""
    require(path)
    if is_folder(path):
        raise XLNetError(f"{path} is a folder, and a file is needed.")
    with reporting("read", path):
        raw = _open(path, "rb")
    with io.BufferedReader(raw, _BUFFER_BYTES) as stream:
        if not stream.seekable():
            raise XLNetError(f"{path} is a pipe, and a file is needed.")
        if stream.peek(len(_LFS_POINTER)).startswith(_LFS_POINTER):
            raise XLNetError(f"{path} is a Git LFS pointer, not the file. Run `git lfs pull`.")
        yield stream


def rereadable(path: Path) -> Path:
    """Returns `path`; or for a pipe, or `-` for standard input, a copy that goes by its name."""
    if path == STANDARD_STREAM:
        return _Copy("/dev/stdin", "standard input")
    return _Copy(os.fspath(path), str(path)) if _is_device(path) else path


class _Copy(os.PathLike[str]):
    """All that a pipe held, in a temporary file that lasts as long as this object."""

    def __init__(self, pipe: str, name: str) -> None:
        self._name = name
        self._file = tempfile.NamedTemporaryFile(suffix=f"-{os.path.basename(pipe)}")  # noqa: SIM115
        with reporting("read", name), open(pipe, "rb") as stream:
            shutil.copyfileobj(stream, self._file)
            self._file.flush()

    def __fspath__(self) -> str:
        return self._file.name

    def __str__(self) -> str:
        return self._name


@contextlib.contextmanager
def staged(path: Path) -> Iterator[str]:
    """Yields a temporary file's path, which becomes `path` only if the block ends well."""
    if os.path.isdir(path):
        raise XLNetError(f"{path} is a folder, and a file is needed.")
    if _is_device(path):  # Renaming would put a file in its place.
        with reporting("write", path, only_about=os.fspath(path)):
            yield os.fspath(path)
        return
    with _draft(path) as draft, reporting("write", path, only_about=draft):
        yield draft
        _system(path).rename(draft, os.fspath(path), overwrite=True)


@contextlib.contextmanager
def draft_folder(path: Path) -> Iterator[str]:
    """Yields a hidden, empty folder beside `path`, for the caller to fill and then to rename."""
    remove_drafts(path)
    with _draft(path) as draft, contextlib.nullcontext() if is_remote(path) else _lock(draft):
        make_folder(draft)
        yield draft


def remove_drafts(path: Path) -> None:
    """Removes the drafts of `path` that killed runs left.

    A file's draft has no lock, so only its one writer may call this.
    """
    folder, name = os.path.split(path)
    drafts = re.compile(rf"\.{re.escape(name)}\.(?P<began>\d+)\.[0-9a-f]{{8}}\.partial")
    with contextlib.suppress(XLNetError):  # A folder may be written to, and yet not be listed.
        for found in filter(None, map(drafts.fullmatch, list_folder(folder or "."))):
            if _is_abandoned(draft := join(folder, found[0]), int(found["began"])):
                _remove_draft(draft)


def remove_tree(folder: Path) -> None:
    """Removes as much of a folder as it can."""
    if not is_remote(folder):
        return shutil.rmtree(folder, ignore_errors=True)
    with contextlib.suppress(tf.errors.OpError):
        return tf.io.gfile.rmtree(os.fspath(folder))


@contextlib.contextmanager
def _draft(path: Path) -> Iterator[str]:
    """Yields a new hidden name beside `path`, and removes whatever is left under it."""
    name = os.path.basename(path)
    folder = os.fspath(path).removesuffix(name)  # Not `dirname`, which makes "ram:" of "ram://".
    if not folder.endswith("://"):
        make_folder(os.path.dirname(path) or ".")
    draft = f"{folder}.{name}.{int(time.time())}.{uuid.uuid4().hex[:8]}.partial"
    try:
        yield draft
    finally:
        _remove_draft(draft)


def _remove_draft(draft: str) -> None:
    with contextlib.suppress(XLNetError):
        if is_folder(draft):
            remove_tree(draft)
        remove(draft)
        remove(f"{draft}.lock")


def _lock(draft: str) -> contextlib.AbstractContextManager:
    """The system frees it when its process ends, however that happens."""
    import filelock  # A process that only predicts need not wait for this import.

    return filelock.FileLock(f"{draft}.lock", timeout=0)


def _is_abandoned(draft: str, began: int) -> bool:
    if is_remote(draft):  # A bucket has no locks.
        return time.time() - began > _LONGEST_DRAFT_SECONDS
    with contextlib.suppress(OSError), _lock(draft):  # It is in use, or another user's.
        return True
    return False


def _is_device(path: Path) -> bool:
    """Whether `path` is a pipe, or the like of /dev/null and /dev/stdout."""
    is_descriptor = os.fspath(path).startswith(("/dev/std", "/dev/fd/"))
    is_ordinary = os.path.isfile(path) or os.path.isdir(path)
    return os.path.exists(path) and (is_descriptor or not is_ordinary)


@contextlib.contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """Opens a binary stream whose content appears at `path` whole or not at all."""
    mode = "ab" if _is_device(path) else "wb"  # /dev/stdout may be a file opened with `>>`.
    with (
        staged(path) as temporary,
        io.BufferedWriter(_open(temporary, mode), _BUFFER_BYTES) as stream,
    ):
        yield stream


@contextlib.contextmanager
def writing_text(path: Path) -> Iterator[TextIO]:
    """Like `writing`, for UTF-8 text with its newlines left as they are."""
    with (
        writing(path) as stream,
        io.TextIOWrapper(stream, "utf-8", "backslashreplace", newline="") as text,
    ):
        yield text


def read_bytes(path: Path) -> bytes:
    with reading(path) as stream:
        return stream.read()


def write_bytes(path: Path, content: bytes) -> None:
    with writing(path) as stream:
        stream.write(content)


def read_json(path: Path) -> Any:
    """Reads JSON in UTF-8, UTF-16 or UTF-32, with or without a byte-order mark."""
    content = read_bytes(path)
    if not content or content.isspace():
        raise XLNetError(f"{path} is empty.")
    try:
        return json.loads(content)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        raise XLNetError(
            f"{path}, line {line}: the byte 0x{error.object[error.start]:02X} is not "
            f"{error.encoding} text. Save the file as UTF-8, and not compressed."
        ) from None
    except RecursionError:
        raise XLNetError(f"{path} is nested too deeply to be read as JSON.") from None
    except ValueError as error:
        raise XLNetError(f"{path} is not valid JSON: {error}.") from None


def read_json_object(path: Path) -> dict[str, Any]:
    if not isinstance(stored := read_json(path), dict):
        raise XLNetError(f"{path} is damaged: it must hold a JSON object.")
    return stored


def write_json(path: Path, value: Any, indent: int | None = 2) -> None:
    with writing_text(path) as text:
        text.write(json.dumps(value, indent=indent, ensure_ascii=False) + "\n")


@contextlib.contextmanager
def reporting(verb: str, path: Path, only_about: str = "") -> Iterator[None]:
    """Turns the system's and TensorFlow's file errors, such as a full disk, into ours.

    Around a block that also computes, `only_about` is a part of the path that the error must name.
    """
    try:
        yield
    except OSError as error:
        if only_about not in str(error.filename):
            raise
        raise XLNetError(f"Cannot {verb} {path}: {error.strerror or error}.") from None
    except _tensorflow_errors() as error:
        if only_about not in error.message:
            raise
        reason = error.message.split("; ")[-1].split(" [Op:")[0].partition("\n")[0]
        raise XLNetError(f"Cannot {verb} {path}: {reason}.") from None


def _tensorflow_errors() -> tuple[Any, ...]:
    return (tf.errors.OpError,) if "tensorflow" in sys.modules else ()


def _open(path: Path, mode: str) -> io.RawIOBase:
    return _RemoteFile(path, mode) if is_remote(path) else _LocalFile(os.fspath(path), mode)


class _LocalFile(io.FileIO):
    def write(self, buffer: Any) -> int:
        try:
            return super().write(buffer)
        except OSError as error:
            error.filename = self.name  # For `reporting`: a full disk does not say.
            raise


class _RemoteFile(io.RawIOBase):
    """A `GFile` with the interface that `io`, `gzip` and `zipfile` expect."""

    def __init__(self, path: Path, mode: str) -> None:
        self._file = tf.io.gfile.GFile(os.fspath(path), mode)
        self._reads = mode == "rb"
        if not self._reads:
            self._file.write(b"")  # A GFile that is never written to creates no file.

    def readable(self) -> bool:
        return self._reads

    def seekable(self) -> bool:
        return self._reads

    def writable(self) -> bool:
        return not self._reads

    def readinto(self, buffer: Any) -> int:
        with reporting("read", self._file.name):
            content = self._file.read(len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def readall(self) -> bytes:
        with reporting("read", self._file.name):
            return self._file.read()

    def write(self, buffer: Any) -> int:
        content = bytes(buffer)
        self._file.write(content)
        return len(content)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._file.seek(offset, whence)
        return self.tell()

    def tell(self) -> int:
        with reporting("read", self._file.name):
            return self._file.tell()

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._file.close()
