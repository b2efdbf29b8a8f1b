"""Writes an export for ONNX Runtime or LiteRT, checks it there, and only then publishes it."""

import dataclasses
import functools
import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from xlnet_tf import files
from xlnet_tf.checkpoints.about import last_name
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.data.rows import Padding, Row, bucket
from xlnet_tf.errors import XLNetError
from xlnet_tf.exports import versions
from xlnet_tf.exports.description import describe_export, without_paths
from xlnet_tf.exports.options import ExportOptions, PortableOptions
from xlnet_tf.exports.portable.graph import Graph
from xlnet_tf.exports.portable.precision import Precision
from xlnet_tf.exports.portable.subjects import Comparison, Subject
from xlnet_tf.inference import export_folder
from xlnet_tf.inference.runtimes import PortableRunner, imported, open_runner
from xlnet_tf.text.packing import pack
from xlnet_tf.text.symbols import SPECIAL_SYMBOLS

_log = logging.getLogger(__name__)

_GRAPHS = {"onnx": ("onnx_graph", "OnnxGraph"), "litert": ("litert_graph", "LiteRTGraph")}
_BATCH_SIZE = 32
_TOLERANCE = 1e-3
"""Well above the rounding of a deep model in float32."""
_SAMPLE_LENGTHS = ((40, 35), (12,))


def export_portable(
    subject: Subject,
    source: ModelSource,
    options: ExportOptions,
    portable: PortableOptions,
    examples: Sequence[Any],
) -> str:
    """Adds the next version to `export_dir`, and returns its path. `examples` are to check on."""
    module, name = _GRAPHS[options.format]
    graph_type = getattr(imported(f"{__package__}.{module}", options.format), name)
    precision = Precision(portable.quantize, portable.float_matrices)

    def write(draft: str) -> None:
        path = files.join(draft, export_folder.MODEL_FILES[options.format])
        files.write_bytes(path, _serialized(subject, graph_type(precision)))
        vocabulary = files.join(draft, export_folder.VOCABULARY_FILE)
        files.write_bytes(vocabulary, without_paths(subject.tokenizer.vocabulary))
        runner = open_runner(draft, options.format, subject.axes, _BATCH_SIZE)
        _check_samples(subject, runner, exact=not portable.quantize)
        check = _checked(subject.compare(runner, examples), portable) if examples else {}
        description = describe_export(
            source,
            format=options.format,
            task=subject.kind,
            labels=list(subject.settings.get("labels", ())),
            settings={**subject.settings, **dataclasses.asdict(precision)},
            limits={"max_length": subject.max_length} if options.format == "litert" else {},
            signatures=runner.signatures(),
            check=check,
        )
        export_folder.write_description(draft, description)

    _log.info("Exporting to %s, and checking the result.", options.format)
    version = versions.publish(options.export_dir, write, options.format)
    if portable.quantize and not examples:
        _log.warning(
            "What int8 loses is unmeasured, and may be much. To measure it, export with "
            "--check_file and your dev data."
        )
    return version


def _serialized(subject: Subject, graph: Graph) -> bytes:
    model = subject.build(fuse=graph.fuse, query_chunks=None)
    graph.attach(getattr(model, "backbone", model))
    step = functools.partial(subject.step, model)
    return graph.serialized(step, subject.axes, subject.max_length)


def _check_samples(subject: Subject, runner: PortableRunner, exact: bool) -> None:
    """Gives Keras and the export the same padded batches of made-up ids."""
    rng, padding = np.random.default_rng(0), Padding(subject.axes, subject.max_length, bucket)

    def row(length: int) -> Row:
        size = max(0, min(length, subject.max_length) - 3)
        ids = rng.integers(len(SPECIAL_SYMBOLS), subject.tokenizer.vocabulary_size, size).tolist()
        options = (None,) * (len(subject.axes["token_ids"]) - 1)  # RACE has an axis for them.
        return {name: values[options] for name, values in pack(ids[1:], ids[:1]).items()}

    for lengths in _SAMPLE_LENGTHS:
        rows = [row(length) for length in lengths]
        batch = padding.collate(rows[: runner.rows_a_batch(rows[0])])
        outputs = runner.run_batch(batch)
        for name, expected in subject.reference.run_batch(batch).items():
            if expected.dtype.kind != "f":  # Positions, which change places if their scores tie.
                continue
            is_close = np.allclose(outputs[name], expected, _TOLERANCE, _TOLERANCE)
            if not (is_close if exact else np.isfinite(outputs[name]).all()):
                raise XLNetError(
                    f"The export failed its check, and was not published: its {name} differ from "
                    f"the model's by {np.abs(outputs[name] - expected).max():.3g}."
                )


def _checked(comparison: Comparison, options: PortableOptions) -> dict[str, Any]:
    """Returns what the description keeps of a comparison, unless the export lost too much."""
    _log.info("On %s: %s", options.check_file, comparison)
    if comparison.drop > options.max_score_drop:
        advice = "Keep some matrices float, as with --float_matrices=ff/layer_2, or raise"
        raise XLNetError(
            f"The export loses {comparison.drop:.4g} of {comparison.metric}, and was not "
            f"published. {advice if options.quantize else 'Raise'} --max_score_drop, which is "
            f"{options.max_score_drop}."
        )
    return {"data": last_name(str(options.check_file)), **dataclasses.asdict(comparison)}
