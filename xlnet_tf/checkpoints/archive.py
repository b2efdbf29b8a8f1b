"""A zip of a model folder, or the zip that a `.keras` file is."""

import contextlib
import errno
import os
import posixpath
import shutil
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping

from xlnet_tf import files
from xlnet_tf.checkpoints import cache
from xlnet_tf.checkpoints.transformers_config import ADAPTER_FILES, WEIGHT_FILES
from xlnet_tf.errors import XLNetError
from xlnet_tf.files import tf
from xlnet_tf.progress import progress_bar

MAX_UNPACKED_BYTES = 32 << 30  # Large takes 1.4 GiB, and 4.1 GiB with its optimizer's slots.
MAX_FILES = 10_000

_CHUNK_BYTES = 1 << 20
_ENCRYPTED_FLAG = 0x1
# zipfile inflates these piece by piece, and any other without a bound on memory.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    NotImplementedError,
    UnicodeDecodeError,
)


def unpacked(path: str) -> str:
    """Returns a folder in the cache with the model that the zip holds."""
    with _opened(path) as archive:
        content = [(member.filename, member.file_size, member.CRC) for member in archive.filelist]
    return cache.cached(cache.entry_name(path, content), lambda folder: unpack(path, folder))


def unpack(path: str, folder: str) -> None:
    """Copies the files of the zip's model folder into `folder`, checking each one's CRC."""
    with _opened(path) as archive:
        _copy(path, archive, _model_files(path, archive.filelist), folder)


def unpack_named(path: str, names: Collection[str], folder: str) -> None:
    """Like `unpack`, for those of `names` that the zip has. Each keeps its folders."""
    with _opened(path) as archive:
        members = {m.filename: m for m in archive.filelist if m.filename in names}
        _copy(path, archive, members, folder)


def _copy(
    path: str, archive: zipfile.ZipFile, members: Mapping[str, zipfile.ZipInfo], folder: str
) -> None:
    _check_readable(path, list(members.values()))
    total = sum(member.file_size for member in members.values())
    _check_room(path, total, folder)
    with progress_bar("Unpacking", total=total, unit="B", unit_scale=True) as bar:
        for name, member in members.items():
            target = os.path.join(folder, name)
            os.makedirs(os.path.dirname(target), exist_ok=True)
            with archive.open(member) as packed, open(target, "wb") as out:
                while chunk := packed.read(_CHUNK_BYTES):
                    bar.update(out.write(chunk))


@contextlib.contextmanager
def _opened(path: str) -> Iterator[zipfile.ZipFile]:
    with files.reading(path) as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                inside = range(files.size(path))
                if any(member.header_offset not in inside for member in archive.filelist):
                    raise zipfile.BadZipFile("A file starts outside the zip")
                yield archive
        except (*_DAMAGE, tf.errors.InvalidArgumentError, tf.errors.OutOfRangeError) as error:
            # The last two are from seeking outside a bucket's file.
            raise XLNetError(f"{path} is cut off or damaged; get it again. ({error})") from None


def _model_files(path: str, members: list[zipfile.ZipInfo]) -> dict[str, zipfile.ZipInfo]:
    """Returns the files of the topmost folder with weights, by names that hold no folder."""
    folders: dict[str, dict[str, zipfile.ZipInfo]] = {}
    for member in members:
        inside = member.filename.replace("\\", "/")
        folder, name = posixpath.split(inside)
        if inside.startswith("/") or ".." in inside.split("/") or os.path.splitdrive(name)[0]:
            raise XLNetError(f"{path} is refused: {member.filename!r} points outside its folder.")
        if name and not name.startswith("."):  # macOS adds a `._` twin of every file.
            folders.setdefault(folder, {})[name] = member
    depths = {
        folder: len(folder and folder.split("/"))
        for folder, names in folders.items()
        if any(name.endswith(".index") or name in (*WEIGHT_FILES, *ADAPTER_FILES) for name in names)
    }
    if not depths:
        raise XLNetError(f"There is no checkpoint in {path}: it has no .index file.")
    least = min(depths.values())
    first, *others = (folder for folder, depth in depths.items() if depth == least)
    if others:
        raise XLNetError(f"{path} holds both {first} and {others[0]}. Unzip it, and name one.")
    return folders[first]


def _check_readable(path: str, members: list[zipfile.ZipInfo]) -> None:
    if len(members) > MAX_FILES:
        raise XLNetError(f"{path} holds {len(members):,} files, and the limit is {MAX_FILES:,}.")
    for member in members:
        if member.flag_bits & _ENCRYPTED_FLAG or member.compress_type not in _METHODS:
            raise XLNetError(
                f"{path} is encrypted, or not compressed by deflate. Unzip it, and name the folder."
            )


def _check_room(path: str, total: int, folder: str) -> None:
    """Goes by the declared sizes, beyond which zipfile reads nothing."""
    needs = f"{path} unpacks to {total / 2**30:,.1f} GiB"
    if total > MAX_UNPACKED_BYTES:
        raise XLNetError(f"{needs}, and the limit is {MAX_UNPACKED_BYTES >> 30} GiB.")
    if total > shutil.disk_usage(folder).free:
        raise OSError(errno.ENOSPC, f"{needs}, more than is free")
