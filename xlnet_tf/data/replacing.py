"""Which files a command may replace: its own earlier output, and never a part of a model.

A file is judged by its content, so it makes no difference where or when it was written.
"""

import contextlib
import csv
import os
import re
from collections.abc import Callable, Collection, Iterator

from xlnet_tf import files
from xlnet_tf.data import json_lines
from xlnet_tf.data.lines import (
    DELIMITER_OF_SUFFIX,
    MAX_LINE_LENGTH,
    ReadWarnings,
    read_lines,
    suffix_of,
)
from xlnet_tf.errors import XLNetError, flag

_WEIGHTS = re.compile(r".*\.(index|safetensors|onnx|tflite|h5)|.*_model\.(bin|pb)")
_PART_OF_A_MODEL = re.compile(
    r"(.*config|task|run|about|base|export|metadata|preprocessor|.*\.tuned|.*\.index)\.json"
    r"|(tokenizer|special_tokens_map|added_tokens)\.json|spiece\.model|checkpoint|latest"
    rf"|.*\.(data-\d+-of-\d+|bin|pb|pbtxt)|{_WEIGHTS.pattern}"
)
_INNER_FOLDERS = ("assets", "assets.extra", "variables")


def check_replaceable(
    path: str, overwrite: bool, is_ours: Callable[[], bool] | None = None
) -> None:
    """Refuses a file that is there, unless it `is_ours`: this command's output, as it wrote it."""
    refuse_a_part_of_a_model(path)
    is_file = files.exists(path) if files.is_remote(path) else os.path.isfile(path)
    if (
        overwrite
        or not is_file
        or path.startswith(("/dev/fd/", "/dev/std"))
        or not files.size(path)
    ):
        return
    with contextlib.suppress(XLNetError, csv.Error):  # What we cannot read, we did not write.
        if is_ours and is_ours():
            return
    why = ", and is not this command's output, or has columns that it would not write"
    raise XLNetError(
        f"{path} exists{why if is_ours else ''}. Give another name, or pass "
        f"{flag('overwrite', True)} to replace it."
    )


def refuse_a_part_of_a_model(path: str) -> None:
    """Refuses a file that the model, or the export, in its folder would read."""
    folder, name = os.path.split(path if files.is_remote(path) else os.path.realpath(path))
    if is_inner := os.path.basename(folder) in _INNER_FOLDERS:
        folder = os.path.dirname(folder)
    if (is_inner or _PART_OF_A_MODEL.fullmatch(name)) and _holds_a_model(folder):
        raise XLNetError(f"Writing {path} would damage the model in that folder.")


def has_only_columns(path: str, mark: str, known: Collection[str], others: str = "") -> bool:
    """Whether each record has a column that matches `mark`, and none that a user may have added.

    Ours are the `known` ones, and those that match `others`.
    """
    for names in _column_names(path):
        added = (name for name in names if name not in known)
        if not any(re.fullmatch(mark, name) for name in names):
            return False
        if not all(others and re.fullmatch(others, name) for name in added):
            return False
    return True


def _holds_a_model(folder: str) -> bool:
    return any(map(_WEIGHTS.fullmatch, files.list_folder(folder)))


def _column_names(path: str) -> Iterator[tuple[str, ...]]:
    """Yields each different set of columns of a file as `write_records` writes it."""
    if (suffix := suffix_of(path)) in DELIMITER_OF_SUFFIX:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
        rows = csv.reader(read_lines(path), delimiter=DELIMITER_OF_SUFFIX[suffix])
        yield (header := tuple(next(rows, ())))
        yield from (tuple(cells) for cells in rows if len(cells) != len(header))
        return
    values = json_lines.line_values(path, "utf-8", ReadWarnings(path))
    values = json_lines.list_items(path, "utf-8") if suffix == ".json" else values
    last = None
    for _, value in values:
        if (names := tuple(value) if isinstance(value, dict) else ()) != last:
            yield (last := names)
