"""What a fine-tuning job is asked for: its options and its list of tasks, checked at once.

Nothing here opens a model or loads TensorFlow. A job with a single task has a list of one.
"""

import dataclasses
import functools
import re
from collections.abc import Mapping
from pathlib import Path

from xlnet_tf import files
from xlnet_tf.data.json_fields import checked, field
from xlnet_tf.errors import XLNetError, flag, unknown
from xlnet_tf.jobs import outputs
from xlnet_tf.jobs.options import FineTuningOptions
from xlnet_tf.jobs.recipes import with_recipe
from xlnet_tf.model.options import SummaryOptions
from xlnet_tf.options import (
    NOTHING,
    InMemory,
    Rule,
    Values,
    checked_given,
    flags_of,
    option,
    resolve,
    setting,
)
from xlnet_tf.task import Task
from xlnet_tf.task_options import UNLABELLED, ConfidenceOptions, TaskOptions
from xlnet_tf.tasks import DEFAULT_TASK, task_named
from xlnet_tf.text.options import RowOptions
from xlnet_tf.training.options import LossOptions

_NAME = re.compile(r"[\w-]+", re.ASCII)
_HOLDING_OUT = ("dev_fraction", "dev_seed")
NOT_FOR_MEMBERS = ("cls_scope", "mem_len", "max_segments")
"""The tasks of one model are told apart by their names, and their backbone has no memory."""


@dataclasses.dataclass(frozen=True)
class MultiTaskOptions(SummaryOptions, RowOptions):
    """Which tasks a model has, and what they share. Each may have its own `max_seq_length`."""

    section = "The task"

    tasks: tuple[str, ...] = option((), "Benchmarks, such as mnli_matched,sst-2,qnli,qqp.")
    data_dir: str = option("", "The folder that has a folder for each of --tasks, such as SST-2.")
    tasks_file: str | InMemory = option(
        "", "A JSON list of tasks of any kind, each with its own flags."
    )
    mixing_temperature: float = setting(
        1.0,
        "A task's share of the steps goes with its size to the power of 1 / this. "
        "1 is in proportion to size, and more evens the shares out.",
        minimum=0.01,
    )


def flags_for(task_type: type[Task] | None) -> dict[str, Rule]:
    """Returns the options that a job takes: for one task, or with None for a list of them."""
    if task_type:
        return flags_of(task_type.options_type, FineTuningOptions)
    for_each = flags_of(TaskOptions, ConfidenceOptions)
    shared = {name: for_each[name] for name in (*_HOLDING_OUT, "calibrate")}
    rules = flags_of(MultiTaskOptions, LossOptions, FineTuningOptions) | shared
    return {
        name: rule for name, rule in rules.items() if "predict" not in name and name != "recipe"
    }


@dataclasses.dataclass(frozen=True)
class Member:
    """One task of a job."""

    name: str
    """Empty for a job's only task."""
    task_type: type[Task]
    given: Values

    @functools.cached_property
    def asked(self) -> TaskOptions:
        """Its options as far as the caller has given them."""
        return resolve(self.task_type.options_type, self.given)


