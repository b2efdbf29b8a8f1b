"""Folders of data: the parts of one table, several splits, or a folder for each class."""

import collections
import itertools
import logging
import os
import re
import urllib.parse
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from xlnet_tf import files
from xlnet_tf.data.cells import Unquoted
from xlnet_tf.data.json_fields import field
from xlnet_tf.data.lines import ARROW, PARQUET, read_lines, suffix_of
from xlnet_tf.errors import XLNetError

_log = logging.getLogger(__name__)

_HIDDEN = re.compile(
    r"\..*|__MACOSX|_SUCCESS|_temporary|_(common_)?metadata|_(started|committed)_.*"
)
_SHARD = re.compile(r"(?P<split>.+)-(?P<number>\d+)-of-(?P<count>\d+).*\.(parquet|arrow)")
_HUB_PART = re.compile(r"(?P<number>0\d{3})\.parquet")
_TEXT_PART = re.compile(r"(part-\d+.*|.*\d{12}|data(_\d+){3})\.(csv|tsv|json|jsonl)(\.gz)?")
"""As Spark, BigQuery and Snowflake name them."""
_HIVE_PART = re.compile(r"\d{6,}_\d+[\w-]*")  # Parquet, with no ending to its name.
_SPLIT = re.compile(
    r"(?<![a-z])(?P<split>(train|test|validation|valid|val|dev)(_(mis)?matched)?)(?![a-z])"
)
_TABLES_WITH_A_LOG = {"_delta_log": "Delta", ".hoodie": "Hudi"}
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class Part(NamedTuple):
    path: str
    cells: Mapping[str, str | None]
    """What folders such as `label=spam` say of all its rows."""

    @property
    def is_text(self) -> bool:
        return bool(_TEXT_PART.fullmatch(os.path.basename(self.path)))


@dataclass(frozen=True)
class SplitIn(os.PathLike[str]):
    """The files of one split, in a folder that also holds those of others."""

    folder: str
    split: str

    def __fspath__(self) -> str:
        return self.folder

    def __str__(self) -> str:
        return f"{self.folder} ({self.split})"


def parts_of(path: files.Path) -> list[Part]:
    """Like `parts_in`, where a file is its table's only part."""
    return parts_in(path) if files.is_folder(path) else [Part(os.fspath(path), {})]


def parts_in(folder: files.Path) -> list[Part]:
    """Returns the files of a table that datasets, Spark or Hive saved, if the folder has one."""
    if saved := saved_shards(folder):
        return [Part(path, {}) for path in saved]
    for log, kind in _TABLES_WITH_A_LOG.items():
        if files.is_folder(files.join(folder, log)):
            raise XLNetError(
                f"{folder} is a {kind} table, whose files keep deleted rows. Write it as Parquet."
            )
    if isinstance(folder, SplitIn):
        names = _files_by_split(folder)[folder.split]
    elif splits := splits_in(folder):
        raise XLNetError(f"{folder} holds the splits {', '.join(splits)}. Give one of them.")
    else:
        names = [name for own in _files_by_split(folder).values() for name in own]
    check_shards(folder, names)
    parts = [Part(files.join(folder, name), {}) for name in names]
    for name in class_folders(folder):
        inner = files.join(folder, name)
        if "=" in name:
            key, value = map(urllib.parse.unquote, name.split("=", 1))
            own = {key: None if value == _HIVE_NULL else Unquoted(value)}
            parts += [Part(path, own | {**cells}) for path, cells in parts_in(inner)]
        elif _holds_parts(inner) and (name.startswith("HIVE_UNION") or name.endswith(PARQUET)):
            parts += parts_in(inner)
        elif names and not isinstance(folder, SplitIn) and _holds_parts(inner):
            raise XLNetError(
                f"{folder} holds parts of a table, and so does {name} in it. Move them into one "
                "folder, or move that one out."
            )
    return parts


def splits_in(folder: files.Path) -> dict[str, files.Path]:
    """Returns each split by its name, if a folder holds a whole data set."""
    if files.exists(index := files.join(folder, "dataset_dict.json")):
        names = field(files.read_json(index), "splits", list, index)
        return {name: files.join(folder, name) for name in names}
    if files.is_folder(qrels := files.join(folder, "qrels")):  # BEIR's.
        return {name.partition(".")[0]: files.join(qrels, name) for name in visible(qrels)}
    if len(by_split := _files_by_split(folder)) > 1:
        return {name: SplitIn(os.fspath(folder), name) for name in by_split}
    if (names := class_folders(folder)) in (["data"], ["default"]):  # As on the hub.
        return splits_in(files.join(folder, names[0]))
    inside = {re.sub("^partial-|^.*=", "", name): files.join(folder, name) for name in names}
    is_a_column = any("=" in name and not name.startswith("split=") for name in names)
    if is_a_column and not (len(inside) > 1 and all(map(_SPLIT.fullmatch, inside))):
        return {}
    return {n: path for n, path in inside.items() if _SPLIT.match(n) and _holds_parts(path)}


