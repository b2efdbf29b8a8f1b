import itertools
import tracemalloc

import numpy as np
import pytest

from tests import support
from xlnet_tf.errors import XLNetError
from xlnet_tf.inference.vectorizer import XLNetVectorizer
from xlnet_tf.model.backbone import XLNetBackbone
from xlnet_tf.text.packing import pack

pytestmark = pytest.mark.slow

D = support.TINY.d_model
ROOM, MEM_LEN = 14, 20
SHORT = ["the value", "", "a list, or not", "x"]
LONG = "Assignment statements are used to (re)bind names to values, and to modify attributes."
TEXTS = [*SHORT[:2], LONG, *SHORT[2:]]


def load(release, **options):
    return XLNetVectorizer.from_checkpoint(release, max_seq_length=ROOM + 2, **options)


@pytest.fixture(scope="module")
def vectorizer(tiny_release):
    return load(tiny_release, layers=[0, -2, -1], mem_len=MEM_LEN, batch_size=3)


@pytest.fixture(scope="module")
def expected(tiny_release, vectorizer):
    """For each text, each segment's [T, 3 x D] from the plain backbone, with <sep> and <cls>."""
    backbone = XLNetBackbone.from_checkpoint(tiny_release, mem_len=MEM_LEN, reuse_len=ROOM)

    def segments(ids):
        memory = None
        for start in range(0, len(ids) or 1, ROOM):
            inputs = {name: row[None] for name, row in pack(ids[start : start + ROOM]).items()}
            outputs = backbone({**inputs, "memory": memory}, layer_inputs=True)
            memory = outputs["memory"]
            yield np.concatenate([*outputs["layer_inputs"][0], outputs["hidden"][0]], -1)

    found = [list(segments(vectorizer.tokenizer.encode(text))) for text in TEXTS]
    assert [len(parts) > 2 for parts in found] == [text == LONG for text in TEXTS]
    return found


def test_token_vectors_are_the_backbone_s_in_the_texts_order(vectorizer, expected):
    for text, found, segments in zip(TEXTS, vectorizer.tokens(TEXTS), expected, strict=True):
        vectors = np.concatenate([segment[:-2] for segment in segments])
        np.testing.assert_allclose(found["vectors"], vectors, atol=1e-5)
        assert found["tokens"] == vectorizer.tokenizer.pieces(vectorizer.tokenizer.encode(text))
        slices = [
            text[start:end] for start, end in zip(found["starts"], found["ends"], strict=True)
        ]
        assert slices == [token.lstrip("▁") for token in found["tokens"]]
        assert not found["truncated"]


def test_a_word_is_the_mean_of_its_pieces(vectorizer):
    [words], [tokens] = vectorizer.words([LONG]), vectorizer.tokens([LONG])
    assert words["words"][4:9] == ["to", "(", "re", ")", "bind"]
    for start, end, vector in zip(words["starts"], words["ends"], words["vectors"], strict=True):
        inside = np.less(tokens["starts"], end) & np.greater(tokens["ends"], start)
        np.testing.assert_allclose(vector, tokens["vectors"][inside].mean(0), atol=1e-6)


@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_segments_are_pooled_and_count_by_their_length(tiny_release, expected, pooling):
    model = load(tiny_release, layers=[2, 0], mem_len=MEM_LEN, pooling=pooling)
    found = model.pooled(TEXTS)
    assert (found.shape, found.dtype) == ((len(TEXTS), 2 * D), np.float32)
    for vector, segments in zip(found, expected, strict=True):
        pooled = [segment.mean(0) if pooling == "mean" else segment[-1] for segment in segments]
        mean = np.average(pooled, 0, [len(segment) - 2 or 1 for segment in segments])
        np.testing.assert_allclose(vector, np.r_[mean[2 * D :], mean[:D]], atol=1e-5)


def test_without_memory_a_long_text_is_truncated_and_reported(tiny_release, expected, caplog):
    _, found = load(tiny_release).tokens([SHORT[0], LONG])
    assert found["truncated"]
    np.testing.assert_allclose(found["vectors"], expected[2][0][:ROOM, -D:], atol=1e-5)
    assert "truncated at max_seq_length 16 (first: number 2" in caplog.text


def test_a_long_text_s_vectors_are_never_all_held(vectorizer):
    text = " ".join([LONG] * 40)
    list(itertools.chain(*(parts for _, parts in vectorizer.stream([LONG], "token"))))  # Traces.
    _, parts = next(vectorizer.stream([text], "token"))
    tracemalloc.start()
    try:
        total = sum(part.nbytes for part in parts)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < total / 2


def test_no_texts_give_no_rows(vectorizer):
    assert vectorizer.pooled([]).shape == (0, 3 * D)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layers": [3]}, "no layer 3"),
        ({"layers": [-4]}, "no layer -4"),
        ({"layers": [0.5]}, "whole numbers"),
        ({"memlen": 8}, "Did you mean 'mem_len'"),
    ],
)
def test_bad_options_are_refused(tiny_release, options, message):
    with pytest.raises(XLNetError, match=message):
        load(tiny_release, **options)


@pytest.mark.parametrize(("texts", "message"), [("a", "takes a list"), ([None], "a string")])
def test_what_is_not_a_list_of_strings_is_refused(vectorizer, texts, message):
    with pytest.raises(XLNetError, match=message):
        vectorizer.pooled(texts)
