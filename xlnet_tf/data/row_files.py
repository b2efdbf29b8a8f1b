"""Many rows in a folder of NumPy's files, which are mapped into memory and not loaded."""

import collections
import contextlib
import json
import mmap
import zlib
from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from xlnet_tf.data.rows import Row

_INDEX, _CHECKSUM = "index.json", "checksum"
_ROWS_BETWEEN_RELEASES = 64


class RowFiles(Sequence[Row]):
    """Each feature has a file of all its values, end to end, and one of the rows' shapes."""

    def __init__(self, folder: Path) -> None:
        index = json.loads((folder / _INDEX).read_text())
        self.notes: Mapping[str, int] = index["notes"]
        """What was truncated, mended or left out in making the rows, counted by description."""
        self._maps, self._columns, self._rows_read = [], {}, 0
        for number, (name, dtype) in enumerate(index["dtypes"].items()):
            shapes = np.load(folder / f"{number}.shapes.npy")  # [rows, rank]
            starts = np.concatenate([[0], np.cumsum(np.prod(shapes, 1, np.int64))])
            with (folder / f"{number}.values").open("rb") as file:
                self._maps.append(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
            self._columns[name] = np.frombuffer(self._maps[-1], dtype, starts[-1]), starts, shapes

    @classmethod
    def open(cls, folder: Path) -> "RowFiles | None":
        """Returns None if there is no such folder, or if it is damaged."""
        with contextlib.suppress(OSError, ValueError):
            if int((folder / _CHECKSUM).read_text()) == _checksum(folder):
                return cls(folder)
        return None

    @classmethod
    def write(
        cls, folder: Path, rows: Iterable[Row], notes: Callable[[], Mapping[str, int]] = dict
    ) -> "RowFiles":
        """Writes rows as they come, and after them their `notes`."""
        streams: dict[str, BinaryIO] = {}
        shapes, firsts = collections.defaultdict[str, array](lambda: array("i")), {}
        count = 0
        with contextlib.ExitStack() as stack:
            for count, row in enumerate(rows, 1):  # noqa: B007
                for name, value in row.items():
                    if name not in streams:
                        path, firsts[name] = folder / f"{len(streams)}.values", value
                        streams[name] = stack.enter_context(path.open("wb"))
                    streams[name].write(np.asarray(value, firsts[name].dtype).tobytes())
                    shapes[name].extend(value.shape)
            for number, (name, stream) in enumerate(streams.items()):
                stream.write(b"\0")  # An empty file cannot be mapped.
                shape = count, firsts[name].ndim
                np.save(folder / f"{number}.shapes.npy", np.reshape(shapes[name], shape))
        dtypes = {name: value.dtype.name for name, value in firsts.items()}
        (folder / _INDEX).write_text(json.dumps({"dtypes": dtypes, "notes": notes()}))
        (folder / _CHECKSUM).write_text(str(_checksum(folder)))
        return cls(folder)

    @property
    def largest_shapes(self) -> dict[str, list[int]]:
        """For each feature, the greatest size along each of its axes."""
        return {name: shapes.max(0).tolist() for name, (_, _, shapes) in self._columns.items()}

    def __len__(self) -> int:
        return next((len(shapes) for _, _, shapes in self._columns.values()), 0)

    def __getitem__(self, index: int) -> Row:  # type: ignore[override]
        index = range(len(self))[index]
        row = {
            name: values[starts[index] : starts[index + 1]].reshape(shapes[index]).copy()
            for name, (values, starts, shapes) in self._columns.items()
        }
        self._rows_read += 1
        if self._rows_read % _ROWS_BETWEEN_RELEASES == 0:
            for pages in self._maps:  # Those that were read count as the process's memory.
                pages.madvise(mmap.MADV_DONTNEED)
        return row


def _checksum(folder: Path) -> int:
    checksum = 0
    for path in sorted(folder.glob("*.*")):
        with path.open("rb") as file:
            while chunk := file.read(1 << 20):
                checksum = zlib.crc32(chunk, checksum)
    return checksum
