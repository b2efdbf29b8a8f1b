"""Writes an export for ONNX Runtime or LiteRT, and checks it there against the float model."""

import dataclasses
import functools
import logging
from collections.abc import Sequence

import numpy as np

from xlnet_tf import files
from xlnet_tf.checkpoints.about import last_name
from xlnet_tf.data.rows import Padding, Row
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.exports import versions
from xlnet_tf.exports.endpoint import Endpoint
from xlnet_tf.exports.options import PortableOptions
from xlnet_tf.exports.portable.graph import Graph, named_matrices
from xlnet_tf.exports.portable.precision import Precision
from xlnet_tf.inference.batching import Runner
from xlnet_tf.inference.export_folder import MODEL_FILES
from xlnet_tf.inference.predictor import Predictor
from xlnet_tf.inference.runner import BatchRunner
from xlnet_tf.inference.runtimes import imported, open_runner
from xlnet_tf.task import Task

_log = logging.getLogger(__name__)

_GRAPHS = {"onnx": ("onnx_graph", "OnnxGraph"), "litert": ("litert_graph", "LiteRTGraph")}
_BATCH_SIZE = 16
_TOLERANCE = 1e-3
"""Well above the rounding of a deep model in float32."""


@dataclasses.dataclass(frozen=True)
class Comparison:
    """An export beside its float model, on the same examples."""

    examples: int
    metric: str
    float_score: float
    export_score: float
    drop: float
    """The difference of the two, out of 1."""
    agreement: float
    """The share of the examples with the same answer; for numbers, their correlation."""

    def __str__(self) -> str:
        return (
            f"{self.metric} is {self.float_score:.4f} for the float model and "
            f"{self.export_score:.4f} for the export. Their agreement on {self.examples:,} "
            f"examples is {self.agreement:.4f}."
        )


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
    precision = Precision(options.quantize, options.float_matrices)
    precision.check({name: np.prod(w.shape) for name, w in named_matrices(backbone).items()})

    def write(draft: str) -> None:
        graph.trace(backbone, step)
        files.write_bytes(files.join(draft, MODEL_FILES[format_name]), graph.serialized(precision))
        runner = open_runner(draft, axes, _BATCH_SIZE)
        if not options.quantize:
            _check_outputs(rows, reference, runner)
        check = (
            _checked(_compare(endpoint, examples, reference, runner), options) if examples else {}
        )
        limits = {"max_length": max_length} if format_name == "litert" else {}
        settings = dataclasses.asdict(precision)
        versions.describe(draft, endpoint, settings, limits, runner.signatures(), check)

    _log.info("Exporting to %s, and checking the result.", format_name)
    version = versions.publish(endpoint.options.export_dir, write, format_name)
    if options.quantize and not examples:
        _log.warning("What int8 loses is unmeasured. Export with %s.", flag("check_file"))
    return version


def _check_outputs(rows: Sequence[Row], reference: Runner, export: Runner) -> None:
    """Gives Keras and a float export the same padded batches: each row, and as many as fit."""
    for some in (*([row] for row in rows), rows[: export.rows_a_batch(rows[0])]):
        batch = export.padding(some).collate(some)
        outputs = export.run_batch(batch)
        for name, expected in reference.run_batch(batch).items():
            if expected.dtype.kind != "f":  # Positions, which change places if their scores tie.
                continue
            found, same_shape = outputs[name], outputs[name].shape == expected.shape
            if not (same_shape and np.allclose(found, expected, _TOLERANCE, _TOLERANCE)):
                raise XLNetError(
                    f"The export failed its check, and was not published: its {name} are "
                    f"{found.tolist()!r:.80}, and the model's {expected.tolist()!r:.80}."
                )


def _compare(
    endpoint: Endpoint, examples: Sequence, reference: Runner, export: Runner
) -> Comparison:
    if endpoint.task:
        return _by_score(endpoint.task, examples, reference, export)
    rows = [endpoint.encode({"text": text}).rows[0] for text in examples]
    ours, theirs = (np.array([o["pooled"] for o in run(rows)]) for run in (reference, export))
    norms = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1)
    mean = float(np.mean((ours * theirs).sum(1) / norms))
    return Comparison(len(examples), "cosine", 1.0, mean, 1 - mean, mean)


def _by_score(task: Task, examples: Sequence, reference: Runner, export: Runner) -> Comparison:
    metric = task.main_metric
    both = [Predictor(task, run).all_answers(examples) for run in (reference, export)]
    before, after = (task.score(examples, answers)[metric] for answers in both)
    ours, theirs = ([task.decision(answer) for answer in answers] for answers in both)
    if isinstance(ours[0], float) and np.ptp(ours) and np.ptp(theirs):
        agreement = np.corrcoef(ours, theirs)[0, 1]
    else:
        agreement = np.mean([one == other for one, other in zip(ours, theirs, strict=True)])
    drop = (before - after) / task.best_score
    return Comparison(len(examples), metric, before, after, drop, float(agreement))


def _checked(comparison: Comparison, options: PortableOptions) -> dict[str, object]:
    """Returns what the description keeps of a comparison, unless the export lost too much."""
    _log.info("On %s: %s", options.check_file, comparison)
    if comparison.drop > options.max_score_drop:
        raise XLNetError(
            f"The export loses {comparison.drop:.4g} of {comparison.metric}, and was not "
            f"published. Raise {flag('max_score_drop')}, which is {options.max_score_drop}."
        )
    return {"data": last_name(str(options.check_file)), **dataclasses.asdict(comparison)}
