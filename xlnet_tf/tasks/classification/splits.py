"""One split of a classifier's data: a benchmark's, or a user's own."""

import logging
from collections.abc import Sequence

from xlnet_tf.data.columns import Columns
from xlnet_tf.data.lines import Oddities
from xlnet_tf.data.numbers import parse_number
from xlnet_tf.data.options import TextColumns
from xlnet_tf.data.predictions import with_kept
from xlnet_tf.data.sources import Source
from xlnet_tf.data.tables import read_table
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.task import Split
from xlnet_tf.task_options import UNLABELLED
from xlnet_tf.tasks.classification.benchmark_files import read_benchmark
from xlnet_tf.tasks.classification.options import ClassificationOptions
from xlnet_tf.tasks.classification.reading import LabelKind, read_labelled

_log = logging.getLogger(__name__)


def read_split(source: Source, options: ClassificationOptions, split: str, labelled: bool) -> Split:
    if split == UNLABELLED:
        columns: TextColumns = options
        if options.benchmark:
            columns = TextColumns(text_pair_column="text_pair" if options.pair else "")
        texts, _ = read_labelled(source, columns, options=options, need_labels=False)
        return Split([example._replace(label=None) for example in texts if example.text.strip()])
    if options.benchmark:
        examples = read_benchmark(str(options.task_name), str(source), split, options.encoding)
        if labelled and any(example.label is None for example in examples):
            raise XLNetError(
                f"The {split} split of {options.task_name} has no labels, so it can only be "
                "predicted."
            )
        return Split(examples)
    kind: LabelKind = "classes" if options.multi_label else "class"
    kind = "number" if options.is_regression else kind
    allowed = options.allowed_labels(split)
    examples, labels = read_labelled(source, options, kind, options, allowed, labelled)
    if labelled and allowed is None and kind != "number":
        _check_classes(source, kind, labels, is_learned=split == "train")
    if not labelled and options.top_k and kind == "number":
        raise XLNetError(f"{flag('top_k')} is for a model that predicts classes.")
    if labelled or not options.keep_columns:
        return Split(examples, {"labels": labels})
    wanted = with_kept(Columns(options.text_columns), options)
    cells = [row for _, row in read_table(source, wanted, options, Oddities(source))]
    return Split(examples, cells=cells)


def _check_classes(path: Source, kind: LabelKind, labels: Sequence[str], is_learned: bool) -> None:
    """Refuses too few classes, and warns of classes that look like another kind of label."""
    if is_learned and len(labels) < (2 if kind == "class" else 1):
        raise XLNetError(
            f"{path} has too few classes to learn from: {list(labels)}. "
            f"Check {flag('label_column')}."
        )
    _log.info("Found %d classes: %.300s", len(labels), ", ".join(labels))
    numbers = [parse_number(label.replace(",", "."), ".") for label in labels]
    if None not in numbers and any(number % 1 for number in numbers if number):
        _log.warning(
            "Each of these numbers is a class. To predict numbers, pass %s.",
            flag("is_regression", True),
        )
    elif kind == "class" and any(set(label) & set(",;|[") for label in labels):
        _log.warning(
            "Each cell is one class. If cells list several, pass %s.", flag("multi_label", True)
        )
