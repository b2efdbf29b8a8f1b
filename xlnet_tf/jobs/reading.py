"""Data as a task understands it, without a model and without TensorFlow."""

import collections
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from xlnet_tf import files
from xlnet_tf.config.catalog import Kind, task_kind
from xlnet_tf.config.given import Given
from xlnet_tf.config.jobs import InspectionOptions
from xlnet_tf.config.keywords import as_keywords
from xlnet_tf.config.task import TaskSettings, TextSettings
from xlnet_tf.data.folders import shards_in
from xlnet_tf.data.sources import Data, Source, as_source
from xlnet_tf.errors import XLNetError, unknown
from xlnet_tf.jobs.specs.spec import SPLITS, TaskSpec
from xlnet_tf.tasks.classification.benchmarks import BENCHMARKS
from xlnet_tf.text.symbols import UNK_ID
from xlnet_tf.text.tokenizer import XLNetTokenizer

if TYPE_CHECKING:
    from xlnet_tf.task import Task

Record = dict[str, Any]

_NOT_TEXT = {"id", "label", "tags", "answers"}


def read(
    kind: str, source: Data, split: str = "train", labelled: bool = True, **options: Any
) -> list[Record]:
    """Returns the records that a task finds in some data, as training would read them.

    >>> records = xlnet_tf.read("classification", "train.parquet", label_column="topic")
    >>> records[0]
    {'text': 'My card has not come.', 'text_pair': None, 'label': 'cards'}

    Args:
        kind: The task, which decides the fields of a record.
            "classification": `text`, `text_pair`, `label`.
            "tagging": `words`, `tags` in IOB2.
            "ranking": `query`, `candidate`, `label`.
            "squad": `id`, `context`, `question`, `answers` of `text` and `answer_start`.
            "race": `context`, `question`, `options`, `label` as an index.
        source: A file, a folder, a DataFrame, a Hugging Face `Dataset` or dicts. With `task_name`,
            a benchmark's folder.
        split: Which part of a benchmark's or RACE's folder to read: "train", "dev" or "test".
        labelled: False for data to predict, of which every row is kept and no label is needed.
        **options: The flags with which the task's command reads files, such as `text_column`.

    Returns:
        A dict for each example. What was skipped, mended or doubtful is logged as a warning.
    """
    row = task_kind(kind)
    row.imported("spec")  # So that its modules' logs are respelled too.
    with as_keywords(**{f"{name}_file": "source" for name in SPLITS}):
        if split not in SPLITS:
            raise unknown("split", str(split), SPLITS)
        spec, split = _spec_of(row, as_source(source, "source"), split, options)
        return spec.records(spec.read(split, {}, labelled).examples)


def labelled_examples(task: "Task", source: Source, options: Mapping[str, Any]) -> Sequence[Any]:
    """Returns the examples to score a trained task on. Of a benchmark's folder, its dev set."""
    row, known = task_kind(task.kind), task.settings.to_dict()
    if holds_splits(row, source, name := known.get("task_name")) and name:
        options = {**options, "task_name": name}
    spec, split = _spec_of(row, source, "dev", options)
    return spec.read(split, known, True).examples


def _spec_of(
    kind: Kind, source: Source, split: str, options: Mapping[str, Any]
) -> tuple[TaskSpec, str]:
    """Returns a spec that reads `source`, and as which of its splits."""
    if holds_splits(kind, source, options.get("task_name")):
        return _spec(kind, {**options, "data_dir": source}), split
    # A training file would have to be fit to learn from.
    return _spec(kind, {**options, "dev_file": source}), "dev"


def holds_splits(kind: Kind, source: object, task_name: str | None) -> bool:
    """Whether `source` is what `data_dir` names, and not one split's examples."""
    if not isinstance(source, str | os.PathLike):
        return False
    path = os.path.expanduser(source)
    if str(task_name).lower() in BENCHMARKS:
        return files.is_folder(path) or path.endswith(".tar.gz")
    return kind.name in ("race", "multitask") and files.is_folder(path) and not shards_in(path)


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


def inspect_data(given: Given) -> Iterator[Summary]:
    """Yields a summary of each split that the options name."""
    options = given.get(InspectionOptions)
    own = {*InspectionOptions.rules(), "verbose"}
    spec = _spec(task_kind(options.kind), {k: v for k, v in given.values.items() if k not in own})
    if not (splits := spec.available_splits()):
        raise XLNetError("Give --train_file, --dev_file, --test_file or --data_dir.")
    tokenizer, limit = _tokenizer(given), spec.given.get(TaskSettings).max_seq_length
    known: Mapping[str, Any] = {}
    trained_on = None
    for split in splits:
        found = spec.read(split, known, labelled=split != "test")
        records = spec.records(found.examples)
        texts = [repr(_texts(record)) for record in records]
        labels = [label for record in records for label in _labels(record)]
        are_numbers = bool(labels) and isinstance(labels[0], float)
        yield Summary(
            split,
            spec.data_name(split),
            len(records),
            {} if are_numbers else dict(collections.Counter(map(str, labels)).most_common()),
            np.quantile(labels, [0, 0.5, 1]).tolist() if are_numbers else (),
            _lengths(records, tokenizer, limit) if tokenizer else None,
            len(texts) - len(set(texts)),
            None if trained_on is None else sum(text in trained_on for text in texts),
            records[: options.num_examples],
        )
        if split == "train":
            known, trained_on = found.from_data, set(texts)


def _spec(kind: Kind, values: Mapping[str, Any]) -> TaskSpec:
    given = Given.from_keywords(values, kind.task_options, kind.defaults)
    spec = kind.imported("spec")(kind, given)
    spec.check_task()
    return spec


def _tokenizer(given: Given) -> XLNetTokenizer | None:
    options, casing = given.get(InspectionOptions), given.among(TextSettings)
    if options.spiece_model_file:
        return XLNetTokenizer.from_file(options.spiece_model_file, **casing)
    if options.init_checkpoint:
        return XLNetTokenizer.from_checkpoint(options.init_checkpoint, **casing)
    return None


def _texts(record: Record) -> dict[str, Any]:
    return {k: v for k, v in record.items() if k not in _NOT_TEXT and v is not None}


def _labels(record: Record) -> list[Any]:
    """Returns what is to be learned of a record: classes, a number, entities or answerability."""
    if "tags" in record:
        return [tag[2:] for tag in record["tags"] or () if tag.startswith("B-")]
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