@dataclasses.dataclass(frozen=True)
class Request:
    given: Values
    members: list[Member]

    @classmethod
    def of(cls, task_type: type[Task] | None, given: Values) -> "Request":
        given = with_recipe(given, flags_for(task_type))
        return cls(given, [Member("", task_type, given)] if task_type else _members(given))

    @property
    def is_multitask(self) -> bool:
        return bool(self.members[0].name)

    @property
    def defaults(self) -> Values:
        return NOTHING if self.is_multitask else self.members[0].asked.job_defaults(self.given)

    @property
    def script_of_2019(self) -> str:
        return "" if self.is_multitask else self.members[0].asked.script_of_2019

    @functools.cached_property
    def asked(self) -> FineTuningOptions:
        """The job's options, before any that a stored run or the data decides."""
        return resolve(FineTuningOptions, self.given, derived=self.defaults)

    @property
    def tunes(self) -> bool:
        return any(member.asked.tunes for member in self.members)

    def has(self, split: str) -> bool:
        return any(member.asked.has(split) for member in self.members)

    @property
    def split_to_predict(self) -> str:
        """`eval_split`; by default, test if it has a source of its own, and else any dev split."""
        options, task = self.asked, self.members[0].asked
        if "eval_split" in options.given or options.eval_split == "test":
            return options.eval_split
        is_apart = task.holds_out and task.source("test") not in ("", task.source("train"))
        return "dev" if task.has("dev") and not (task.test_file or is_apart) else "test"

    def check(self) -> None:
        """Refuses options that are missing or contradict each other, and inputs that are absent."""
        options = self.asked
        if options.do_prepro and not options.init_checkpoint:
            options.require("spiece_model_file", reason=f"for {flag('do_prepro')}")
        if not options.do_prepro:
            self._check_steps()
        if options.output_dir and not Path(options.output_dir).is_dir():
            outputs.check_folder(options.output_dir)  # One that is there may be read-only.
        for member in self.members:
            self._check_data(member)

    def _check_steps(self) -> None:
        options = self.asked
        if not (options.do_train or options.do_eval or options.do_predict or self.tunes):
            steps = ["do_train", "do_eval", *([] if self.is_multitask else ["do_predict"])]
            *others, last = (flag(step, True) for step in steps)
            raise XLNetError(f"There is nothing to do. Give {', '.join(others)} or {last}.")
        if options.do_train:
            options.require("model_dir", reason="to train")
            outputs.check_model_folder(options.model_dir)
        elif not (options.init_checkpoint or options.predict_ckpt):
            options.require("model_dir")
        if options.do_predict and not options.model_dir:
            options.require("predict_dir", reason="to predict")
        if options.do_predict and (options.do_train or options.do_eval) and options.model_dir:
            checkpoint = Path(options.predict_ckpt or options.model_dir).resolve()
            if not checkpoint.is_relative_to(Path(options.model_dir).resolve()):
                raise XLNetError(
                    f"{flag('predict_ckpt')} is not in {flag('model_dir')}, and a job runs one "
                    "model. Predict with it in a job of its own."
                )

    def _check_data(self, member: Member) -> None:
        options, task = self.asked, member.asked
        trains = options.do_train or options.do_prepro
        if trains and not member.name and task.rules()["task_name"].stored == "never":
            task.refuse(["task_name"], "chooses among a trained model's tasks. To train, drop it")
        needs = [
            ("train", "to train", trains and not task.has(UNLABELLED)),
            ("train", f"for {flag('dev_fraction')}", task.holds_out),
            ("dev", f"for {flag('eval_steps')}", trains and options.eval_steps),
            ("dev", f"for {flag('eval_each_epoch')}", trains and options.eval_each_epoch),
            ("dev", "to tune the model on", self.tunes),
            (options.eval_split, f"for {flag('do_eval')}", options.do_eval),
            (self.split_to_predict, "to predict", options.do_predict),
        ]
        for split, reason, is_needed in needs:
            if is_needed and not (task.has(split) if split == "train" else self.has(split)):
                message = f"Missing {flag(task.source_option(split))}, needed {reason}."
                if split == "dev" and trains:
                    message += f" Or hold out some training data with {flag('dev_fraction')}."
                raise XLNetError(f"{member.name}: {message}" if member.name else message)
            path = task.source(split)
            is_local = isinstance(path, str) and not files.is_remote(path)
            if is_needed and is_local and path not in ("", files.STANDARD_STREAM):
                files.require(str(path))


def _members(given: Values) -> list[Member]:
    """Returns the tasks of `tasks`, and then those of `tasks_file`."""
    options = resolve(MultiTaskOptions, given)
    if options.tasks:
        options.require("data_dir", reason=f"for {flag('tasks')}")
    elif not options.tasks_file:
        raise XLNetError(f"There are no tasks. Give {flag('tasks')} or {flag('tasks_file')}.")
    names = (name.strip().lower() for name in options.tasks)
    members = [
        _member({"task_name": n, "data_dir": DEFAULT_TASK.folder_of(n, options.data_dir)}, given)
        for n in names
    ]
    if path := options.tasks_file:
        entries = list(path.rows) if isinstance(path, InMemory) else files.read_json(path)
        for number, entry in enumerate(checked(entries, list, str(path)), 1):
            field(entry, "task_name", str, f"{path}, task {number}")
            try:
                members.append(_member(entry, given))
            except XLNetError as error:
                raise XLNetError(f"{path}, task {number}: {error}") from None
    if not members:
        raise XLNetError(f"{path} lists no task.")
    for member in members:
        if sum(other.name == member.name for other in members) > 1:
            raise XLNetError(f"Two tasks are named {member.name}. Each needs a name of its own.")
    return members


def _member(entry: Mapping[str, object], for_all: Values) -> Member:
    own = dict(entry)
    name, kind = str(own.pop("task_name")).strip().lower(), own.pop("kind", "")
    if not _NAME.fullmatch(name):
        raise XLNetError(f"A task_name may hold only letters, digits, _ and -, not {name!r}.")
    task_type = task_named(kind) if kind else DEFAULT_TASK
    rules = flags_of(task_type.options_type)
    common = MultiTaskOptions().stored().keys() - {"max_seq_length"}
    offered = sorted(rules.keys() - common - {*NOT_FOR_MEMBERS})
    for key in own:
        if key in common:
            raise XLNetError(f"All tasks share {key}, so give it to the job, as {flag(key)}.")
        if key not in offered:
            raise unknown(f"key for a {task_type.kind} task", key, offered)
    left_out = {"data_dir", *(_HOLDING_OUT if own.get("dev_file") else ())}
    shared = {key: value for key, value in for_all.items() if key in rules.keys() - left_out}
    member = Member(name, task_type, {**shared, **checked_given(own, rules), "task_name": name})
    member.asked  # noqa: B018  # Refuses values that contradict each other.
    return member
