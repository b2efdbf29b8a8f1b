"""Requests that are large, empty or invalid."""

import functools

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import config_pb2

from tests.exports.exports import assert_passes, text_request
from tests.exports.models import MODELS
from xlnet_tf.exports.checks import Check, id_checks
from xlnet_tf.exports.chunks import in_chunks
from xlnet_tf.exports.client import read_warm_up, serialized_examples


def counting_rows(inputs):
    """Gives each row the size of its chunk, and as many columns as the chunk's widest asks for."""
    widths = inputs["width"]
    return {
        "rows": tf.fill(tf.shape(widths), tf.size(widths)),
        "wide": tf.ones([tf.size(widths), tf.reduce_max(widths)]),
    }


def test_chunks_are_filled_in_order_and_padded_to_the_widest():
    inputs, shares = {"width": tf.constant([1, 1, 3, 2, 1])}, tf.constant([0.5, 0.5, 7, 0.5, 0.6])
    outputs = in_chunks(counting_rows, inputs, shares, 20, {"wide": -1.0})
    assert outputs["rows"].numpy().tolist() == [2, 2, 1, 1, 1]
    assert outputs["wide"].numpy().sum(1).tolist() == [-1, -1, 3, 1, -1]
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"at most 19 values, not\W+20"):
        in_chunks(counting_rows, inputs, shares, 19, {})


@pytest.mark.parametrize("name", [name for name in MODELS if name != "ids_only"])
def test_a_request_of_many_chunks_is_answered_row_by_row(exported, name):
    endpoint, _, _, ask = exported(name)
    *short, long = endpoint.samples()
    # The first chunk is narrower than the last, in tokens and in options.
    samples, counts = [short[1], long, *short], [140, 1, 1, 1, 1, 1]
    request = text_request(np.repeat(samples, counts))
    outputs = ask(request)
    assert_passes(Check(request, np.repeat(endpoint.expected(samples), counts)), outputs)
    if name == "race":
        assert (outputs["logits"][:140, 2] < -1e29).all()


@pytest.mark.parametrize("name", ["pairs", "race"])
def test_ids_of_many_chunks_are_answered_row_by_row(exported, name):
    endpoint, _, _, ask = exported(name)
    [(request, expected)] = id_checks(endpoint, endpoint.samples())
    inputs = dict(request.inputs)
    for key in ("token_ids", "segment_ids"):
        inputs[key] = np.pad(inputs[key], [(0, 0)] * (inputs[key].ndim - 1) + [(0, 950)])
    assert 1 < 2**23 / endpoint.working_values(inputs) < len(expected)
    assert_passes(Check(request, expected), ask(request._replace(inputs=inputs)))


@pytest.mark.parametrize("name", ["pairs", "race", "backbone"])
def test_what_is_cut_before_tokenizing_changes_no_answer(exported, name):
    endpoint, _, _, ask = exported(name)
    first, *_, long = endpoint.samples()
    field = next(iter(endpoint.inputs))
    read_whole, huge = ((long[field] + " ") * times for times in (50, 10_000))
    assert len(read_whole.encode()) < endpoint.limits.bytes_read < len(huge)
    outputs = ask(text_request([first | {field: text} for text in (read_whole, huge)]))
    for key, (one, other) in outputs.items():
        assert_passes(
            Check(text_request([first]), [{key: one}]), {key: np.array([other], outputs[key].dtype)}
        )


@pytest.mark.parametrize("name", ["pairs", "long_text", "squad", "race", "tagging", "backbone"])
def test_a_string_whose_words_lie_beyond_the_bytes_that_are_read_is_refused(exported, name):
    endpoint, _, _, ask = exported(name)
    first, *_, long = endpoint.samples()
    spaces = " " * endpoint.limits.bytes_read
    for field in endpoint.inputs:
        text = f"the name{spaces}of a class"
        with pytest.raises(tf.errors.InvalidArgumentError, match="bytes"):
            ask(text_request([long | {field: [text, "a"] if field == "options" else text}]))
    samples = [first | {next(iter(endpoint.inputs)): "a".rjust(len(spaces))}]
    request = text_request(samples)
    assert_passes(Check(request, endpoint.expected(samples)), ask(request))


def test_the_end_of_a_huge_question_or_option_is_read(exported):
    endpoint, _, _, ask = exported("race")
    first, words = endpoint.samples()[0], "the name of a class " * 1000
    changes = [{"question": words}, {"question": "_ " + words}, {"options": ["a", words + "ends"]}]
    samples = [first | change for change in changes]
    request = text_request(samples)
    assert_passes(Check(request, endpoint.expected(samples)), ask(request))


@pytest.mark.parametrize("name", [*MODELS, "fixed_tagging"])
def test_an_empty_batch_gets_an_empty_answer(exported, name):
    _, version, _, ask = exported(name)
    for request in read_warm_up(version):
        outputs = ask(request._replace(inputs={k: v[:0] for k, v in request.inputs.items()}))
        usual = ask(request)
        assert {k: (len(v), v.ndim) for k, v in outputs.items()} == {
            k: (0, v.ndim) for k, v in usual.items()
        }


