"""From one member of a request to its task: its data is read, and its options are settled."""

import dataclasses
import functools
import hashlib
import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from xlnet_tf import files
from xlnet_tf.checkpoints.about import Fingerprint, last_name
from xlnet_tf.checkpoints.folder import MULTITASK, PRETRAINING
from xlnet_tf.data.holdout import hold_out
from xlnet_tf.data.weights import Weights
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.jobs.defaults import FOR_UNKNOWN_DATA, Defaults
from xlnet_tf.jobs.loading import member_named
from xlnet_tf.jobs.request import NOT_FOR_MEMBERS, Member, MultiTaskOptions, Request
from xlnet_tf.jobs.start import Start
from xlnet_tf.jobs.task_list import TaskList
from xlnet_tf.jobs.teacher import Teacher
from xlnet_tf.model.options import WeightOptions
from xlnet_tf.options import InMemory, Values, plain, resolve
from xlnet_tf.task import Split, Task
from xlnet_tf.task_options import UNLABELLED, TaskOptions
from xlnet_tf.training.options import TeacherOptions

_log = logging.getLogger(__name__)

Examples = Sequence[Any]


class Labelled(NamedTuple):
    """A split to score."""

    examples: Examples
    in_train: int = 0
    """How many of its records have the input of a training record."""


@dataclasses.dataclass
class TaskData:
    """All that a job has read for one of its tasks."""

    member: Member
    stored: Values
    """The task's settings in the model that the job goes on with; none for a new run."""
    implied: Values
    """Those that follow from the given options."""
    derived: Values
    """Those that follow from the training data, or from a teacher."""
    teacher: Teacher | None
    splits: dict[str, Examples] = dataclasses.field(default_factory=dict)
    """The labelled ones; and `UNLABELLED`, which a teacher labels."""
    weights: Weights = None
    """Those of the training examples."""
    to_predict: Split = Split(())  # noqa: RUF009
    fingerprints: dict[str, Fingerprint] = dataclasses.field(default_factory=dict)
    in_train: dict[str, int] = dataclasses.field(default_factory=dict)
    """By split, as in `Labelled`."""


def read_data(member: Member, request: Request, start: Start, validates: bool) -> TaskData:
    """Reads every split that the job needs of one task. If it `validates`, that includes dev."""
    job, stored = request.asked, _stored_settings(member, start)
    trains = job.do_train or job.do_prepro
    resolved = functools.partial(
        resolve, member.task_type.options_type, member.given, advice=start.advice
    )
    options = resolved(stored)
    teacher = _teacher(member, options, start) if trains else None
    derived = dict(teacher.outputs if teacher else {})
    if member.name:  # Heads of one name would be one layer.
        derived["head_scope"] = f"{member.task_type.kind}_{member.name}"
    if start.is_new_run and options.dev_fraction:
        derived["dev_seed"] = resolve(WeightOptions, request.given).seed
    elif start.is_new_run:
        options.refuse(["dev_seed"], f"is for {flag('dev_fraction')}")
    implied = resolved(stored, derived=derived).implied(stored, start.has_weight)
    _check_agrees(options, stored, implied, start)
    data = TaskData(member, stored, implied, derived, teacher)
    options = resolved({**stored, **implied}, derived=derived)
    rereadable = functools.cache(files.rereadable)

    def read(split: str, labelled: bool) -> Split:
        """What one split shows, such as its labels, holds for those after it."""
        nonlocal options
        given, reading = options.source(split), options.to_read(split)
        if split == "train" and not (teacher or "labels" in {*options.given, *implied}):
            reading = dataclasses.replace(options, labels=())  # A run may have had others.
        source = rereadable(given) if isinstance(given, str) else given
        own = member.task_type.read(options.split_in(source, split), reading, split, labelled)
        if split == "train":
            _check_agrees(options, stored, own.found, start)
        derived.update(own.found if split == "train" else {**own.found, **derived})
        options = resolved({**stored, **implied}, derived=derived)
        return own

    held_out: Examples = ()
    if options.has("train") and (trains or options.holds_out):
        whole = read("train", True)
        if options.weight_column and whole.weights is None:
            raise XLNetError(f"{flag('weight_column')} needs a table of examples as training data.")
        kept, held = _held_out(member.task_type, options, whole.examples)
        held_out = [whole.examples[index] for index in held]
        data.splits |= {"train": [whole.examples[index] for index in kept]} if trains else {}
        data.weights = whole.weights and [whole.weights[index] for index in kept]
    if teacher and options.has(UNLABELLED):
        data.splits[UNLABELLED] = read(UNLABELLED, False).examples
    wanted = [job.eval_split] if job.do_eval else []
    needs_dev = "dev" in wanted or request.tunes or job.validates
    for split in dict.fromkeys([*(["dev"] if validates or request.tunes else []), *wanted]):
        if split == "dev" and options.holds_out:
            data.splits[split] = held_out
        elif options.has(split):
            try:
                data.splits[split] = read(split, True).examples
            except XLNetError as error:
                if split != "dev" or needs_dev:
                    raise
                # It may be there only to be predicted.
                _log.warning("No epoch is scored, so the last model is kept. %s", error)
        elif split in wanted:
            _log.warning("%s has no %s split, so it is not scored.", member.name, split)
    if job.do_predict:
        is_held_out = (split := request.split_to_predict) == "dev" and options.holds_out
        if is_held_out and "keep_columns" in options.given:
            raise XLNetError(f"{flag('keep_columns')} needs a file. Give {flag('test_file')}.")
        data.to_predict = Split(held_out) if is_held_out else read(split, False)
    data.fingerprints = {s: fingerprint(data_name(options, s), e) for s, e in data.splits.items()}
    data.fingerprints |= {"teacher": teacher.fingerprint} if teacher else {}
    if data.weights and trains:
        data.fingerprints["weights"] = fingerprint(options.weight_column, data.weights)
    if "train" in data.splits and (scored := data.splits.keys() & {"dev", "test"}):
        seen = set(_inputs(member.task_type, data.splits["train"]))
        for split in scored:
            inputs = _inputs(member.task_type, data.splits[split])
            data.in_train[split] = sum(key in seen for key in inputs)
    return data


