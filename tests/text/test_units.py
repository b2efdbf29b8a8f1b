import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xlnet_tf.text.offsets import encode_with_offsets
from xlnet_tf.text.tokenizer import XLNetTokenizer
from xlnet_tf.text.units import split_units

TEXTS = st.lists(
    st.sampled_from([*"ab ,.\n½é語\u0301\u200b\x07", "``", "  ", "statement", "1994,"]), max_size=25
).map("".join)


@pytest.fixture(scope="module")
def tokenizer(tiny_vocabulary):
    return XLNetTokenizer.from_file(tiny_vocabulary)


@given(text=TEXTS, room=st.integers(1, 6), pretokenized=st.booleans())
def test_words_get_their_pieces_mean_wherever_segments_end(tokenizer, text, room, pretokenized):
    units = split_units(tokenizer, text, "word", None, pretokenized)
    pieces = encode_with_offsets(tokenizer, text)
    vectors = np.random.default_rng(0).normal(size=(len(units.ids), 2))
    segments = (vectors[start : start + room] for start in range(0, len(vectors) or 1, room))
    for span, found in zip(units.spans, np.concatenate([*units.means(segments)]), strict=True):
        ends = pieces.overlapping(*span)
        expected = vectors[ends[0] : ends[1] + 1].mean(0) if ends else 0
        np.testing.assert_allclose(found, expected, atol=1e-6)
    words = [text[start:end] for start, end in units.spans]
    assert words == text.split() if pretokenized else "".join(words) == "".join(text.split())


def test_a_word_that_is_cut_off_is_left_out(tokenizer):
    most_ids = len(tokenizer.encode("the value")) + 1
    units = split_units(tokenizer, "the value zigzags", "word", most_ids, False)
    assert (units.spans.tolist(), units.truncated) == ([[0, 3], [4, 9]], True)
