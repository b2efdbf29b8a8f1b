"""Several tasks at once, each with options of its own."""

import functools
from collections.abc import Mapping
from typing import Any

from xlnet_tf import files
from xlnet_tf.config.catalog import Kind, task_kind
from xlnet_tf.config.classification import check_head_name
from xlnet_tf.config.given import Given
from xlnet_tf.config.learning import HoldOutOptions
from xlnet_tf.config.multitask import MultiTaskSettings, TaskListOptions
from xlnet_tf.config.options import InMemory
from xlnet_tf.config.task import LongTextSettings
from xlnet_tf.data.json_fields import checked, field
from xlnet_tf.errors import XLNetError, unknown
from xlnet_tf.jobs.specs.spec import FineTuningSpec, TaskSpec
from xlnet_tf.tasks.classification.benchmarks import BENCHMARKS, RESERVED_NAMES

_COMMON = MultiTaskSettings.rules().keys() - {"max_seq_length"}
NOT_OFFERED = {"cls_scope", *LongTextSettings.rules()}


class MultiTaskSpec(FineTuningSpec):
    def __init__(self, kind: Kind, given: Given) -> None:
        super().__init__(kind, given)
        self._list = given.get(TaskListOptions)

    def check(self) -> None:
        if not (self.trains or self.scores or self.calibrates):
            raise XLNetError("There is nothing to do. Give --do_train or --do_eval.")
        super().check()
        if self._list.tasks:
            self.given.require("data_dir", reason="for --tasks")
        elif not self._list.tasks_file:
            raise XLNetError("There are no tasks. Give --tasks or --tasks_file.")
        if not files.is_remote(self._list.data_dir) and not files.is_remote(
            str(self._list.tasks_file)
        ):
            for member in self.members.values():
                splits = [(split, True) for split, _ in self.splits_to_read() if member.has(split)]
                member.check_data(splits, self.is_new_run)

    def has(self, split: str) -> bool:
        """A file of tasks is not read yet, so it is taken to have every split."""
        listed = self._list.tasks_file
        holds_out = split == "dev" and self.holds_out
        if holds_out or self._list.tasks or not isinstance(listed, InMemory):
            return True
        keys = {f"{split}_file", "data_dir", f"{split}_fraction"}
        return any(keys & entry.keys() for entry in listed.rows)

    @functools.cached_property
    def members(self) -> dict[str, TaskSpec]:
        """The tasks of `tasks`, and then those of `tasks_file`, by name."""
        specs = [
            self._member({"task_name": name, "data_dir": _folder_of(name, self._list.data_dir)})
            for name in self._list.tasks
        ]
        if path := self._list.tasks_file:
            entries = list(path.rows) if isinstance(path, InMemory) else files.read_json(path)
            for number, entry in enumerate(checked(entries, list, str(path)), 1):
                field(entry, "task_name", str, f"{path}, task {number}")
                try:
                    specs.append(self._member(entry))
                except XLNetError as error:
                    raise XLNetError(f"{path}, task {number}: {error}") from None
        names = [spec.task_name for spec in specs]
        if not names:
            raise XLNetError(f"{path} lists no task.")
        if repeated := [name for name in names if names.count(name) > 1]:
            raise XLNetError(f"Two tasks are named {repeated[0]}. Each needs a name of its own.")
        if self.trains and (lacking := [spec.task_name for spec in specs if not spec.has("train")]):
            raise XLNetError(f'The task {lacking[0]} needs a "train_file".')
        return dict(zip(names, specs, strict=True))

    def _member(self, entry: Mapping[str, Any]) -> TaskSpec:
        own = dict(entry)
        name = own.pop("task_name").strip().lower()
        check_head_name("task_name", name or " ")
        is_benchmark = name in (BENCHMARKS if own.get("data_dir") else RESERVED_NAMES)
        kind = _kind_of(checked(own.pop("kind", ""), str, "kind").strip().lower(), is_benchmark)
        groups = (*kind.task_options, *kind.learning_options)
        offered = {flag for group in groups for flag in group.rules()} - NOT_OFFERED
        for key in own:
            if key in _COMMON:
                raise XLNetError(f"All tasks share {key}, so give it as --{key}.")
            if key not in offered:
                raise unknown(f"key for a {kind.name} task", key, sorted(offered - _COMMON))
        if is_benchmark and not own.get("data_dir"):
            raise XLNetError(f'{name} needs a "data_dir".')
        shared = self.given.among(MultiTaskSettings, *kind.learning_options)
        if own.get("dev_file"):
            shared = {k: v for k, v in shared.items() if k not in HoldOutOptions.rules()}
        values = {**shared, **Given.from_keywords(own, groups).values}
        given = Given({**values, "task_name": name}, kind.defaults)
        for group in groups:
            given.get(group)  # Refuses values that contradict each other.
        spec = kind.imported("spec")(kind, given)
        spec.check_task()
        spec.check_learning(self.is_new_run)
        return spec


def _kind_of(written: str, is_benchmark: bool) -> Kind:
    if written and (written == "benchmark") != is_benchmark:
        raise XLNetError(f"Benchmarks, and only they, have these names: {', '.join(BENCHMARKS)}.")
    return task_kind("classification" if written in ("", "benchmark") else written)


def _folder_of(name: str, data_dir: str) -> str:
    """Both of MNLI's tasks are in the folder MNLI."""
    wanted = "mnli" if name.startswith("mnli_") else name
    for entry in files.list_folder(data_dir):
        if entry.lower() == wanted:
            return files.join(data_dir, entry)
    raise XLNetError(f"There is no folder named {wanted}, in any letter case, in {data_dir}.")