@functools.cache
def unchecked(loaded, key, *names):
    """Returns a signature as the server calls it, without the check of shapes in Python's `run`."""
    signature = loaded.meta_graph.signature_def[key]
    options = config_pb2.CallableOptions(
        feed=[signature.inputs[name].name for name in names],
        fetch=[tensor.name for tensor in signature.outputs.values()],
    )
    return loaded.session._make_callable_from_options(options)


def strings(*shape, text=b"a"):
    return np.full(shape, text, object)


def integers(*shape, value=1):
    return np.full(shape, value, np.int32)


IDS = {"token_ids": integers(2, 4), "segment_ids": integers(2, 4), "length": integers(2, value=4)}
TEXT = {"text": strings(2), "text_pair": strings(2)}
RACE = {"context": strings(2), "question": strings(2), "options": strings(2, 3)}
MEMORY = {"memory": np.zeros((2, 2, 5, 32), np.float32), "memory_mask": np.zeros((2, 5), bool)}
CONTINUED = IDS | MEMORY | {"reuse_len": integers(2)}
MANY_OPTIONS = serialized_examples([{"context": "", "question": "", "options": [""] * 65}])


def ids_of_width(width):
    return IDS | dict.fromkeys(["token_ids", "segment_ids"], integers(2, width))


INVALID = {
    "token_ids must be from 0 to 499, not -1": (
        "pairs",
        "ids",
        IDS | {"token_ids": integers(2, 4, value=-1)},
    ),
    "token_ids must be from 0 to 499, not 500": (
        "pairs",
        "ids",
        IDS | {"token_ids": integers(2, 4, value=500)},
    ),
    "length must be from 1 to the width of token_ids, not 5": (
        "pairs",
        "ids",
        IDS | {"length": integers(2, value=5)},
    ),
    "length must be from 1 to the width of token_ids, not 0": (
        "pairs",
        "ids",
        IDS | {"length": integers(2, value=0)},
    ),
    "segment_ids (B x T) must have the same T, not 4 3": (
        "pairs",
        "ids",
        IDS | {"segment_ids": integers(2, 3)},
    ),
    "length (B) must have the same B, not 2 1": ("pairs", "ids", IDS | {"length": integers(1)}),
    "token_ids (B x T) has the wrong number of axes": (
        "pairs",
        "ids",
        IDS | {"token_ids": integers(4)},
    ),
    "token_ids may have at most 2048 tokens a row, not 2049": ("pairs", "ids", ids_of_width(2049)),
    "token_ids may have at most 24 tokens a row, not 25": (
        "fixed_tagging",
        "ids",
        ids_of_width(25),
    ),
    "token_ids must have an id in each row": ("tagging", "ids", ids_of_width(0)),
    "text (B) and text_pair (B) must have the same B, not 2 1": (
        "pairs",
        "serving_default",
        TEXT | {"text_pair": strings(1)},
    ),
    "text (B) has the wrong number of axes": (
        "pairs",
        "serving_default",
        TEXT | {"text": strings(2, 1)},
    ),
    "text may have at most 4096 rows, not 4097": (
        "pairs",
        "serving_default",
        dict.fromkeys(TEXT, strings(4097)),
    ),
    "a string in text may have at most 16777216 bytes, not 16777217": (
        "pairs",
        "serving_default",
        TEXT | {"text": np.array([b"a" * (2**24 + 1), b""], object)},
    ),
    "text_pair (data type: string) is required": (
        "pairs",
        "classify",
        {"inputs": serialized_examples([{"text": "a"}])},
    ),
    "options may have at most 64 options a row, not 65": (
        "race",
        "serving_default",
        RACE | {"options": strings(2, 65)},
    ),
    "may have at most 64 options a row, not 65": ("race", "examples", {"examples": MANY_OPTIONS}),
    "num_options must be from 1 to the width of options, not 4": (
        "race",
        "with_num_options",
        RACE | {"num_options": integers(2, value=4)},
    ),
    "memory_mask (B x M) must have the same M, not 5 4": (
        "backbone",
        "ids_with_memory",
        CONTINUED | {"memory_mask": np.zeros((2, 4), bool)},
    ),
    "memory (B x L x M x D) must have L = 2, not 1": (
        "backbone",
        "ids_with_memory",
        CONTINUED | {"memory": MEMORY["memory"][:, :1]},
    ),
    "memory must hold no NaN": (
        "backbone",
        "ids_with_memory",
        CONTINUED | {"memory": MEMORY["memory"] * np.nan},
    ),
    "reuse_len must be 0 or more, not -1": (
        "backbone",
        "ids_with_memory",
        CONTINUED | {"reuse_len": integers(2, value=-1)},
    ),
}


@pytest.mark.parametrize("message", INVALID)
def test_an_invalid_request_is_told_the_input_and_the_rule(exported, message):
    name, signature, inputs = INVALID[message]
    with pytest.raises(tf.errors.InvalidArgumentError) as refusal:
        unchecked(exported(name).ask, signature, *sorted(inputs))(*map(inputs.get, sorted(inputs)))
    assert message in refusal.value.message.replace("] [", " ")
