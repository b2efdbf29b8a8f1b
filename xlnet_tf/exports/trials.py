"""Requests to every signature of an export, each with the answer that Python gives."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from xlnet_tf.data.rows import Padding
from xlnet_tf.exports.endpoint import PREDICT, Endpoint, Variant
from xlnet_tf.exports.request import Arrays, Request, Sample, serialized_examples, text_inputs
from xlnet_tf.exports.signatures import (
    API_EXAMPLES,
    DEFAULT,
    EXAMPLES,
    IDS,
    WITH_MEMORY,
    with_length,
)

TOLERANCE = 1e-4
_MASKED = 1e5
"""Numbers beyond this stand for "impossible", and say nothing of an output's scale."""

Expected = Sequence[Mapping[str, Any]]


class Trial(NamedTuple):
    request: Request
    expected: Expected
    """For each row of the request, outputs without their padding."""

    def pairs(self, outputs: Arrays) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """Yields the place of each expected value, what `outputs` has there, and the value."""
        for index, row in enumerate(self.expected):
            for name, value in row.items():
                wanted = _as_output(value)
                unpadded: Any = (index, *map(slice, wanted.shape), ...)
                where = f"{name} of {self.request.signature}, row {index},"
                yield where, outputs[name][unpadded], wanted

    def differences(self, outputs: Arrays) -> Iterator[str]:
        """Describes each value that is off by more than `TOLERANCE` of its scale, or of 1."""
        for where, found, wanted in self.pairs(outputs):
            if not _agree(found, wanted):
                yield f"{where} is {found.tolist()!r:.80} and not {wanted.tolist()!r:.80}"


def trials(endpoint: Endpoint, rows: slice = slice(None)) -> list[Trial]:
    """Returns a trial of each signature, the default first, with these `rows` of its samples."""
    samples = endpoint.samples()[rows]
    of_ids = id_trials(endpoint, samples)
    if not endpoint.options.ids_only:
        return [*_text_trials(endpoint, samples, of_ids), *of_ids, *_of_companions(endpoint, rows)]
    (_, ids), expected = of_ids[0]
    variants = [
        Trial(Request(key, ids), _varied(variant, expected))
        for key, variant in endpoint.variants.items()
        if variant.fits_ids
    ]
    return [Trial(Request(DEFAULT, ids), expected), *of_ids, *variants]


def id_trials(endpoint: Endpoint, samples: Sequence[Sample]) -> list[Trial]:
    """Returns the trial of ids, and of ids with the memory that it gives, if it gives any."""
    rows = [endpoint.rows(sample)[0] for sample in samples]
    batch = Padding(endpoint.axes, endpoint.max_length).collate(rows)
    ids, outputs = with_length(batch), _forward(endpoint, batch)
    found = [Trial(Request(IDS, ids), _by_row(outputs))]
    if state := {name: outputs[name] for name in endpoint.state}:
        continued = _by_row(_forward(endpoint, batch | state))
        found.append(Trial(Request(WITH_MEMORY[IDS], ids | state), continued))
    return found


def _text_trials(
    endpoint: Endpoint, samples: Sequence[Sample], of_ids: Sequence[Trial]
) -> Iterator[Trial]:
    text, examples = text_inputs(samples), serialized_examples(samples)
    expected = endpoint.expected(samples)
    yield Trial(Request(DEFAULT, text), expected)
    yield Trial(Request(EXAMPLES, {EXAMPLES: examples}), expected)
    for key, variant in endpoint.variants.items():
        inputs = variant.request(text) if variant.method == PREDICT else {API_EXAMPLES: examples}
        yield Trial(Request(key, inputs), _varied(variant, expected))
    if endpoint.state:  # Python takes memory with ids only.
        (_, inputs), continued = of_ids[-1]
        state = {name: inputs[name] for name in endpoint.state}
        same_state = [{name: row[name] for name in state} for row in continued]
        yield Trial(Request(WITH_MEMORY[DEFAULT], {**text, **state}), same_state)


def _of_companions(endpoint: Endpoint, rows: slice) -> Iterator[Trial]:
    for key, companion in endpoint.companions.items():
        samples = companion.samples()[rows]
        yield Trial(Request(key, text_inputs(samples)), companion.expected(samples))


def _varied(variant: Variant, expected: Expected) -> Expected:
    def vary(row: Mapping[str, Any]) -> dict[str, Any]:
        with tf.device("CPU:0"):
            outputs = variant.outputs({name: tf.constant([value]) for name, value in row.items()})
        return {name: values.numpy()[0] for name, values in outputs.items()}

    return [vary(row) for row in expected]


def _forward(endpoint: Endpoint, batch: Arrays) -> dict[str, np.ndarray]:
    with tf.device("CPU:0"):
        outputs = endpoint.forward({name: tf.constant(array) for name, array in batch.items()})
    return {name: output.numpy() for name, output in outputs.items()}


def _by_row(outputs: Arrays) -> Expected:
    return [dict(zip(outputs, row, strict=True)) for row in zip(*outputs.values(), strict=True)]


def _as_output(value: Any) -> np.ndarray:
    array = np.asarray(value)
    if array.dtype.kind != "U":
        return array
    return np.vectorize(str.encode, [object])(np.asarray(value, object))


def _agree(found: np.ndarray, wanted: np.ndarray) -> bool:
    if found.shape != wanted.shape:
        return False
    if found.dtype.kind == "f":
        scale = np.abs(wanted).max(initial=1, where=np.abs(wanted) < _MASKED)
        return np.allclose(found, wanted, rtol=1e-6, atol=TOLERANCE * scale)
    return found.ravel().tolist() == wanted.ravel().tolist()
