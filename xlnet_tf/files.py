"""Reading and writing through `tf.io.gfile`, so that every path may be a bucket's."""

import contextlib
import io
import json
import os
import uuid
from collections.abc import Iterator
from typing import Any, BinaryIO, TextIO

import wrapt

from xlnet_tf.errors import XLNetError

tf = wrapt.lazy_import("tensorflow")  # So that a job's options are checked before it loads.

Path = str | os.PathLike[str]

_BUFFER_BYTES = 1 << 20
_LFS_POINTER = b"version https://git-lfs"


def is_remote(path: Path) -> bool:
    return "://" in os.fspath(path)


def join(folder: Path, *names: str) -> str:
    return tf.io.gfile.join(os.fspath(folder), *names)


def exists(path: Path) -> bool:
    with reporting("read", path):
        return tf.io.gfile.exists(os.fspath(path))


def is_folder(path: Path) -> bool:
    return tf.io.gfile.isdir(os.fspath(path))


def size(path: Path) -> int:
    with reporting("read", path):
        return tf.io.gfile.stat(os.fspath(path)).length


def list_folder(folder: Path) -> list[str]:
    """Returns the sorted names in `folder`; none if there is no such folder."""
    if not is_folder(folder):
        return []
    try:
        with reporting("read", folder):
            return sorted({name.rstrip("/") for name in tf.io.gfile.listdir(os.fspath(folder))})
    except UnicodeDecodeError as error:
        name = error.object.decode(errors="replace")
        raise XLNetError(f"The name of {name} in {folder} is not UTF-8. Rename it.") from None


def glob(pattern: Path) -> list[str]:
    """Returns the sorted paths that match; none if the pattern's folder is missing."""
    with reporting("read", pattern), contextlib.suppress(tf.errors.NotFoundError):
        return sorted(tf.io.gfile.glob(os.fspath(pattern)))
    return []


def make_folder(folder: Path) -> None:
    if not os.path.isfile(folder):
        with reporting("create", folder):
            tf.io.gfile.makedirs(os.fspath(folder))
    if not is_folder(folder):
        raise XLNetError(f"{folder} is a file, and a folder is needed.")


def remove(path: Path) -> None:
    """Removes a file, if it is there."""
    with reporting("remove", path), contextlib.suppress(tf.errors.NotFoundError):
        tf.io.gfile.remove(os.fspath(path))


@contextlib.contextmanager
def reading(path: Path) -> Iterator[BinaryIO]:
    """Opens a file as an ordinary buffered, seekable binary stream."""
    if not exists(path):
        raise XLNetError(f"{path} does not exist.")
    if is_folder(path):
        raise XLNetError(f"{path} is a folder, and a file is needed.")
    with io.BufferedReader(_RawFile(path, "rb"), _BUFFER_BYTES) as stream:
        if stream.peek(len(_LFS_POINTER)).startswith(_LFS_POINTER):
            raise XLNetError(f"{path} is a Git LFS pointer, not the file. Run `git lfs pull`.")
        yield stream


@contextlib.contextmanager
def staged(path: Path) -> Iterator[str]:
    """Yields a temporary file's path, which becomes `path` only if the block ends well."""
    if os.path.isdir(path):
        raise XLNetError(f"{path} is a folder, and a file is needed.")
    if _is_device(path):  # Renaming would put a file in its place.
        with reporting("write", path, only_about=os.fspath(path)):
            yield os.fspath(path)
        return
    name = os.path.basename(path)
    folder = os.fspath(path).removesuffix(name)  # Not `dirname`, which makes "ram:" of "ram://".
    if not folder.endswith("://"):
        make_folder(os.path.dirname(path) or ".")
    temporary = f"{folder}.{name}.{uuid.uuid4().hex[:8]}.partial"
    try:
        with reporting("write", path, only_about=temporary):
            yield temporary
            tf.io.gfile.rename(temporary, os.fspath(path), overwrite=True)
    finally:
        with contextlib.suppress(XLNetError):
            remove(temporary)


def _is_device(path: Path) -> bool:
    """Whether `path` is a pipe, or the like of /dev/null and /dev/stdout."""
    is_descriptor = os.fspath(path).startswith(("/dev/std", "/dev/fd/"))
    return os.path.exists(path) and (is_descriptor or not os.path.isfile(path))


@contextlib.contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """Opens a binary stream whose content appears at `path` whole or not at all."""
    mode = "ab" if _is_device(path) else "wb"  # /dev/stdout may be a file opened with `>>`.
    with (
        staged(path) as temporary,
        io.BufferedWriter(_RawFile(temporary, mode), _BUFFER_BYTES) as stream,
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
    """Turns TensorFlow's file errors, such as a full disk, into ours.

    Around a block that also computes, `only_about` is a part of the path that the error must name.
    """
    try:
        yield
    except tf.errors.OpError as error:
        if only_about not in error.message:
            raise
        reason = error.message.split("; ")[-1].split(" [Op:")[0].partition("\n")[0]
        raise XLNetError(f"Cannot {verb} {path}: {reason}.") from None


class _RawFile(io.RawIOBase):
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
        if not is_remote(self._file.name):  # A bucket would get the whole file at each flush.
            self._file.flush()  # So that a full disk shows now, and not only on closing.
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
