"""Parquet and Arrow files, read a few rows at a time.

`pyarrow.dataset` does not read them, since its scanner unpacks far ahead of a slow consumer.
"""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import BinaryIO

import numpy as np
import pyarrow
import pyarrow.compute
import pyarrow.ipc
import pyarrow.parquet

from xlnet_tf import files
from xlnet_tf.data import layouts, lines
from xlnet_tf.data.cells import Cell
from xlnet_tf.data.columns import Columns
from xlnet_tf.data.lines import ARROW, MAX_LINE_LENGTH, TOO_LONG, error_at, suffix_of
from xlnet_tf.data.sources import Source, stored_class_names, with_class_names
from xlnet_tf.errors import XLNetError

MAX_ROWS = 40_000_000
"""Of a table that is held in memory."""

_ROWS_AT_ONCE = 64
_BUFFER_BYTES = 1 << 20
_FILE_MARK = b"ARROW1"  # Feather has it, and the streams of a saved `Dataset` do not.
_DAMAGE = (pyarrow.ArrowException, OSError, OverflowError, ValueError)


def arrow_rows(path: files.Path, columns: Columns) -> layouts.Rows:
    """Yields each row's wanted values. Classes have the names that a `Dataset` stored for them."""
    class_names, number = functools.lru_cache(1)(stored_class_names), 0
    with _opened(path) as stream:
        for batch in _batches(path, stream, columns):
            batch.validate(full=True)  # Damaged offsets would be followed out of the buffer.
            names = class_names((batch.schema.metadata or {}).get(b"huggingface"))
            for start in range(0, batch.num_rows, _ROWS_AT_ONCE):
                for row in batch.slice(start, _ROWS_AT_ONCE).to_pylist():
                    if any(isinstance(v, str) and len(v) > MAX_LINE_LENGTH for v in row.values()):
                        raise error_at(path, number, f"a cell is {TOO_LONG}")
                    yield number, with_class_names(_decoded(row), names)
                    number += 1


def check_size(source: Source, paths: Sequence[files.Path], columns: Columns) -> None:
    """Refuses files whose wanted columns are too large to hold, and holds few rows to find out."""
    size = count = 0
    for path in paths:
        with _opened(path) as stream:
            is_listed = suffix_of(path) not in ARROW  # Parquet counts its rows in its footer.
            count += pyarrow.parquet.read_metadata(stream).num_rows if is_listed else 0
            for batch in _batches(path, stream, columns):
                size += sum(map(_unpacked_bytes, batch.columns))
                count += 0 if is_listed else batch.num_rows
                if size > lines.MAX_UNPACKED_BYTES:
                    raise lines.too_large(source)
                if count > MAX_ROWS:
                    raise XLNetError(
                        f"{source} has more than {MAX_ROWS:,} rows, the limit for a table that is "
                        "held in memory. Take a part of it."
                    )


def _decoded(value: Cell) -> Cell:
    """Returns a value as JSON would hold it. Hive and Impala do not mark their strings as text."""
    match value:
        case bytes():
            with contextlib.suppress(UnicodeDecodeError):  # It is refused if it is wanted.
                return value.decode()
        case dict() | [tuple(), *_]:  # A map comes as a list of pairs.
            return {str(_decoded(key)): _decoded(item) for key, item in dict(value).items()}
        case list():
            return [_decoded(item) for item in value]
    return value if value == value else None


@contextlib.contextmanager
def _opened(path: files.Path) -> Iterator[BinaryIO]:
    with files.reading(path) as stream:
        try:
            yield stream
        except XLNetError:
            raise
        except MemoryError:
            raise XLNetError(f"A few rows of {path} unpack to more than fits in memory.") from None
        except _DAMAGE as error:
            what = "Arrow" if suffix_of(path) in ARROW else "Parquet"
            reason = " ".join(str(error).split())
            raise XLNetError(f"{path} is cut off, damaged or not {what}. ({reason:.200})") from None


def _batches(path: files.Path, stream: BinaryIO, columns: Columns) -> Iterator[pyarrow.RecordBatch]:
    read = _ipc_batches if suffix_of(path) in ARROW else _parquet_batches
    for batch in read(path, stream, columns):
        batch.validate()
        yield batch


def _parquet_batches(
    path: files.Path, stream: BinaryIO, columns: Columns
) -> Iterator[pyarrow.RecordBatch]:
    file = pyarrow.parquet.ParquetFile(
        stream, page_checksum_verification=True, pre_buffer=False, buffer_size=_BUFFER_BYTES
    )
    schema = file.schema_arrow
    wanted = [schema.names[place] for place in _wanted(path, schema, columns)]
    count = sum(file.metadata.row_group(index).num_rows for index in range(file.num_row_groups))
    for batch in file.iter_batches(_ROWS_AT_ONCE, columns=wanted, use_threads=False):
        count -= batch.num_rows
        yield batch.replace_schema_metadata(schema.metadata)
    if count:
        raise ValueError("It does not have the rows that it lists.")


def _ipc_batches(
    path: files.Path, stream: BinaryIO, columns: Columns
) -> Iterator[pyarrow.RecordBatch]:
    is_file = stream.read(len(_FILE_MARK)) == _FILE_MARK
    open_reader = pyarrow.ipc.open_file if is_file else pyarrow.ipc.open_stream
    stream.seek(0)
    wanted = _wanted(path, open_reader(stream).schema, columns)
    stream.seek(0)
    reader = open_reader(stream, options=pyarrow.ipc.IpcReadOptions(included_fields=wanted))
    yield from map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader


def _wanted(path: files.Path, schema: pyarrow.Schema, columns: Columns) -> list[int]:
    """Other columns are never unpacked: they may hold pictures."""
    try:
        places = set(columns.find(schema.names).values())
    except XLNetError as error:
        raise XLNetError(f"{path}: {error}") from None
    if marks := layouts.marking_columns(schema.names):  # A layout may need any column of text.
        places |= marks
        places |= {place for place, kind in enumerate(schema.types) if "binary" not in str(kind)}
    else:
        for name in columns.missing(schema.names):
            raise columns.error(name, schema.names, str(path))
    return sorted(places)


def _unpacked_bytes(array: pyarrow.Array) -> int:
    """Dictionaries, views and runs hold a string once, and Python makes a copy for each row."""
    if isinstance(array, pyarrow.ListArray | pyarrow.FixedSizeListArray | pyarrow.LargeListArray):
        return _unpacked_bytes(array.values)
    if isinstance(array, pyarrow.StructArray):
        return sum(map(_unpacked_bytes, array.flatten()))
    if isinstance(array, pyarrow.RunEndEncodedArray):
        return _unpacked_bytes(array.values) * len(array) // max(len(array.values), 1)
    if str(array.type) in ("string_view", "binary_view") and len(array):
        views = np.frombuffer(array.buffers()[1], np.uint32, 4 * len(array), 16 * array.offset)
        return int(views[::4].sum())  # Each starts with its length.
    if isinstance(array, pyarrow.DictionaryArray):
        with contextlib.suppress(pyarrow.ArrowNotImplementedError):  # It holds no strings.
            lengths = pyarrow.compute.binary_length(array.dictionary).take(array.indices)
            return pyarrow.compute.sum(lengths).as_py() or 0
    return array.get_total_buffer_size()