def saved_shards(folder: files.Path) -> list[str]:
    """Returns the shards that `save_to_disk` wrote last. An earlier save's may lie beside them."""
    if not files.exists(state := files.join(folder, "state.json")):
        return []
    listed = field(files.read_json(state), "_data_files", list, state)
    paths = [files.join(folder, field(entry, "filename", str, state)) for entry in listed]
    for path in itertools.filterfalse(files.exists, paths):
        raise XLNetError(f"{path} is missing, though {state} lists it. Copy the folder again.")
    return paths


def check_shards(folder: files.Path, names: list[str]) -> None:
    """Refuses numbered shards of which one is missing, or is there twice."""
    series = collections.defaultdict(list)
    for match in filter(None, (_SHARD.fullmatch(n) or _HUB_PART.fullmatch(n) for n in names)):
        series[match.groupdict().get("split")].append(match)
    for split, shards in series.items():
        numbers = [int(shard["number"]) for shard in shards]
        is_counted = split is None or all(int(shard["count"]) == len(shards) for shard in shards)
        if not is_counted or numbers != list(range(min(numbers[0], 1), numbers[-1] + 1)):
            raise XLNetError(
                f"{folder} has {len(shards)} shards, from {shards[0][0]} to {shards[-1][0]}, so "
                "some are missing, or are left from an earlier save. Save it into an empty folder."
            )


def class_folders(folder: files.Path) -> list[str]:
    return [name for name in visible(folder) if files.is_folder(files.join(folder, name))]


def class_rows(folder: files.Path, encoding: str) -> Iterator[dict[str, str]]:
    """Yields the `text`, the `label` and the path, as `file`, of each `<label>/*.txt`."""
    if not (labels := class_folders(folder)):
        raise XLNetError(f"{folder} is a folder, and has no folder for each class. Give a file.")
    for label in labels:
        own = files.join(folder, label)
        if class_folders(own) or _files_by_split(own):  # As in a data set's top folder.
            raise XLNetError(f"{own} holds more than the texts of a class. Give it, not {folder}.")
        for name, text in texts_in(own, encoding):
            yield {"text": text.strip(), "label": Unquoted(label), "file": f"{label}/{name}"}


def texts_in(folder: str, encoding: str) -> Iterator[tuple[str, str]]:
    """Yields the name and the content of each .txt file."""
    for name in only(folder, (".txt",)):
        yield name, "".join(read_lines(files.join(folder, name), encoding))


def only(folder: str, kinds: tuple[str, ...], whole: bool = False) -> list[str]:
    """Returns the names that end so, or that are so as a `whole`, and reports any others."""
    is_wanted = {
        n: n.lower() in kinds if whole else n.lower().endswith(kinds) for n in visible(folder)
    }
    if others := [name for name, wanted in is_wanted.items() if not wanted]:
        what = " or ".join(kinds)
        _log.warning(
            "Left out of %s, not being %s: %d, first %s.", folder, what, len(others), others[0]
        )
    return [name for name, wanted in is_wanted.items() if wanted]


def visible(folder: files.Path) -> list[str]:
    """Lists a folder without what systems and Spark keep in it for themselves."""
    return [name for name in files.list_folder(folder) if not _HIDDEN.fullmatch(name)]


def _holds_parts(folder: files.Path) -> bool:
    partitions = (files.join(folder, name) for name in visible(folder) if "=" in name)
    return bool(_files_by_split(folder)) or any(
        files.is_folder(inner) and _holds_parts(inner) for inner in partitions
    )


def _files_by_split(folder: files.Path) -> dict[str, list[str]]:
    """Returns the names of a table's parts in their numbers' order, under any split they name."""
    found = collections.defaultdict(list)
    for name in sorted(visible(folder), key=lambda n: re.sub(r"\d+", lambda d: d[0].zfill(12), n)):
        is_binary = suffix_of(name) in (*PARQUET, *ARROW) or _HIVE_PART.fullmatch(name)
        is_part = is_binary or _TEXT_PART.fullmatch(name)
        if is_part and not files.is_folder(files.join(folder, name)):
            named = _SHARD.fullmatch(name) or _SPLIT.search(name)
            found[named["split"] if named else "other"].append(name)
    return found
