"""The tasks that `run_multitask` is given, each with flags of its own."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from run_scripts.classify_benchmark import DataFolder
from xlnet_tf import files
from xlnet_tf.cli.flags import Flags
from xlnet_tf.config.benchmarks import BENCHMARKS
from xlnet_tf.config.classification import ClassificationSettings, HeadOptions, check_head_name
from xlnet_tf.config.long_text import LongTextSettings
from xlnet_tf.config.multitask import MultiTaskSettings, TaskListOptions
from xlnet_tf.config.options import Options
from xlnet_tf.config.race import RaceSettings
from xlnet_tf.config.ranking import RankingSettings
from xlnet_tf.config.squad import SquadSettings
from xlnet_tf.config.tables import (
    ConllOptions,
    DataFiles,
    EncodingOptions,
    LabelledTableOptions,
    RankingTableOptions,
)
from xlnet_tf.config.tagging import TaggingSettings
from xlnet_tf.config.task import TaskSettings
from xlnet_tf.data.json_fields import checked, field
from xlnet_tf.errors import XLNetError, unknown

_GROUPS: Mapping[str, tuple[type[Options], ...]] = {
    "benchmark": (DataFolder, EncodingOptions, TaskSettings),
    "classification": (DataFiles, LabelledTableOptions, ClassificationSettings, HeadOptions),
    "tagging": (DataFiles, ConllOptions, TaggingSettings),
    "ranking": (DataFiles, RankingTableOptions, RankingSettings),
    "squad": (DataFiles, SquadSettings),
    "race": (DataFolder, RaceSettings),
}
_DEFAULTS = {"squad": {"max_seq_length": 512}, "race": {"max_seq_length": 512}}
_COMMON = MultiTaskSettings.rules().keys() - {"max_seq_length"}
_NOT_OFFERED = {"cls_scope", *LongTextSettings.rules()}


@dataclasses.dataclass(frozen=True)
class Entry:
    name: str
    kind: str
    flags: Flags

    def has(self, split: str) -> bool:
        """Whether it says where this split is."""
        return bool(self.flags.typed.get("data_dir") or self.flags.typed.get(f"{split}_file"))


def read_entries(flags: Flags) -> list[Entry]:
    """Returns the tasks of `--tasks`, and then those of `--tasks_file`."""
    options = flags.get(TaskListOptions)
    entries = [
        _entry({"task_name": name, "data_dir": _folder_of(name, options.data_dir)}, flags)
        for name in options.tasks
    ]
    if path := options.tasks_file:
        for number, given in enumerate(checked(files.read_json(path), list, path), 1):
            field(given, "task_name", str, f"{path}, task {number}")
            try:
                entries.append(_entry(given, flags))
            except XLNetError as error:
                raise XLNetError(f"{path}, task {number}: {error}") from None
    names = [entry.name for entry in entries]
    if not names:
        raise XLNetError(f"{path} lists no task.")
    if repeated := [name for name in names if names.count(name) > 1]:
        raise XLNetError(f"Two tasks are named {repeated[0]}. Each needs a name of its own.")
    return entries


def _folder_of(name: str, data_dir: str) -> str:
    """Both of MNLI's tasks are in the folder MNLI."""
    wanted = name.partition("_")[0]
    for entry in files.list_folder(data_dir):
        if entry.lower() == wanted:
            return files.join(data_dir, entry)
    raise XLNetError(f"There is no folder named {wanted}, in any letter case, in {data_dir}.")


def _entry(given: Mapping[str, Any], common: Flags) -> Entry:
    own = dict(given)
    name = own.pop("task_name").strip().lower()
    check_head_name("task_name", name or " ")
    usual = "benchmark" if name in BENCHMARKS else "classification"
    kind = checked(own.pop("kind", usual), str, "kind").strip().lower()
    if kind not in _GROUPS:
        raise unknown("kind", kind, _GROUPS)
    if (kind == "benchmark") != (name in BENCHMARKS):
        raise XLNetError(f"Benchmarks, and only they, have these names: {', '.join(BENCHMARKS)}.")
    offered = {flag for group in _GROUPS[kind] for flag in group.rules()} - _NOT_OFFERED
    for key in own:
        if key in _COMMON:
            raise XLNetError(f"All tasks share {key}, so give it as --{key}.")
        if key not in offered:
            raise unknown(f"key for a {kind} task", key, sorted(offered - _COMMON))
    if "data_dir" in offered and not own.get("data_dir"):
        raise XLNetError(f'{name} needs a "data_dir".')
    shared = common.given(MultiTaskSettings)
    flags = Flags(shared | own | {"task_name": name}, _DEFAULTS.get(kind, {}))
    for group in _GROUPS[kind]:
        flags.get(group)
    if own.get("is_regression") and own.get("multi_label"):
        raise XLNetError("Give is_regression or multi_label, not both.")
    return Entry(name, kind, flags)
