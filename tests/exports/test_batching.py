"""Requests that are joined and split by the server's rules get the answers that they get alone."""

from pathlib import Path

import numpy as np
import pytest

from tests.exports.exports import assert_passes
from tests.exports.models import FIXED, MODELS, PADDED
from xlnet_tf.exports.checks import Check, checks
from xlnet_tf.exports.client import Request


def joined(requests):
    """Pads each tensor with its own first element, and concatenates them."""
    inputs = {}
    for name in requests[0].inputs:
        arrays = [request.inputs[name] for request in requests]
        shape = np.max([array.shape[1:] for array in arrays], axis=0).astype(int)
        padded = [np.full((len(a), *shape), a.flat[0], a.dtype) for a in arrays]
        for target, array in zip(padded, arrays, strict=True):
            target[tuple(map(slice, array.shape))] = array
        inputs[name] = np.concatenate(padded)
    return Request(requests[0].signature, inputs)


def in_parts(ask, request, size):
    """Splits a request, and concatenates the answers, which needs them to be of one shape."""
    starts = range(0, len(next(iter(request.inputs.values()))), size)
    parts = [{name: a[i : i + size] for name, a in request.inputs.items()} for i in starts]
    answers = [ask(request._replace(inputs=part)) for part in parts]
    return {name: np.concatenate([answer[name] for answer in answers]) for name in answers[0]}


def as_read(request, outputs):
    """Returns each row of an answer, without what lies beyond the `length` of its ids."""
    rows = [dict(zip(outputs, row, strict=True)) for row in zip(*outputs.values(), strict=True)]
    for row, length in zip(rows, request.inputs.get("length", ()), strict=False):
        if row.get("logits", np.zeros(0)).ndim == 2:  # A tagger's, one a token.
            row["logits"] = row["logits"][:length]
    return rows


def unlike_requests(endpoint):
    """Returns requests by signature, which differ in rows, tokens, options and memory."""
    by_signature = {}
    for rows, positions in [(slice(1, 2), 5), (slice(4, 5), None), (slice(0, 3), 15)]:
        for (signature, inputs), _ in checks(endpoint, rows):
            if "memory" in inputs and positions:
                inputs = dict(inputs)
                inputs["memory"] = inputs["memory"][:, :, -positions:]
                inputs["memory_mask"] = inputs["memory_mask"][:, -positions:]
            by_signature.setdefault(signature, []).append(Request(signature, inputs))
    return by_signature


def widths_vary_in(meta_graph):
    outputs = [t for s in meta_graph.signature_def.values() for t in s.outputs.values()]
    return any(axis.size < 0 for tensor in outputs for axis in tensor.tensor_shape.dim[1:])


def parameters(version):
    lines = Path(version, "batching_params.pbtxt").read_text().splitlines()
    words = [line.replace(":", " ").strip(" }").split() for line in lines if line[0] != "#"]
    return {line[0]: line[-1] for line in words}


@pytest.mark.parametrize("name", MODELS | FIXED)
def test_joined_requests_get_their_own_answers(exported, name):
    endpoint, _, _, ask = exported(name)
    for signature, requests in unlike_requests(endpoint).items():
        if "race" in name and signature == "serving_default":
            continue  # Such an export refuses pad_requests.
        alone = [row for request in requests for row in as_read(request, ask(request))]
        batch = joined(requests)
        assert_passes(Check(batch, alone), ask(batch))
        if name in FIXED:
            assert_passes(Check(batch, alone), in_parts(ask, batch, 2))


@pytest.mark.parametrize("name", MODELS | FIXED)
def test_the_file_allows_only_what_every_signature_survives(exported, name):
    endpoint, version, _, loaded = exported(name)
    found, widths_vary = parameters(version), widths_vary_in(loaded.meta_graph)
    assert widths_vary == (name in ("race", "tagging", "backbone"))
    assert found["pad_variable_length_inputs"] == ("true" if name in PADDED else "false")
    assert found["enable_large_batch_splitting"] == ("true" if name in FIXED else "false")
    assert int(found["max_batch_size"]) == endpoint.limits.rows
    if name in FIXED:
        rows = int(found["max_execution_batch_size"])
        assert rows == (32 if name in PADDED else 1)
        assert rows * int(found["max_enqueued_batches"]) >= endpoint.limits.rows


def test_an_option_that_padding_added_to_ids_is_never_the_best(exported):
    endpoint, _, _, ask = exported("race")
    logits = ask(joined(unlike_requests(endpoint)["ids"]))["logits"]
    assert (logits > -1e29).sum(1).tolist() == [2, 3, 3, 2, 3]


def test_memory_that_is_empty_or_partly_filled_survives_padding(exported):
    ask = exported("backbone").ask
    text = np.array([b"the name of the class", b"", b"a"], object)
    first = ask(Request("serving_default", {"text": text}))

    def continuing(rows, start):
        memory, mask = first["memory"][rows, :, start:], first["memory_mask"][rows, start:]
        return Request("with_memory", {"text": text, "memory": memory, "memory_mask": mask})

    requests = [continuing(rows, start) for rows in ([0, 1, 2], [1, 2, 0]) for start in (0, 57, 59)]
    alone = [row for request in requests for row in as_read(request, ask(request))]
    assert_passes(Check(joined(requests), alone), ask(joined(requests)))

    without_positions = continuing([0, 1, 2], 60)
    assert_passes(
        Check(without_positions, as_read(without_positions, first)), ask(without_positions)
    )
