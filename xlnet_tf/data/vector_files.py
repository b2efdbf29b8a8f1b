"""Writing vectors as they come, each with a record that says what it stands for."""

import contextlib
import functools
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from xlnet_tf import files
from xlnet_tf.data.lines import read_lines
from xlnet_tf.data.replacing import check_replaceable, has_only_columns
from xlnet_tf.data.writing import write_records
from xlnet_tf.errors import XLNetError

Described = tuple[Mapping[str, object], np.ndarray]
"""A record, and its vector [width]."""

_DTYPE = "<f4"
_DECIMALS = 6
_COLUMNS = ("index", "line", "truncated", "text", "word", "token", "start", "end", "vector")


def check_replaceable_vectors(path: str, index_path: str, overwrite: bool) -> None:
    """An array is known as ours by the index beside it, which has a line for each of its rows."""

    def is_our_array() -> bool:
        with files.reading(path) as array, contextlib.suppress(ValueError):
            np.lib.format.read_magic(array)
            shape, _, _ = np.lib.format.read_array_header_1_0(array)
            return shape[:1] == (sum(1 for _ in read_lines(index_path)),)
        return False

    records = index_path or path
    is_ours = functools.partial(has_only_columns, records, "truncated", _COLUMNS)
    check_replaceable(records, overwrite, is_ours)
    if index_path:
        check_replaceable(path, overwrite, is_our_array)


def write_as_text(path: files.Path, vectors: Iterable[Described]) -> None:
    """Writes the records, each with its `vector`."""
    write_records(
        path, ({**r, "vector": v.astype(float).round(_DECIMALS).tolist()} for r, v in vectors)
    )


def write_as_array(
    path: files.Path, index_path: files.Path, vectors: Iterable[Described], shape: tuple[int, int]
) -> None:
    """Writes a `.npy` file, and the records to `index_path`. A bucket's file cannot be rewound,
    so the array's `shape` must be known first."""

    def records() -> Iterator[Mapping[str, object]]:
        count = 0
        for record, vector in vectors:
            array.write(vector.astype(_DTYPE).tobytes())
            count += 1
            yield record
        if count != shape[0]:
            raise XLNetError(f"The input changed while it was read, so {path} is not written.")
        array.flush()  # So that a full disk shows before either file takes its name.

    files.remove_drafts(path)
    with files.writing(path) as array:
        header = {"descr": _DTYPE, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(array, header)
        write_records(index_path, records())