def _inputs(task_type: type[Task], examples: Examples) -> Iterator[int]:
    """Yields a hash of each record, less its id and its label."""
    left_out = {"id", *task_type.label_fields}
    for example in examples:
        for record in task_type.records([example]):
            yield hash(repr([value for name, value in record.items() if name not in left_out]))


def make_tasks(
    request: Request, data: Mapping[str, TaskData], start: Start, defaults: Defaults
) -> TaskList:
    """Returns the job's tasks, with their options as they hold from here on."""
    is_for_features = request.asked.do_prepro
    tasks = {name: _make_task(own, start, defaults, is_for_features) for name, own in data.items()}
    if not request.is_multitask:
        return TaskList(tasks)
    trained = list(start.trained.members()) if start.trained else list(tasks)
    if start.resumed and trained != list(tasks):  # Their order decides whose turn a step is.
        raise XLNetError(
            f"{start.folder.path} holds a run of {', '.join(trained)}, in that order. "
            f"{start.advice}"
        )
    stored = start.trained.settings if start.trained else {}
    of_tasks = {name: value for task in tasks.values() for name, value in task.settings.items()}
    of_tasks.pop("max_seq_length")
    return TaskList(tasks, resolve(MultiTaskOptions, request.given, stored, derived=of_tasks))


def _make_task(data: TaskData, start: Start, defaults: Defaults, is_for_features: bool) -> Task:
    member, source = data.member, start.source
    stored = {**data.stored, **data.implied}
    derived = {**defaults.values, **data.derived, **(FOR_UNKNOWN_DATA if data.stored else {})}
    if start.is_new_run and source:  # A model keeps its casing for good.
        stored |= start.casing
    derived = {**start.casing, **derived}
    resolved = functools.partial(resolve, member.task_type.options_type, member.given, stored)
    usual = resolved(derived=derived)
    inherited = dict(start.inherited(member.task_type, usual.task_name or "", usual.labels))
    for name in NOT_FOR_MEMBERS if member.name else ():
        inherited.pop(name, None)
    options = resolved(inherited, derived)
    if taken := [f"{n}={v}" for n, v in options.to_dict().items() if v != getattr(usual, n)]:
        _log.info("As in the initial model: %.300s.", ", ".join(taken))
    tokenizer = start.tokenizer(options)
    if source or not is_for_features:
        tokenizer.check_fits(start.config.n_token)
    if (
        not (
            start.options.do_train
            or is_for_features
            or data.stored
            or data.implied.keys() & {"labels"}
        )
        and "head_scope" in options.rules()
    ):
        path = start.outcome().prefix
        raise XLNetError(f"{path} has no head and labels for this task. Fine-tune it first.")
    examples = data.splits.get("train", ())
    if start.is_new_run:
        derived |= member.task_type.fit_settings(options, examples)
    is_open = "max_seq_length" not in {*options.given, *inherited}
    if defaults.follow_data and is_open and options.rules()["max_seq_length"].follows_data:
        longest = member.task_type(resolved(inherited, derived | FOR_UNKNOWN_DATA), tokenizer)
        derived |= defaults.length(longest, [*examples, *data.splits.get(UNLABELLED, ())])
    task = member.task_type(resolved(inherited, derived), tokenizer)
    if data.teacher:
        data.teacher.check_can_teach(task)
    return task


