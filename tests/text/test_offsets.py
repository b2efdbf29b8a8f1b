import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from xlnet_tf.text.offsets import encode_with_offsets
from xlnet_tf.text.tokenizer import XLNetTokenizer

MODES = [{}, {"uncased": True}, {"keep_accents": True}, {"keep_accents": True, "uncased": True}]
AWKWARD = [*"ab1,. \n\t`'é½ﬁİΣ中ع´…▁ﷺ한，\xa0\u0301\ufeff\u200b\x00\x1c\ud800😀", "1994,", " the"]


@pytest.fixture(scope="module", params=MODES, ids=str)
def tokenizer(request, tiny_vocabulary):
    return XLNetTokenizer.from_file(tiny_vocabulary, **request.param)


def slices(tokenizer, text):
    _, starts, ends = encode_with_offsets(tokenizer, text)
    return [text[start:end] for start, end in zip(starts, ends, strict=True)]


@settings(max_examples=300)
@given(text=st.lists(st.sampled_from(AWKWARD), max_size=12).map("".join) | st.text())
def test_offsets_are_ordered_slices_without_outer_whitespace(tokenizer, text):
    ids, starts, ends = encode_with_offsets(tokenizer, text)
    assert ids == tokenizer.encode(text)
    assert np.all((starts >= 0) & (starts <= ends) & (ends <= len(text)))
    assert np.all(np.diff(starts) >= 0)
    assert all(piece == piece.lstrip() for piece in slices(tokenizer, text))


@pytest.mark.parametrize(
    "word", ["café", "cafe\u0301", "``so''", "½", "ﬁn", "İz", "中文", "عَرَبِيّ", "😀"]
)
def test_a_word_is_found_again_after_text_that_cleaning_changes(tokenizer, word):
    before = " \n ''ﬁ½''  e\u0301İ\xa0\xa0"
    text = f"{before}{word}  end "
    pieces = encode_with_offsets(tokenizer, text)
    first, last = pieces.overlapping(len(before), len(before) + len(word))
    assert text[pieces.starts[first] : pieces.ends[last]] == word
    alone = tokenizer.encode(word)
    assert pieces.ids[first : last + 1] == alone[tokenizer.pieces(alone)[0] == "▁" :]


def test_whitespace_overlaps_no_piece(tokenizer):
    assert encode_with_offsets(tokenizer, "a   b").overlapping(1, 4) is None
    assert encode_with_offsets(tokenizer, " ").overlapping(0, 1) is None


def test_a_number_and_its_comma_have_their_own_offsets(shared):
    official = XLNetTokenizer.from_checkpoint(shared / "golden/release")
    assert slices(official, "In  1994, (x)") == ["In", "1994", ",", "", "(", "x", ")"]


def test_plain_pieces_are_their_slices_in_the_official_vocabulary(shared):
    official = XLNetTokenizer.from_checkpoint(shared / "golden/release")
    rows = [json.loads(line) for line in (shared / "golden/tokens.jsonl").read_bytes().splitlines()]
    numbers = " ".join(official.pieces(official.comma_splits)).replace("▁", " ")
    for text in [numbers, *(row["text"] for row in rows)]:
        ids = encode_with_offsets(official, text).ids
        assert ids == official.encode(text)
        if text.isascii() and text.isprintable() and 0 not in ids:
            pieces = [piece.lstrip("▁") for piece in official.pieces(ids)]
            assert [official.clean(piece) for piece in slices(official, text)] == pieces
