"""Classes and regression: on a user's own examples, or on GLUE, IMDB and Yelp."""

import dataclasses
import functools
import os
from collections.abc import Collection, Sequence
from typing import Any

from xlnet_tf import files
from xlnet_tf.config.catalog import Kind
from xlnet_tf.config.classification import ClassificationSettings, HeadOptions, check_head_name
from xlnet_tf.config.given import Given
from xlnet_tf.data.columns import Columns
from xlnet_tf.data.lines import ReadWarnings
from xlnet_tf.data.options import (
    BenchmarkFolder,
    DataFiles,
    LabelledTableOptions,
    PredictionColumns,
    TextColumns,
)
from xlnet_tf.data.predictions import PredictionRows, with_kept
from xlnet_tf.data.tables import read_table
from xlnet_tf.data.writing import write_records
from xlnet_tf.errors import XLNetError, unknown
from xlnet_tf.jobs.specs.spec import (
    SPLITS,
    UNLABELLED,
    Answered,
    Settings,
    Split,
    TaskSpec,
    allowed_labels,
)
from xlnet_tf.tasks.classification.benchmark_files import read_benchmark
from xlnet_tf.tasks.classification.benchmarks import BENCHMARKS, RESERVED_NAMES, head_scope
from xlnet_tf.tasks.classification.reading import (
    LabelKind,
    check_learnable,
    find_pair_column,
    read_labelled,
)

_PAIR = "text_pair"


def spec_for(kind: Kind, given: Given) -> TaskSpec:
    if name := given.values.get("task_name", "").strip().lower():
        given = given.updated(task_name=name)
    has_own_name = name and name not in BENCHMARKS and not given.get(BenchmarkFolder).data_dir
    is_all_unlabelled = "unlabelled_file" in given and not given.get(BenchmarkFolder).data_dir
    is_own = has_own_name or is_all_unlabelled or given.get(DataFiles) != DataFiles()
    return (OwnDataSpec if is_own else BenchmarkSpec)(kind, given)


class _TextSpec(TaskSpec):
    def records(self, examples: Sequence[Any]) -> list[dict[str, Any]]:
        return [
            example._asdict()
            | ({"label": [*example.label]} if isinstance(example.label, tuple) else {})
            for example in examples
        ]


class OwnDataSpec(_TextSpec):
    writes_whole_answers = True

    def __init__(self, kind: Kind, given: Given) -> None:
        super().__init__(kind, given)
        self._head, self._table = given.get(HeadOptions), given.get(LabelledTableOptions)
        self._extra = given.get(PredictionColumns)
        if self._table.labels:
            self.given = given.updated(labels=self._table.labels)
        self._pair_column = functools.cache(self._find_pair_column)
        self._kept: list[dict[str, Any]] = []
        """The cells to keep of each example that is predicted."""

    def check_task(self) -> None:
        if self.data_dir or (self.task_name in RESERVED_NAMES and self.trains):
            raise XLNetError(
                "Give either a benchmark's --task_name and --data_dir, "
                "or your own --train_file, --dev_file and --test_file."
            )
        check_head_name("task_name", self.task_name)
        if self._head.is_regression and self.given.values.get("multi_label"):
            raise XLNetError("Give --is_regression or --multi_label, not both.")
        predicts_held_out = self.prediction.do_predict and self.split_to_predict == "dev"
        if self._extra.keep_columns and self.holds_out and predicts_held_out:
            raise XLNetError("--keep_columns needs a file to predict. Give --test_file.")

    def head(self, known: Settings, variables: Collection[str]) -> Settings:
        is_regression = self._label_kind(known) == "number"
        if "labels" in known and is_regression == bool(known["labels"]):
            raise XLNetError(f"--is_regression={is_regression} contradicts the trained model.")
        pair = bool(self._columns(known).text_pair_column)
        if known.get("pair") not in (None, pair):
            advice = "no pairs. Drop" if pair else "pairs. Name the second text's column with"
            raise XLNetError(f"This model reads {advice} --text_pair_column.")
        is_benchmark = self.task_name in RESERVED_NAMES
        name = self._head.cls_scope or ("" if is_benchmark else self.task_name)
        scope = f"{'regression' if is_regression else 'classification'}_{name or 'custom'}"
        head = {"pair": pair, "head_scope": scope if name else known.get("head_scope", scope)}
        is_new = "head_scope" not in known
        return head | (
            {"text_pair_column": self._columns(known).text_pair_column} if is_new else {}
        )

    def read_split(self, split: str, known: Settings, labelled: bool) -> Split:
        source, kind = self.source(split), self._label_kind(known)
        columns, allowed = self._columns(known), allowed_labels(split, known)
        found = read_labelled(source, columns, kind, self._table, allowed, labelled)
        examples, labels = found.examples, found.labels
        if split == "train" and allowed is None:
            check_learnable(source, kind, found)
        if split == UNLABELLED:
            return Split([example for example in examples if example.text.strip()])
        if not labelled and self._extra.top_k and kind == "number":
            raise XLNetError("--top_k is for a model that predicts classes.")
        if not labelled and self._extra.keep_columns:
            wanted = with_kept(Columns(columns.text_columns), self._extra)
            self._kept = [
                row for _, row in read_table(source, wanted, self._table, ReadWarnings(source))
            ]
        return Split(examples, {"labels": labels})

    def result_names(self) -> Sequence[str]:
        split = self.split_to_predict
        suffix = os.path.splitext(str(self.given_source(split) or self.files.train_file))[1].lower()
        return [f"{split}_predictions{suffix if suffix in ('.csv', '.tsv') else '.jsonl'}"]

    def write(self, paths: Sequence[str], task: Any, answered: Answered) -> None:
        layout = PredictionRows(paths[0], task.settings, self._extra)
        records = (
            layout.row(dict(zip(task.input_fields, example, strict=False)), answer, cells)
            for (example, answer), cells in zip(
                answered, self._kept or [{}] * len(answered), strict=True
            )
        )
        write_records(paths[0], records)

    def _columns(self, known: Settings) -> TextColumns:
        """Data that has second texts in `text_pair` is pairs, unless told otherwise."""
        columns = self.given.get(TextColumns, known)
        is_open = "text_pair_column" not in self.given and known.get("pair") is not False
        if is_open and not columns.text_pair_column:
            return dataclasses.replace(columns, text_pair_column=self._pair_column(columns))
        return columns

    def _find_pair_column(self, columns: TextColumns) -> str:
        first = next(filter(self.given_source, (*SPLITS, UNLABELLED)), None)
        return find_pair_column(self.source(first), columns, self._table) if first else ""

    def _label_kind(self, known: Settings) -> LabelKind:
        stored = {"is_regression": "labels" in known and not known["labels"]}
        if self.given.get(HeadOptions, stored).is_regression:
            return "number"
        return "classes" if self.given.get(ClassificationSettings, known).multi_label else "class"