def fingerprint(name: str, examples: Examples) -> Fingerprint:
    """Hashes the examples as they were read, so that a file's format and name do not count."""
    digest = hashlib.sha256()
    for example in examples:
        digest.update(ascii(example).encode() + b"\0")
    return {"name": name, "sha256": digest.hexdigest(), "examples": len(examples)}


def data_name(options: TaskOptions, split: str) -> str:
    if split == "dev" and options.holds_out:
        return f"held out of {data_name(options, 'train')}"
    source = options.source(split)
    return "records in memory" if isinstance(source, InMemory) else last_name(source)


def _stored_settings(member: Member, start: Start) -> Values:
    """Returns the member's settings in the job's trained model, and refuses another task's."""
    if not (stored := start.trained):
        return {}
    kind, name = member.task_type.kind, member.name or member.asked.task_name
    # A model of several tasks can be scored and run as one of them, but not resumed.
    may_choose = stored.kind == MULTITASK if member.name else not start.options.do_train
    borrows_head = stored.kind == kind and member.given.get("cls_scope")  # For another data set.
    if member.name and stored.kind != MULTITASK:
        raise start.another_task(stored.kind)
    if may_choose and not borrows_head and stored.kind != PRETRAINING:
        stored = member_named(stored, name, member.task_type)
    if stored.kind != kind:
        raise start.another_task(f"{name} is for {stored.kind}" if member.name else stored.kind)
    return {"dev_fraction": 0.0, **stored.settings}  # One that does not say has held nothing out.


def _check_agrees(options: TaskOptions, stored: Values, wanted: Values, start: Start) -> None:
    """Refuses a trained model whose `stored` settings are not those that the job needs."""
    stored = options.completed(stored)
    for name, value in wanted.items():
        old, new = plain(stored.get(name)), plain(value)
        is_reordered = isinstance(old, tuple) and isinstance(new, tuple) and {*old} == {*new}
        is_same = old in (None, new) or (is_reordered and name not in options.given)
        if not is_same and options.rules()[name].decides_weights:
            raise start.another_task(f"its {name} is {old!r:.200}, not {new!r:.200}")


def _teacher(member: Member, options: TaskOptions, start: Start) -> Teacher | None:
    if not isinstance(options, TeacherOptions):
        return None
    if not options.teacher:
        if named := options.given & TeacherOptions.rules().keys() - {"teacher"}:
            options.require("teacher", reason=f"for {flag(min(named))}")
        return None
    return Teacher(options, member.task_type, start)


def _held_out(
    task_type: type[Task], options: TaskOptions, examples: Examples
) -> tuple[Sequence[int], Sequence[int]]:
    """Returns the indices of the examples to train on, and of those that are held out."""
    if not (fraction := options.dev_fraction):
        return range(len(examples)), ()
    seed = options.dev_seed or 0
    kept, held = hold_out(examples, fraction, seed, task_type.group_of, task_type.labels_of)
    if not (kept and held):
        raise XLNetError(
            f"{data_name(options, 'train')} is too small for {flag('dev_fraction', fraction)}, "
            f"which leaves nothing {'to score' if kept else 'to train on'}. Give another share, "
            f"or a {flag('dev_file')}."
        )
    _log.info("Holding out %d of the %d training examples.", len(held), len(examples))
    return kept, held
