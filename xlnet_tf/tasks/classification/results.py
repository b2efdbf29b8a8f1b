"""A classifier's files of predictions: a table like its input, or a benchmark's own files."""

import os
from collections.abc import Iterable, Sequence

from xlnet_tf import files
from xlnet_tf.data.predictions import PredictionRows
from xlnet_tf.data.writing import write_records
from xlnet_tf.task import Prediction, Split
from xlnet_tf.tasks.classification.options import ClassificationOptions

_SIMILARITY_SCALE = (0.0, 5.0)
"""GLUE's server refuses scores outside STS-B's."""


def result_names(options: ClassificationOptions, split: str) -> list[str]:
    if not (benchmark := options.benchmark):
        suffix = os.path.splitext(str(options.source(split) or options.train_file))[1].lower()
        return [f"{split}_predictions{suffix if suffix in ('.csv', '.tsv') else '.jsonl'}"]
    names = [f"{options.task_name}.logits.json", f"{options.task_name}.tsv"]
    if split == "test" and benchmark.submission:
        names.append(f"submission/{benchmark.submission}")
    return names


def write_rows(
    path: str,
    options: ClassificationOptions,
    fields: Sequence[str],
    data: Split,
    predictions: Iterable[Prediction],
) -> None:
    layout = PredictionRows(path, options, options)
    rows = zip(data.examples, predictions, data.cells or [{}] * len(data.examples), strict=True)
    write_records(
        path,
        (
            layout.row(dict(zip(fields, example, strict=False)), answer, cells)
            for example, answer, cells in rows
        ),
    )


def write_for_benchmark(
    paths: Sequence[str], options: ClassificationOptions, predictions: Iterable[Prediction]
) -> None:
    """Writes the two files of the 2019 code, and any that GLUE's server takes."""
    logits_path, labels_path, *submission = paths
    logits, labels = zip(*((p["logits"], p["label"]) for p in predictions), strict=True)
    files.write_json(logits_path, logits, indent=None)
    _write_labels(labels_path, labels)
    if options.is_regression:
        least, most = _SIMILARITY_SCALE
        labels = tuple(round(min(max(score, least), most), 3) for score in labels)
    for path in submission:
        _write_labels(path, labels)


def _write_labels(path: str, labels: Sequence[str | float]) -> None:
    with files.writing_text(path) as text:
        text.write("index\tprediction\n")
        text.writelines(f"{index}\t{label}\n" for index, label in enumerate(labels))
