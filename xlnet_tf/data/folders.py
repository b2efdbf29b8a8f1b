"""Folders of data: one for each class with a text a file, or the shards of one table."""

import itertools
import logging
import re
from collections.abc import Iterator

from xlnet_tf import files
from xlnet_tf.data.json_fields import field
from xlnet_tf.data.lines import read_lines
from xlnet_tf.errors import XLNetError

_log = logging.getLogger(__name__)

_SHARD = re.compile(r"(.+)-(\d+)-of-(\d+).*\.(?:parquet|arrow)")


def shards_in(folder: files.Path) -> list[str]:
    """Returns the files of a table that Hugging Face's datasets saved, if the folder has one."""
    if files.exists(state := files.join(folder, "state.json")):  # An earlier save's may lie there.
        listed = field(files.read_json(state), "_data_files", list, state)
        paths = [files.join(folder, field(entry, "filename", str, state)) for entry in listed]
        for path in itertools.filterfalse(files.exists, paths):
            raise XLNetError(f"{path} is missing, though {state} lists it. Copy the folder again.")
        return paths
    found = list(filter(None, map(_SHARD.fullmatch, _visible(folder))))
    if len(splits := sorted({match[1] for match in found})) > 1:
        raise XLNetError(
            f"{folder} holds the splits {', '.join(splits)}. Give a file, or a folder of one split."
        )
    numbers = [(int(match[2]), int(match[3])) for match in found]
    if numbers and numbers != [(numbers[0][0] + n, len(found)) for n in range(len(found))]:
        raise XLNetError(
            f"{folder} has {len(found)} shards, from {found[0][0]} to {found[-1][0]}, so some are "
            "missing, or are left from an earlier save. Save the table into an empty folder."
        )
    return [files.join(folder, match[0]) for match in found]


def class_folders(folder: files.Path) -> list[str]:
    return [name for name in _visible(folder) if files.is_folder(files.join(folder, name))]


def class_rows(folder: files.Path, encoding: str) -> Iterator[dict[str, str]]:
    """Yields the `text`, the `label` and the path, as `file`, of each `<label>/*.txt`."""
    if not (labels := class_folders(folder)):
        raise XLNetError(f"{folder} is a folder, and has no folder for each class. Give a file.")
    for label in labels:
        own = files.join(folder, label)
        if class_folders(own) or shards_in(own):  # As in a data set's top folder.
            raise XLNetError(f"{own} holds more than the texts of a class. Give it, not {folder}.")
        for name, text in texts_in(own, encoding):
            yield {"text": text.strip(), "label": label, "file": f"{label}/{name}"}


def texts_in(folder: str, encoding: str) -> Iterator[tuple[str, str]]:
    """Yields the name and the content of each .txt file."""
    for name in only(folder, (".txt",)):
        yield name, "".join(read_lines(files.join(folder, name), encoding))


def only(folder: str, kinds: tuple[str, ...], whole: bool = False) -> list[str]:
    """Returns the names that end so, or that are so as a `whole`, and reports any others."""
    is_wanted = {
        n: n.lower() in kinds if whole else n.lower().endswith(kinds) for n in _visible(folder)
    }
    if others := [name for name, wanted in is_wanted.items() if not wanted]:
        what = " or ".join(kinds)
        _log.warning(
            "Left out of %s, not being %s: %d, first %s.", folder, what, len(others), others[0]
        )
    return [name for name, wanted in is_wanted.items() if wanted]


def _visible(folder: files.Path) -> list[str]:
    return [name for name in files.list_folder(folder) if not name.startswith(".")]
