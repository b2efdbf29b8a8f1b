"""Many rows in a few arrays, which may lie on disk."""

import collections
import contextlib
import dataclasses
import mmap
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO

import numpy as np

from xlnet_tf.data.rows import Row
from xlnet_tf.data.sources import chunks
from xlnet_tf.errors import XLNetError

ROWS_A_TABLE = 2048

_ROWS_BETWEEN_RELEASES = 64


@dataclasses.dataclass(frozen=True)
class Column:
    """One feature of many rows, end to end."""

    values: np.ndarray
    shapes: np.ndarray
    """[rows, rank]."""


class RowTable(Sequence[Row]):
    """Takes a fraction of the memory of a list of rows."""

    def __init__(self, columns: Mapping[str, Column]) -> None:
        self.columns = columns
        self._starts = {
            name: np.concatenate([[0], np.cumsum(np.prod(column.shapes, 1, np.int64))])
            for name, column in columns.items()
        }

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "RowTable":
        return cls(
            {
                name: Column(
                    np.concatenate([row[name].ravel() for row in rows]),
                    np.array([row[name].shape for row in rows], np.int32),
                )
                for name in rows[0]
            }
        )

    def __len__(self) -> int:
        return next((len(column.shapes) for column in self.columns.values()), 0)

    def __getitem__(self, index: int) -> Row:  # type: ignore[override]
        index = range(len(self))[index]
        return {
            name: self._values(name, index, index + 1).reshape(column.shapes[index])
            for name, column in self.columns.items()
        }

    def part(self, start: int, stop: int) -> "RowTable":
        stop = min(stop, len(self))
        return RowTable(
            {
                name: Column(self._values(name, start, stop), column.shapes[start:stop])
                for name, column in self.columns.items()
            }
        )

    def _values(self, name: str, start: int, stop: int) -> np.ndarray:
        starts = self._starts[name]
        return self.columns[name].values[starts[start] : starts[stop]]


class MappedTable(RowTable):
    """Joins tables in temporary files, which are mapped into memory and vanish with the process."""

    def __init__(self, tables: Iterable[RowTable]) -> None:
        shapes, dtypes = collections.defaultdict(list), {}
        spools: dict[str, IO[bytes]] = {}
        with contextlib.ExitStack() as stack:
            for table in tables:
                for name, column in table.columns.items():
                    if name not in spools:
                        spools[name] = stack.enter_context(_spool())
                    spools[name].write(column.values.tobytes())
                    shapes[name].append(column.shapes)
                    dtypes[name] = column.values.dtype
            self._maps = {name: _mapped(spool) for name, spool in spools.items()}
        self._rows_read = 0
        super().__init__(
            {
                name: Column(np.frombuffer(pages, dtypes[name]), np.concatenate(shapes[name]))
                for name, pages in self._maps.items()
            }
        )

    def _values(self, name: str, start: int, stop: int) -> np.ndarray:
        """Pages that were read count as the process's memory until it gives them back."""
        values = super()._values(name, start, stop).copy()
        self._rows_read += stop - start
        if self._rows_read >= _ROWS_BETWEEN_RELEASES * len(self._maps):
            self._rows_read = 0
            for pages in self._maps.values():
                pages.madvise(mmap.MADV_DONTNEED)
        return values


def in_tables(rows: Iterable[Row], rows_a_table: int = ROWS_A_TABLE) -> Iterator[RowTable]:
    """Packs rows as they come, so that no long list of them is ever held."""
    return map(RowTable.of, chunks(rows, rows_a_table))


@contextlib.contextmanager
def _spool() -> Iterator[IO[bytes]]:
    try:
        with tempfile.TemporaryFile() as file:
            yield file
    except OSError as error:
        raise XLNetError(
            f"Cannot keep the features in {tempfile.gettempdir()}: {error.strerror}. "
            "Set TMPDIR to a folder with more room."
        ) from None


def _mapped(file: IO[bytes]) -> mmap.mmap:
    file.write(bytes(8))  # An empty file cannot be mapped. Any type's size divides this.
    file.flush()
    return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
