"""One split of a classifier's data: a benchmark's, or a user's own."""

from xlnet_tf.data.columns import Columns
from xlnet_tf.data.lines import ReadWarnings
from xlnet_tf.data.options import TextColumns
from xlnet_tf.data.predictions import with_kept
from xlnet_tf.data.sources import Source
from xlnet_tf.data.tables import read_table
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.task import Split
from xlnet_tf.task_options import UNLABELLED
from xlnet_tf.tasks.classification.benchmark_files import read_benchmark
from xlnet_tf.tasks.classification.options import ClassificationOptions
from xlnet_tf.tasks.classification.reading import (
    LabelKind,
    check_learnable,
    find_pair_column,
    read_labelled,
)


def read_split(source: Source, options: ClassificationOptions, split: str, labelled: bool) -> Split:
    if options.benchmark and split != UNLABELLED:
        examples = read_benchmark(str(options.task_name), source, split, options.encoding)
        if labelled and any(example.label is None for example in examples):
            raise XLNetError(
                f"The {split} split of {options.task_name} has no labels, so it can only be "
                "predicted."
            )
        return Split(examples)
    kind: LabelKind = "classes" if options.multi_label else "class"
    kind = "number" if options.is_regression else kind
    columns, allowed = _columns(source, options), options.allowed_labels(split)
    read = read_labelled(source, columns, kind, options, allowed, labelled)
    second = columns.text_pair_column
    found: dict[str, object] = {"text_pair_column": second, "pair": bool(second)}
    if split == "train" and allowed is None:
        check_learnable(source, kind, read)
    if labelled and kind == "number":
        first = read.examples[0].label
        found["num_outputs"] = len(first) if isinstance(first, tuple) else 1
    if labelled:
        found |= {"labels": read.labels, "label_type": read.label_type}
        return Split(read.examples, found, weights=read.weights)
    if split == UNLABELLED:
        return Split([example for example in read.examples if example.text.strip()], found)
    if options.top_k and kind == "number":
        raise XLNetError(f"{flag('top_k')} is for a model that predicts classes.")
    wanted = with_kept(Columns(columns.text_columns), options)
    rows = read_table(source, wanted, options, ReadWarnings(source)) if options.keep_columns else ()
    return Split(read.examples, found, [cells for _, cells in rows])


def _columns(source: Source, options: ClassificationOptions) -> TextColumns:
    """Data that has second texts in `text_pair` is pairs, unless that is settled otherwise."""
    column = options.text_pair_column
    if not (column or options.pair is False or "text_pair_column" in options.given):
        column = find_pair_column(source, options, options)
    if options.pair and not column:
        raise XLNetError(
            f"This model reads pairs. Name the second texts with {flag('text_pair_column')}."
        )
    return TextColumns(options.text_column, column, options.label_column)
