"""Writes an export for ONNX Runtime or LiteRT, and checks it there against the float model."""

import dataclasses
import functools
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from xlnet_tf import files
from xlnet_tf.checkpoints.about import last_name
from xlnet_tf.data.rows import Axes, Batch, Padding, Row
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.exports import versions
from xlnet_tf.exports.endpoint import Endpoint
from xlnet_tf.exports.options import PortableOptions
from xlnet_tf.exports.portable import generator
from xlnet_tf.exports.portable.calibration import Calibration
from xlnet_tf.exports.portable.comparison import (
    Scorer,
    check_close,
    check_float_outputs,
    output_error,
)
from xlnet_tf.exports.portable.graph import Graph, LargeWeights
from xlnet_tf.exports.portable.precision import Precision
from xlnet_tf.inference.batching import Outputs, Runner
from xlnet_tf.inference.export_folder import GENERATOR, GENERATOR_FILE, MODEL_FILES, Signature
from xlnet_tf.inference.loading import build_model, is_language_model
from xlnet_tf.inference.runner import BatchRunner, Step
from xlnet_tf.inference.runtimes import OnnxRunner, imported, open_runner
from xlnet_tf.model.language_model import XLNetLanguageModel

_log = logging.getLogger(__name__)

_GRAPHS = {"onnx": ("onnx_graph", "OnnxGraph"), "litert": ("litert_graph", "LiteRTGraph")}
_BATCH_SIZE = 16
_EXAMPLES_WATCHED = 32
_STATIC_SHAPES = {"query_chunks": None, "skip_padding": False}
"""A backbone's options by which no shape in a file depends on the padding."""

_Check = dict[str, object]
"""What the description keeps of a file's comparison with its model."""


class _Written(NamedTuple):
    precision: Precision
    check: _Check
    signatures: dict[str, Signature]


def export_portable(endpoint: Endpoint, options: PortableOptions, examples: Sequence) -> str:
    """Adds the next version to `export_dir`, and returns its path. `examples` are to check on."""
    format_name = endpoint.options.format
    if endpoint.mem_len:
        raise XLNetError(
            f"Only a SavedModel reads long texts through memory. Give {flag('mem_len', 0)} for an "
            f"export that reads the first {flag('max_seq_length')} tokens, or leave "
            f"{flag('format')} out."
        )
    may_generate = format_name == "onnx" and not (endpoint.task or endpoint.options.backbone_only)

    def write(draft: str) -> None:
        precision, check, signatures = _write_model(draft, endpoint, options, examples)
        settings = dataclasses.asdict(precision)
        if may_generate and is_language_model(endpoint.source):
            written = _write_generator(files.join(draft, GENERATOR_FILE), endpoint, options)
            settings[f"{GENERATOR}_float_matrices"] = written.precision.float_matrices
            check |= {f"{GENERATOR}_{name}": value for name, value in written.check.items()}
            signatures[GENERATOR] = written.signatures["main"]
        limits = {"max_length": endpoint.max_length} if format_name == "litert" else {}
        versions.describe(draft, endpoint, settings, limits, signatures, check)

    _log.info("Exporting to %s, and checking the result.", format_name)
    return versions.publish(endpoint.options.export_dir, write, format_name)


def _write_model(
    draft: str, endpoint: Endpoint, options: PortableOptions, examples: Sequence
) -> _Written:
    """Writes the file that gives a task's outputs, or vectors."""
    axes, max_length, unit = endpoint.axes, endpoint.max_length, endpoint.output_scale
    rows = [row for sample in endpoint.samples() for row in endpoint.encode(sample).rows[:1]]
    batch = Padding(axes, max_length).collate(rows)
    graph = _graph(endpoint, {name: f"B{own}" for name, own in axes.items()}, batch)
    model = endpoint.build(fuse=graph.fuse, **_STATIC_SHAPES)
    step = functools.partial(endpoint.predict, model)
    reference = BatchRunner(step, endpoint.replicas, axes, max_length, _BATCH_SIZE)
    reference.expect_few()  # Eagerly, so that a calibration sees the values.
    watched = _ordinary_rows(endpoint, examples) if options.quantize else []
    scorer = Scorer(endpoint, examples, reference) if examples else None
    path = files.join(draft, MODEL_FILES[endpoint.options.format])
    backbone = getattr(model, "backbone", model)
    if graph.most_kept_keys:
        backbone.positions.keep(min(max_length, graph.most_kept_keys), as_arrays=True)
    attempts = _attempts(
        path,
        graph,
        LargeWeights(backbone),
        step,
        options,
        lambda: reference(watched) if watched else [],
    )
    for precision, expected in attempts:
        runner, error = open_runner(draft, axes, _BATCH_SIZE), None
        if options.quantize:
            error = output_error(runner(watched), expected, unit)
        else:
            check_float_outputs(rows, reference, runner, unit)
        check, fault = _judged(runner, scorer, error, options)
        if not fault:
            return _Written(precision, check, runner.signatures())
    raise XLNetError(fault)


def _write_generator(path: str, endpoint: Endpoint, options: PortableOptions) -> _Written:
    source, tokenizer = endpoint.source, endpoint.tokenizer
    graph = _graph(endpoint, *generator.inputs_of(source.config))
    own = source.backbone_options() | _STATIC_SHAPES | {"fuse": graph.fuse}
    model = build_model(
        source.config, endpoint.replicas, XLNetLanguageModel, source.checkpoint, **own
    )
    step = generator.GeneratorStep(model, tokenizer.vocabulary_size)
    outputs = functools.partial(
        generator.outputs_to_check, config=source.config, tokenizer=tokenizer
    )
    attempts = _attempts(path, graph, step.weights, step, options, lambda: outputs(step.run_now))
    for precision, expected in attempts:
        runner, error = OnnxRunner(path, {}, _BATCH_SIZE), None
        found = outputs(runner.run)
        if options.quantize:
            error = output_error(found, expected, unit=1.0)
        else:
            for pair in zip(found, expected, strict=True):
                check_close(*pair, unit=1.0)
        check, fault = _judged(runner, None, error, options)
        if not fault:
            return _Written(precision, check, runner.signatures())
    raise XLNetError(f"{fault} For vectors without generation, give {flag('backbone_only', True)}.")


def _graph(endpoint: Endpoint, axes: Axes, batch: Batch) -> Graph:
    module, name = _GRAPHS[endpoint.options.format]
    graph_type = getattr(imported(f"{__package__}.{module}", endpoint.options.format), name)
    return graph_type(axes, batch, endpoint.max_length)


def _attempts(
    path: str,
    graph: Graph,
    weights: LargeWeights,
    step: Step,
    options: PortableOptions,
    run_float: Callable[[], list[Outputs]],
) -> Iterator[tuple[Precision, list[Outputs]]]:
    """Writes `step` to `path` at one precision after another, and yields each once it is there.

    With each go the outputs of `run_float`, which calls `step` eagerly for the calibration.
    """
    asked, sizes = Precision(options.quantize, options.float_matrices), weights.sizes()
    asked.check(sizes)
    calibration = Calibration()
    with weights.left_to(calibration.lookup, calibration.product):
        expected = run_float()
    graph.trace(weights, step, calibration.inputs() if options.quantize else {})
    for precision in _precisions(asked, calibration, sizes):
        files.write_bytes(path, graph.serialized(precision))
        yield precision, expected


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
) -> tuple[_Check, str]:
    """Returns the check, and why the export fails it, if it does."""
    check: _Check = {}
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
