"""What holds for every export."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from tests import support
from tests.exports.exports import ask_in_fresh_process, assert_passes, text_request
from tests.exports.models import MODELS, dev_samples
from xlnet_tf.exports.checks import Check, checks, graph_faults, id_checks
from xlnet_tf.exports.client import read_warm_up

WITH_TEXT = [name for name in MODELS if name != "ids_only"]
OUTPUTS = {
    "pairs": "logits probabilities label",
    "multi_label": "logits probabilities label",
    "long_text": "logits probabilities label",
    "squad": "answer start end score no_answer null_odds",
    "race": "logits probabilities choice",
    "tagging": "tags starts ends length",
    "ranking": "logits",
    "backbone": "pooled hidden length memory memory_mask",
}
OTHER_SIGNATURES = {
    **dict.fromkeys(["pairs", "multi_label", "long_text"], "classify"),
    "ranking": "regress",
    "race": "with_num_options",
    "backbone": "with_memory ids_with_memory pooled fill_mask",
}


def assert_finite_rows(request, outputs):
    assert len({len(rows) for rows in (*request.inputs.values(), *outputs.values())}) == 1
    assert not list(Check(request, []).faults(outputs))


@pytest.fixture(scope="module")
def dev_checks(exported):
    """One row and a mixed batch for each export: of dev data if it is there, and made-up text."""
    found = {}
    for name, model in MODELS.items():
        endpoint, _, ids_only, _ = exported(name)
        samples = endpoint.samples()
        if support.SHARED.is_dir():
            real = dev_samples(support.SHARED / "data", model.data, 12)
            samples = [*filter(endpoint.takes, real), *samples]
        expected = endpoint.expected(samples)
        if ids_only:
            expected = [{"logits": row["logits"]} for row in expected]
            requests = [id_checks(endpoint, part)[0].request for part in (samples[:1], samples)]
        else:
            requests = [text_request(samples[:1]), text_request(samples)]
        found[name] = [Check(requests[0], expected[:1]), Check(requests[1], expected)]
    return found


@pytest.mark.parametrize("tensorflow", ["this", "oldest"])
def test_a_fresh_process_answers_as_predict(exported, dev_checks, tmp_path, tensorflow):
    python = sys.executable if tensorflow == "this" else os.environ.get("XLNET_TF_OLDEST_PYTHON")
    if not python:
        pytest.skip("XLNET_TF_OLDEST_PYTHON names no Python with tensorflow and its text 2.20")
    jobs = []
    for name in MODELS:
        _, version, ids_only, _ = exported(name)
        # Between them, these have every kind of signature.
        warm_up = read_warm_up(version) if name in ("race", "backbone") else []
        warm_up += [r for r in read_warm_up(version) if r.signature in ("classify", "regress")]
        jobs.append((version, not ids_only, [*(t.request for t in dev_checks[name]), *warm_up]))
    found_version, answers = ask_in_fresh_process(python, jobs, tmp_path)
    assert found_version.startswith(tf.__version__ if tensorflow == "this" else "2.20.")
    for name, (_, _, requests), outputs in zip(MODELS, jobs, answers, strict=True):
        for check, own in zip(dev_checks[name], outputs, strict=False):
            assert_passes(check, own)
        for request, own in zip(requests, outputs, strict=True):
            assert_finite_rows(request, own)


@pytest.mark.parametrize("name", MODELS)
def test_the_servers_rules_hold_and_the_warm_up_replays(exported, name):
    endpoint, version, ids_only, loaded = exported(name)
    assert not list(graph_faults(loaded.meta_graph))
    weights = Path(version, "variables/variables.data-00000-of-00001").stat().st_size
    assert 0 <= weights - 4 * endpoint.model.count_params() < 10_000  # The rest is their names.

    signatures = {key for key in loaded.meta_graph.signature_def if not key.startswith("__")}
    expected = {"serving_default", "ids"} | (set() if ids_only else {"examples"})
    assert signatures == expected | set(OTHER_SIGNATURES.get(name, "").split())
    warm_up = read_warm_up(version)
    assert {request.signature for request in warm_up} == signatures
    for request in warm_up:
        assert_finite_rows(request, loaded(request))
        signature = loaded.meta_graph.signature_def[request.signature]
        for tensor in (*signature.inputs.values(), *signature.outputs.values()):
            assert tensor.WhichOneof("encoding") == "name"  # Dense.
            assert tensor.tensor_shape.dim[0].size == -1
            assert tf.as_dtype(tensor.dtype) in (tf.string, tf.bool, tf.int32, tf.float32)
    outputs = loaded.meta_graph.signature_def["serving_default"].outputs
    assert set(outputs) == ({"logits"} if ids_only else {"truncated", *OUTPUTS[name].split()})


@pytest.mark.parametrize("name", WITH_TEXT)
def test_bad_rows_get_finite_answers_and_disturb_no_other(exported, name):
    endpoint, _, _, ask = exported(name)
    good, *others = endpoint.samples()[:3]

    def filled(text):
        return {key: text if isinstance(v, str) else [text, "or"] for key, v in good.items()}

    is_cut = name not in ("long_text", "tagging")  # Those two refuse what they cannot read whole.
    field = "question" if name == "squad" else next(iter(good))
    huge = good | {field: "It was 1994, à Paris. " * (48_000 if is_cut else 1)}
    bad = [*map(filled, ["", " \n", b"\xff\xfe_ cut \xe4\xb8", "\x00\u0301"]), huge]
    request = text_request([good, *bad, *others])
    outputs = ask(request)
    assert_finite_rows(request, outputs)
    assert outputs["truncated"][1:6].tolist() == [False, False, False, False, is_cut]
    for text in (text for v in outputs.values() if v.dtype == object for text in v.ravel()):
        text.decode()  # REST needs valid UTF-8.

    first, *rest = endpoint.expected([good, *others])
    as_python_reads = endpoint.expected([filled(" \n"), filled("\ufffd\ufffd_ cut \ufffd")])
    assert_passes(Check(request, [first, {}, *as_python_reads, {}, {}, *rest]), outputs)


def test_ids_beyond_a_rows_length_change_nothing(exported):
    endpoint, _, _, ask = exported("ids_only")
    [check, *_] = checks(endpoint)
    inputs = dict(check.request.inputs)
    for name in ("token_ids", "segment_ids"):  # As a server that batches requests pads them.
        inputs[name] = np.pad(inputs[name], [(0, 0), (0, 3)], constant_values=999)
    assert_passes(check, ask(check.request._replace(inputs=inputs)))
