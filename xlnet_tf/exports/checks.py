"""A SavedModel's checks: the server's rules, and requests with the answers that Python gives."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef

from xlnet_tf.data.rows import Batch, Padding
from xlnet_tf.exports.client import Request, serialized_examples, text_inputs
from xlnet_tf.exports.endpoint import PREDICT, Endpoint, Sample, Variant
from xlnet_tf.exports.signatures import (
    API_EXAMPLES,
    DEFAULT,
    EXAMPLES,
    IDS,
    WITH_MEMORY,
    with_length,
)

_TOLERANCE = 1e-4
_MASKED = 1e5
"""Numbers beyond this many units stand for "impossible", and say nothing of an output's scale."""
_TEXT_OPS = {"SentencepieceOp", "SentencepieceTokenizeOp", "SentencepieceTokenizeWithOffsetsOp"}
"""The ops of TensorFlow Text that an export may use. The server links them."""
_REST_TYPES = (tf.string, tf.bool, tf.int32, tf.int64, tf.float32, tf.float64)

Expected = Sequence[Mapping[str, object]]


class Check(NamedTuple):
    request: Request
    expected: Expected
    """For each row of the request, outputs without their padding. Other keys are passed over."""

    def pairs(self, outputs: Batch) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """Yields the place of each expected value, what `outputs` has there, and the value."""
        for index, row in enumerate(self.expected):
            for name in filter(outputs.__contains__, row):
                wanted = _as_output(row[name])
                unpadded: tuple = (index, *map(slice, wanted.shape), ...)
                where = f"{name} of {self.request.signature}, row {index},"
                yield where, outputs[name][unpadded], wanted

    def faults(self, outputs: Batch, unit: float = 1.0) -> Iterator[str]:
        """Describes each value that is off by more than 1e-4 of its scale, or of `unit`."""
        for name, output in outputs.items():
            if output.dtype.kind == "f" and not np.isfinite(output).all():  # JSON has no NaN.
                yield f"{name} of {self.request.signature} is not finite"
        for where, found, wanted in self.pairs(outputs):
            if not _agree(found, wanted, unit):
                yield f"{where} is {found.tolist()!r:.80} and not {wanted.tolist()!r:.80}"


def graph_faults(meta_graph: MetaGraphDef) -> Iterator[str]:
    """Only ops that the stock server links; no XLA, which is off in it; types that REST carries."""
    functions = meta_graph.graph_def.library.function
    nodes = [*meta_graph.graph_def.node, *(n for f in functions for n in f.node_def)]
    known = _TEXT_OPS | {function.signature.name for function in functions}
    for op in sorted({node.op for node in nodes} - known):
        if not hasattr(tf.raw_ops, op) or "PyFunc" in op or op.startswith("Xla"):
            yield f"the server has no op {op}"
    parts = (*nodes, *functions)
    if any("_XlaMustCompile" in part.attr and part.attr["_XlaMustCompile"].b for part in parts):
        yield "a function must be compiled by XLA"
    for name, tensor in meta_graph.signature_def[DEFAULT].outputs.items():
        if tf.as_dtype(tensor.dtype) not in _REST_TYPES:
            yield f"{name} is {tf.as_dtype(tensor.dtype).name}"


def checks(endpoint: Endpoint, rows: slice = slice(None)) -> list[Check]:
    """Returns a check of each signature, the default first, with these `rows` of its samples."""
    samples = endpoint.samples()[rows]
    of_ids = id_checks(endpoint, samples)
    if endpoint.inputs:
        return [*_text_checks(endpoint, samples, of_ids), *of_ids, *_of_companions(endpoint, rows)]
    (_, ids), expected = of_ids[0]
    variants = [
        Check(Request(key, ids), _varied(variant, expected))
        for key, variant in endpoint.variants().items()
        if variant.fits_ids
    ]
    return [Check(Request(DEFAULT, ids), expected), *of_ids, *variants]


def id_checks(endpoint: Endpoint, samples: Sequence[Sample]) -> list[Check]:
    """Returns the check of ids, and of ids with the memory that it gives, if it gives any."""
    rows = [row for sample in samples for row in endpoint.encode(sample).rows[:1]]
    batch = Padding(endpoint.axes, endpoint.max_length).collate(rows)
    ids, outputs = with_length(batch), endpoint.run_now(batch)
    found = [Check(Request(IDS, ids), _by_row(outputs))]
    if state := {name: outputs[name] for name in endpoint.state}:
        continued = _by_row(endpoint.run_now(batch | state))
        found.append(Check(Request(WITH_MEMORY[IDS], ids | state), continued))
    return found


def _text_checks(
    endpoint: Endpoint, samples: Sequence[Sample], of_ids: Sequence[Check]
) -> Iterator[Check]:
    text, examples = text_inputs(samples), serialized_examples(samples)
    expected = endpoint.expected(samples)
    yield Check(Request(DEFAULT, text), expected)
    yield Check(Request(EXAMPLES, {EXAMPLES: examples}), expected)
    for key, variant in endpoint.variants().items():
        inputs = text | {name: make(text) for name, make in variant.more_inputs.items()}
        request = Request(key, inputs if variant.method == PREDICT else {API_EXAMPLES: examples})
        yield Check(request, _varied(variant, expected))
    if endpoint.state:  # Python takes memory with ids only.
        (_, inputs), continued = of_ids[-1]
        state = {name: inputs[name] for name in endpoint.state}
        same_state = [{name: row[name] for name in state} for row in continued]
        yield Check(Request(WITH_MEMORY[DEFAULT], text | state), same_state)


def _of_companions(endpoint: Endpoint, rows: slice) -> Iterator[Check]:
    for key, companion in endpoint.companions.items():
        samples = companion.samples()[rows]
        yield Check(Request(key, text_inputs(samples)), companion.expected(samples))


def _varied(variant: Variant, expected: Expected) -> Expected:
    with tf.device("CPU:0"):
        batches = ({name: tf.constant([value]) for name, value in row.items()} for row in expected)
        return [{n: v.numpy()[0] for n, v in variant.outputs(batch).items()} for batch in batches]


def _by_row(outputs: Batch) -> Expected:
    return [dict(zip(outputs, row, strict=True)) for row in zip(*outputs.values(), strict=True)]


def _as_output(value: object) -> np.ndarray:
    array = np.asarray(value)
    if array.dtype.kind != "U":
        return array
    return np.vectorize(str.encode, [object])(np.asarray(value, object))


def _agree(found: np.ndarray, wanted: np.ndarray, unit: float) -> bool:
    if found.shape != wanted.shape:
        return False
    if found.dtype.kind == "f":
        scale = np.abs(wanted).max(initial=unit, where=np.abs(wanted) < _MASKED * unit)
        return np.allclose(found, wanted, rtol=1e-6, atol=_TOLERANCE * scale)
    return found.ravel().tolist() == wanted.ravel().tolist()
