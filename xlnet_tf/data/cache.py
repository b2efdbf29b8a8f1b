"""Training rows in a TFRecord file, under a name made from all that made them.

The first record is JSON. Each other is a `tf.Example` with the columns of a `RowTable`.
"""

import dataclasses
import hashlib
import io
import json
import logging
from collections.abc import Iterable, Mapping

import numpy as np
from google.protobuf.message import DecodeError

from xlnet_tf import files
from xlnet_tf.data.row_tables import ROWS_A_TABLE, Column, MappedTable, RowTable
from xlnet_tf.errors import XLNetError
from xlnet_tf.files import tf

_log = logging.getLogger(__name__)

FEATURES_FORMAT = 1
"""Part of every cache's name. Raise it when any task encodes an example differently."""


@dataclasses.dataclass(frozen=True)
class Features:
    rows: RowTable
    notes: Mapping[str, int]
    """What was truncated, mended or left out in making them, counted by description."""


def cache_path(folder: files.Path, name: str, ingredients: Iterable[object]) -> str:
    """Returns a path that changes whenever the `repr` of any of `ingredients` does."""
    digest = hashlib.sha256()
    for ingredient in ingredients:
        digest.update(repr(ingredient).encode() + b"\0")
    return files.join(folder, f"{name}.v{FEATURES_FORMAT}.{digest.hexdigest()[:20]}.tfrecord")


def write(path: str, features: Features) -> None:
    starts = range(0, len(features.rows), ROWS_A_TABLE)
    header = {"format_version": FEATURES_FORMAT, "tables": len(starts)}
    with files.staged(path) as temporary, tf.io.TFRecordWriter(temporary) as writer:
        writer.write(json.dumps(header | {"notes": features.notes}))
        for start in starts:
            writer.write(_serialize(features.rows.part(start, start + ROWS_A_TABLE)))


def read(path: str) -> Features | None:
    """Returns what `write` wrote; None if there is no such file, or if it is damaged."""
    if not files.exists(path):
        return None
    try:
        # Not tf.data, which on a TPU pod would look for the file on another machine.
        records = tf.compat.v1.io.tf_record_iterator(path)
        header = json.loads(next(records))
        counted = zip(range(header["tables"]), records, strict=True)
        return Features(MappedTable(_parse(record) for _, record in counted), header["notes"])
    except XLNetError:
        raise
    except (tf.errors.DataLossError, DecodeError, KeyError, StopIteration, TypeError, ValueError):
        pass
    _log.warning("%s is damaged, so the features are made again.", path)
    return None


def _serialize(table: RowTable) -> bytes:
    example = tf.train.Example()
    for name, column in table.columns.items():
        for array in (column.values, column.shapes):
            npy = io.BytesIO()
            np.save(npy, array, allow_pickle=False)
            example.features.feature[name].bytes_list.value.append(npy.getvalue())
    return example.SerializeToString()


def _parse(record: bytes) -> RowTable:
    features = tf.train.Example.FromString(record).features.feature
    return RowTable(
        {name: Column(*map(_array, features[name].bytes_list.value)) for name in sorted(features)}
    )


def _array(npy: bytes) -> np.ndarray:
    return np.lib.format.read_array(io.BytesIO(npy), allow_pickle=False)