class BenchmarkSpec(_TextSpec):
    splits_share_files = True

    def __init__(self, kind: Kind, given: Given) -> None:
        given.require(
            "task_name", "data_dir", reason="without --train_file, --dev_file or --test_file"
        )
        if (name := given.values["task_name"]) not in BENCHMARKS:
            raise unknown("task", name, BENCHMARKS)
        self._benchmark, self._head = BENCHMARKS[name], given.get(HeadOptions)
        has_dev = "dev" in self._benchmark.splits or given.values.get("dev_fraction")
        super().__init__(kind, given if has_dev else given.updated(eval_split="test"))

    def check_task(self) -> None:
        name, is_regression = self.task_name, self._head.is_regression
        if "is_regression" in self.given and is_regression == bool(self._benchmark.labels):
            raise XLNetError(f"--is_regression={is_regression} contradicts the task {name}.")
        groups = (TextColumns, LabelledTableOptions, PredictionColumns)
        for flag in ("multi_label", *(flag for group in groups for flag in group.rules())):
            if flag not in ("encoding", "header") and self.given.values.get(flag):
                raise XLNetError(f"--{flag} is for your own files, and {name} has a fixed layout.")

    def available_splits(self) -> list[str]:
        parts = self._benchmark.splits
        return [split for split in parts if split != "test" or parts[split] != parts.get("dev")]

    def head(self, known: Settings, variables: Collection[str]) -> Settings:
        scope = head_scope(self.task_name, self._head.cls_scope, known, variables)
        return {"labels": self._benchmark.labels, "pair": self._benchmark.pair, "head_scope": scope}

    def read_split(self, split: str, known: Settings, labelled: bool) -> Split:
        name, table = self.task_name, self.given.get(LabelledTableOptions)
        if split == UNLABELLED:
            columns = TextColumns(text_pair_column=_PAIR if self._benchmark.pair else "")
            texts, *_ = read_labelled(self.source(split), columns, options=table, need_labels=False)
            return Split([example for example in texts if example.text.strip()])
        examples = read_benchmark(name, self.data_dir, split, table.encoding)
        if labelled and any(example.label is None for example in examples):
            raise XLNetError(
                f"The {split} split of {name} has no labels, so it can only be predicted."
            )
        return Split(examples)

    def result_names(self) -> Sequence[str]:
        names = [f"{self.task_name}.logits.json", f"{self.task_name}.tsv"]
        if self.split_to_predict == "test" and self._benchmark.submission:
            names.append(f"submission/{self._benchmark.submission}")
        return names

    def write(self, paths: Sequence[str], task: Any, answered: Answered) -> None:
        logits_path, labels_path, *submission = paths
        files.write_json(logits_path, [answer["logits"] for _, answer in answered], indent=None)
        labels = [answer["label"] for _, answer in answered]
        _write_labels(labels_path, labels)
        if submission and not self._benchmark.labels:  # GLUE refuses scores outside STS-B's scale.
            labels = [round(min(max(score, 0.0), 5.0), 3) for score in labels]
        for path in submission:
            _write_labels(path, labels)


def _write_labels(path: str, labels: Sequence[str | float]) -> None:
    with files.writing_text(path) as text:
        text.write("index\tprediction\n")
        text.writelines(f"{index}\t{label}\n" for index, label in enumerate(labels))
