"""Data as a task understands it, without a model and without TensorFlow."""

import collections
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from xlnet_tf import files
from xlnet_tf.data.options import TableOptions
from xlnet_tf.data.sources import Data, Source, as_source
from xlnet_tf.data.splits import has_split, split_of, splits_of
from xlnet_tf.errors import XLNetError, flag, unknown, with_aliases
from xlnet_tf.options import NOTHING, Options, Values, checked_given, flags_of, option, resolve
from xlnet_tf.task import Record, Split, Task
from xlnet_tf.task_options import SPLITS, TaskOptions
from xlnet_tf.tasks import DEFAULT_TASK, TASKS, task_named
from xlnet_tf.text.symbols import UNK_ID
from xlnet_tf.text.tokenizer import XLNetTokenizer

TASK_FLAGS = flags_of(*(task.options_type for task in TASKS.values()))
READING_FLAGS = {name: r for name, r in TASK_FLAGS.items() if r.section == TableOptions.section}
"""How a file is read, whatever the task."""

_NOT_TEXT = {"id", "label", "tags", "answers", "weight"}


@dataclasses.dataclass(frozen=True)
class InspectionOptions(Options):
    section = "The task"

    kind: str = option(DEFAULT_TASK.kind, "The task.", choices=tuple(TASKS))
    init_checkpoint: str = option("", "A model, with whose vocabulary tokens are counted.")
    spiece_model_file: str = option("", "That vocabulary by itself.")
    num_examples: int = option(3, "Examples to show of each split.", minimum=0)


def read(
    kind: str | type[Task],
    source: Data,
    split: str = "train",
    labelled: bool = True,
    **options: object,
) -> list[Record]:
    """Returns the records that a task finds in some data, as training would read them.

    >>> records = xlnet_tf.read("classification", "train.parquet", label_column="topic")
    >>> records[0]
    {'text': 'My card has not come.', 'text_pair': None, 'label': 'cards'}

    Args:
        kind: The task, which decides the fields of a record.
            "classification": `text`, `text_pair`, `label`.
            "tagging": `words`, `tags` in IOB2, or each word's own.
            "ranking": `query`, `candidate`, `label`.
            "squad": `id`, `context`, `question`, `answers` of `text` and `answer_start`.
            "race": `context`, `question`, `options`, `label` as an index.
        source: A file, a folder, a DataFrame, a Hugging Face `Dataset` or `DatasetDict`, or dicts.
            With `task_name`, a benchmark's folder.
        split: Which part to read of a source that has several: "train", "dev" or "test", or its
            own name for one, such as "validation".
        labelled: False for data to predict, of which every row is kept and no label is needed.
        **options: The flags with which the task's command reads files, such as `text_column`.

    Returns:
        A dict for each example, which with `weight_column` also has its `weight`. What was
        skipped or mended is logged as a warning.
    """
    task_type = task_named(kind)
    with with_aliases(**{f"{name}_file": "source" for name in SPLITS}):
        data = as_source(source, "source")
        if split not in SPLITS and not has_split(data, split):
            raise unknown("split", str(split), dict.fromkeys([*SPLITS, *splits_of(data)]))
        return task_type.records_of(_read_source(task_type, data, split, labelled, options))


def labelled_examples(task: Task, source: Source, given: Values) -> Sequence[object]:
    """Returns the examples to score a trained task on. Of a benchmark's folder, its dev set."""
    named = {"task_name": task.options.task_name} if task.options.task_name else {}
    return _read_source(type(task), source, "dev", True, {**named, **given}, task.settings).examples


def _read_source(
    task_type: type[Task],
    source: Source,
    split: str,
    labelled: bool,
    given: Values,
    stored: Values = NOTHING,
) -> Split:
    if task_type.holds_splits(source, str(given.get("task_name", ""))):
        options = _options(task_type, {**given, "data_dir": source}, stored)
        return task_type.read(source, options, split, labelled)
    # As a training file, it would have to be fit to learn from.
    options = _options(task_type, {**given, "dev_file": source}, stored)
    return task_type.read(split_of(_rereadable(source), split), options, "dev", labelled)


def _options(task_type: type[Task], given: Values, stored: Values) -> TaskOptions:
    given = checked_given(given, flags_of(task_type.options_type))
    implied = resolve(task_type.options_type, given, stored).implied(stored, lambda name: False)
    return resolve(task_type.options_type, given, {**stored, **implied})


