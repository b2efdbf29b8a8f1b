"""Parquet and Arrow files, read a few rows at a time."""

import functools
import json
from collections.abc import Iterator
from typing import Any, BinaryIO

import pyarrow
import pyarrow.ipc
import pyarrow.parquet

from xlnet_tf import files
from xlnet_tf.data.cells import ClassName
from xlnet_tf.data.columns import Columns, MissingColumn
from xlnet_tf.data.lines import MAX_LINE_LENGTH, PARQUET, TOO_LONG, suffix_of
from xlnet_tf.data.sources import class_names, plain, with_class_names
from xlnet_tf.errors import XLNetError

MAX_ROWS = 100_000_000
MAX_GROUP_BYTES = 1 << 32

_ROWS_AT_ONCE = 64
_FILE_MARK = b"ARROW1"  # Feather has it, and the streams of a saved `Dataset` do not.
_DAMAGE = (pyarrow.ArrowException, OSError, OverflowError, ValueError)


def arrow_rows(path: files.Path, columns: Columns) -> Iterator[dict[str, Any]]:
    """Yields each row's wanted values. Classes have the names that a `Dataset` stored for them."""
    is_parquet = suffix_of(path) in PARQUET
    with files.reading(path) as stream:
        try:
            for batch in (_parquet_batches if is_parquet else _ipc_batches)(stream, columns):
                batch.validate(full=True)  # Damaged offsets would be followed out of the buffer.
                names = _class_names((batch.schema.metadata or {}).get(b"huggingface", b"{}"))
                for row in batch.to_pylist():
                    if any(isinstance(v, str) and len(v) > MAX_LINE_LENGTH for v in row.values()):
                        raise XLNetError(f"a cell is {TOO_LONG}")
                    yield with_class_names(plain(row), names)
        except XLNetError as error:
            kind = MissingColumn if isinstance(error, MissingColumn) else XLNetError
            raise kind(f"{path}: {error}") from None
        except _DAMAGE as error:
            what, reason = "Parquet" if is_parquet else "Arrow", " ".join(str(error).split())
            raise XLNetError(f"{path} is cut off, damaged or not {what}. ({reason:.200})") from None


def _parquet_batches(stream: BinaryIO, columns: Columns) -> Iterator[pyarrow.RecordBatch]:
    file = pyarrow.parquet.ParquetFile(stream, page_checksum_verification=True, pre_buffer=False)
    wanted, metadata = _wanted(file.schema_arrow, columns), file.schema_arrow.metadata
    groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
    if (count := sum(group.num_rows for group in groups)) > MAX_ROWS:
        raise XLNetError(f"it has {count:,} rows, and the limit is {MAX_ROWS:,}. Split it.")
    if any(group.total_byte_size > MAX_GROUP_BYTES for group in groups):
        raise XLNetError(
            f"a row group unpacks to more than the limit of {MAX_GROUP_BYTES >> 30} GiB. "
            "Write the file with a smaller row_group_size."
        )
    for batch in file.iter_batches(_ROWS_AT_ONCE, columns=wanted, use_threads=False):
        count -= batch.num_rows
        yield batch.replace_schema_metadata(metadata)
    if count:
        raise ValueError("It does not have the rows that it lists.")


def _ipc_batches(stream: BinaryIO, columns: Columns) -> Iterator[pyarrow.RecordBatch]:
    is_file = stream.read(len(_FILE_MARK)) == _FILE_MARK
    stream.seek(0)
    reader = (pyarrow.ipc.open_file if is_file else pyarrow.ipc.open_stream)(stream)
    wanted = _wanted(reader.schema, columns)
    for batch in map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader:
        yield batch.select(wanted)


def _wanted(schema: pyarrow.Schema, columns: Columns) -> list[str]:
    """Other columns are never unpacked: they may hold pictures."""
    for name in columns.missing(schema.names):
        raise columns.error(name, schema.names, "its schema")
    return [schema.names[place] for place in sorted(set(columns.find(schema.names).values()))]


@functools.lru_cache(maxsize=1)
def _class_names(metadata: bytes) -> dict[str, list[ClassName]]:
    match json.loads(metadata):
        case {"info": {"features": dict(features)}}:
            return class_names(features)
    return {}
