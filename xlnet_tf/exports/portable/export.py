"""Writes an export for ONNX Runtime or LiteRT, and checks it there against the float model."""

import dataclasses
import functools
import logging
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from xlnet_tf import files
from xlnet_tf.checkpoints.about import last_name
from xlnet_tf.data.rows import Padding, Row
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.exports import versions
from xlnet_tf.exports.endpoint import Endpoint
from xlnet_tf.exports.options import PortableOptions
from xlnet_tf.exports.portable.calibration import Calibration
from xlnet_tf.exports.portable.comparison import Scorer, check_float_outputs, output_error
from xlnet_tf.exports.portable.graph import Graph, matrix_sizes, standing_in
from xlnet_tf.exports.portable.precision import Precision
from xlnet_tf.inference.batching import Runner
from xlnet_tf.inference.export_folder import MODEL_FILES
from xlnet_tf.inference.runner import BatchRunner
from xlnet_tf.inference.runtimes import imported, open_runner

_log = logging.getLogger(__name__)

_GRAPHS = {"onnx": ("onnx_graph", "OnnxGraph"), "litert": ("litert_graph", "LiteRTGraph")}
_BATCH_SIZE = 16
_EXAMPLES_WATCHED = 32


def export_portable(endpoint: Endpoint, options: PortableOptions, examples: Sequence) -> str:
    """Adds the next version to `export_dir`, and returns its path. `examples` are to check on."""
    format_name, axes, max_length = endpoint.options.format, endpoint.axes, endpoint.max_length
    if endpoint.mem_len:
        raise XLNetError(
            f"Only a SavedModel reads long texts through memory. Give {flag('mem_len', 0)} for an "
            f"export that reads the first {flag('max_seq_length')} tokens, or leave "
            f"{flag('format')} out."
        )
    rows = [row for sample in endpoint.samples() for row in endpoint.encode(sample).rows[:1]]
    module, name = _GRAPHS[format_name]
    graph_type = getattr(imported(f"{__package__}.{module}", format_name), name)
    graph: Graph = graph_type(axes, Padding(axes, max_length).collate(rows), max_length)
    # No shape in the file may depend on the padding.
    model = endpoint.build(fuse=graph.fuse, query_chunks=None, skip_padding=False)
    backbone, step = getattr(model, "backbone", model), functools.partial(endpoint.predict, model)
    reference = BatchRunner(step, endpoint.replicas, axes, max_length, _BATCH_SIZE)
    reference.expect_few()  # Eagerly, so that a calibration sees the values.
    asked, sizes = Precision(options.quantize, options.float_matrices), matrix_sizes(backbone)
    asked.check(sizes)

    def write(draft: str) -> None:
        calibration = Calibration()
        watched = _ordinary_rows(endpoint, examples) if options.quantize else []
        with standing_in(backbone, calibration.lookup, calibration.product):
            expected = reference(watched) if watched else []
        graph.trace(backbone, step, calibration.smoothing())
        scorer = Scorer(endpoint, examples, reference) if examples else None

        for precision in _precisions(asked, calibration, sizes):
            path = files.join(draft, MODEL_FILES[format_name])
            files.write_bytes(path, graph.serialized(precision))
            runner = open_runner(draft, axes, _BATCH_SIZE)
            error = None
            if options.quantize:
                error = output_error(runner(watched), expected, endpoint.output_scale)
            else:
                check_float_outputs(rows, reference, runner, endpoint.output_scale)
            check, fault = _judged(runner, scorer, error, options)
            if not fault:
                break
        else:
            raise XLNetError(fault)
        limits = {"max_length": max_length} if format_name == "litert" else {}
        settings = dataclasses.asdict(precision)
        versions.describe(draft, endpoint, settings, limits, runner.signatures(), check)

    _log.info("Exporting to %s, and checking the result.", format_name)
    return versions.publish(endpoint.options.export_dir, write, format_name)


def _ordinary_rows(endpoint: Endpoint, examples: Sequence) -> list[Row]:
    """Returns rows of our own texts, and of some of the user's."""
    some = examples[:: len(examples) // _EXAMPLES_WATCHED + 1]
    encode = endpoint.task.encode if endpoint.task else lambda x: endpoint.encode({"text": x})
    encoded = [*map(endpoint.encode, endpoint.ordinary_samples()), *map(encode, some)]
    return [row for each in encoded for row in each.rows[:1]]


def _precisions(
    asked: Precision, calibration: Calibration, sizes: Mapping[str, int]
) -> Iterator[Precision]:
    """Yields what was asked, and then keeps ever more of the matrices float, up to half of them."""
    yield asked
    names = list(filter(asked.is_int8, calibration.most_sensitive_first()))
    most = len(names) // 2
    for count in np.unique(np.minimum(2 ** np.arange(most.bit_length() + 1), most)) if most else ():
        _log.info(
            "That is too far from the float model. Keeping %s float.", ", ".join(names[:count])
        )
        precision = Precision(asked.quantize, (*asked.float_matrices, *names[:count]))
        precision.check(sizes)
        yield precision


def _judged(
    export: Runner, scorer: Scorer | None, error: float | None, options: PortableOptions
) -> tuple[dict[str, object], str]:
    """Returns what the description keeps of the check, and why the export fails it, if it does."""
    check: dict[str, object] = {}
    if error is not None:
        _log.info("The outputs are off by %.3f of their spread.", error)
        check["output_error"] = error
        if error > options.max_output_error:
            return check, (
                f"In int8 the outputs are off by {error:.3g} of their spread, even with the most "
                f"sensitive matrices in float, so the export was not published. Leave "
                f"{flag('quantize')} out, or raise {flag('max_output_error')}, which is "
                f"{options.max_output_error}."
            )
    if scorer:
        comparison = scorer.compare(export)
        _log.info("On %s: %s", options.check_file, comparison)
        check |= {"data": last_name(str(options.check_file)), **dataclasses.asdict(comparison)}
        if comparison.drop > options.max_score_drop:
            return check, (
                f"The export loses {comparison.drop:.4g} of {comparison.metric}, and was not "
                f"published. Raise {flag('max_score_drop')}, which is {options.max_score_drop}."
            )
    return check, ""