def _rereadable(source: Source) -> Source:
    return files.rereadable(source) if isinstance(source, str) else source


class Lengths(NamedTuple):
    """Of whole rows in tokens, special ones included."""

    median: int
    p95: int
    longest: int
    limit: int
    too_long: int
    unknown_share: float


class Summary(NamedTuple):
    """What one split holds."""

    split: str
    source: str
    size: int
    labels: Mapping[str, int]
    """The commonest first. Empty for numbers."""
    numbers: Sequence[float]
    """The least, the median and the greatest of labels that are numbers."""
    lengths: Lengths | None
    """None without a vocabulary."""
    repeated: int
    in_train: int | None
    """How many of its texts the training data has too."""
    examples: Sequence[Record]


def inspect_data(given: Values) -> Iterator[Summary]:
    """Yields a summary of each split that the options name."""
    inspection = resolve(InspectionOptions, given)
    task_type = task_named(inspection.kind)
    given = {name: value for name, value in given.items() if name not in inspection.given}
    options = _options(task_type, given, NOTHING)
    if not (splits := options.splits):
        names = ", ".join(flag(f"{split}_file") for split in SPLITS)
        raise XLNetError(f"Give {names} or {flag('data_dir')}.")
    tokenizer, trained_on = _tokenizer(inspection, options), None
    for split in splits:
        source = options.split_in(_rereadable(options.source(split)), split)
        found = task_type.read(source, options.to_read(split), split, split != "test")
        records = task_type.records_of(found)
        texts = [repr(_texts(record)) for record in records]
        labels = [label for record in records for label in _labels(record)]
        numbers = [label for label in labels if isinstance(label, float)]
        yield Summary(
            split,
            str(source),
            len(records),
            {} if numbers else dict(collections.Counter(map(str, labels)).most_common()),
            np.quantile(numbers, [0, 0.5, 1]).tolist() if numbers else (),
            _lengths(records, tokenizer, options.max_seq_length) if tokenizer else None,
            len(texts) - len(set(texts)),
            None if trained_on is None else sum(text in trained_on for text in texts),
            records[: inspection.num_examples],
        )
        if split == "train":
            options, trained_on = _options(task_type, given, found.found), set(texts)


def _tokenizer(inspection: InspectionOptions, options: TaskOptions) -> XLNetTokenizer | None:
    casing = {name: getattr(options, name) for name in options.given & {"uncased", "keep_accents"}}
    if inspection.spiece_model_file:
        return XLNetTokenizer.from_file(inspection.spiece_model_file, **casing)
    if inspection.init_checkpoint:
        return XLNetTokenizer.from_checkpoint(inspection.init_checkpoint, **casing)
    return None


def _texts(record: Record) -> Record:
    return {k: v for k, v in record.items() if k not in _NOT_TEXT and v is not None}


def _labels(record: Record) -> list[str | float]:
    """Returns what is to be learned of a record: classes, a number, entities or answerability."""
    if "tags" in record:
        tags = record["tags"] or []
        are_entities = all(tag == "O" or tag.startswith(("B-", "I-")) for tag in tags)
        return [tag[2:] for tag in tags if tag.startswith("B-")] if are_entities else tags
    if record.get("answers") is not None:
        return ["answerable" if record["answers"] else "unanswerable"]
    label = record.get("label")
    return label if isinstance(label, list) else [] if label is None else [label]


def _lengths(records: Sequence[Record], tokenizer: XLNetTokenizer, limit: int) -> Lengths:
    lengths, unknown_tokens, tokens = [], 0, 0
    for record in records:
        texts = _texts(record)
        options, words = texts.pop("options", [""]), texts.pop("words", [])
        parts = [*texts.values(), max(options, key=len), *words]
        ids = [token for part in parts for token in tokenizer.encode(part)]
        lengths.append(len(ids) + max(len(texts), 1) + 1)  # A <sep> after each text, and <cls>.
        unknown_tokens += ids.count(UNK_ID)
        tokens += len(ids)
    median, p95, longest = np.quantile(lengths, [0.5, 0.95, 1], method="higher").tolist()
    too_long = sum(length > limit for length in lengths)
    return Lengths(median, p95, longest, limit, too_long, unknown_tokens / max(tokens, 1))
