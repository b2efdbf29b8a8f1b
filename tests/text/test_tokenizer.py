import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xlnet_tf.errors import XLNetError
from xlnet_tf.text.offsets import encode_with_offsets
from xlnet_tf.text.packing import kept_lengths, pack
from xlnet_tf.text.symbols import CLS_ID, SEP_ID
from xlnet_tf.text.tokenizer import XLNetTokenizer
from xlnet_tf.text.words import word_spans


@pytest.fixture(scope="module")
def tokenizer(tiny_release):
    return XLNetTokenizer.from_checkpoint(tiny_release)


@pytest.mark.parametrize("mode", ["cased", "uncased", "keep_accents"])
def test_ids_equal_the_originals(shared, mode):
    options = {} if mode == "cased" else {mode: True}
    official = XLNetTokenizer.from_checkpoint(shared / "golden/release", **options)
    rows = [json.loads(line) for line in (shared / "golden/tokens.jsonl").read_bytes().splitlines()]
    assert [official.encode(row["text"]) for row in rows] == [row[mode] for row in rows]
    assert len(official.comma_splits) == 78


def test_typed_special_symbols_are_text(tokenizer):
    assert not {CLS_ID, SEP_ID} & set(tokenizer.encode("a <sep> b <cls>"))


def test_a_lone_surrogate_is_read_as_a_replacement_character(tokenizer):
    assert tokenizer.encode("a\ud800b") == tokenizer.encode("a\ufffdb")


def test_decoding_gives_the_cleaned_text(tokenizer):
    assert tokenizer.decode(tokenizer.encode("  The  ``café''\n")) == 'The "cafe"'


@pytest.mark.parametrize("content", [b"", b"not a model"])
def test_a_file_that_is_no_vocabulary_is_named(tmp_path, content):
    (tmp_path / "spiece.model").write_bytes(content)
    with pytest.raises(XLNetError, match=r"spiece\.model: This is not a SentencePiece model"):
        XLNetTokenizer.from_file(tmp_path / "spiece.model")


def test_bad_arguments_are_refused(tokenizer):
    with pytest.raises(XLNetError, match="Expected a string"):
        tokenizer.encode(None)
    with pytest.raises(XLNetError, match="outside the vocabulary"):
        tokenizer.decode([500])


def test_an_added_token_is_found_as_typed_and_cuts_the_text(tiny_vocabulary):
    plain = XLNetTokenizer.from_file(tiny_vocabulary, uncased=True)
    marked = plain.with_tokens(["[E1]", "the", "[E1]]", "[E1]"])
    assert marked.added_ids == {"[E1]": 500, "[E1]]": 501}
    text = "A [E1]Name[E1]]. [e1]"
    ids = [*plain.encode("a"), 500, *plain.encode("name"), 501, *plain.encode(". [e1]")]
    assert (
        marked.encode(text) == XLNetTokenizer(marked.vocabulary, uncased=True).encode(text) == ids
    )
    assert marked.decode(ids) == "a [E1] name [E1]] . [e1]"
    pieces = encode_with_offsets(marked, text)
    assert pieces.ids == ids
    assert text[pieces.starts[ids.index(501)] : pieces.ends[ids.index(501)]] == "[E1]]"
    assert word_spans("a[E1]b", marked.added_ids) == [(0, 1), (1, 5), (5, 6)]


@pytest.mark.parametrize("token", ["", "two words", "<sep>", 5, "\0"])
def test_what_cannot_be_a_token_is_refused(tokenizer, token):
    with pytest.raises(XLNetError, match="add_tokens takes texts without spaces"):
        tokenizer.with_tokens([token])


def test_a_pair_is_laid_out_with_its_segments():
    row = pack([10, 11], [12])
    assert row["token_ids"].tolist() == [10, 11, SEP_ID, 12, SEP_ID, CLS_ID]
    assert row["segment_ids"].tolist() == [0, 0, 0, 1, 1, 2]
    assert pack([10])["segment_ids"].tolist() == [0, 0, 2]


@given(st.integers(0, 30), st.integers(0, 30), st.integers(5, 40))
def test_truncation_drops_from_the_longer_text(first, second, max_length):
    kept = [first, second]
    while sum(kept) + 3 > max_length:
        kept[kept[0] <= kept[1]] -= 1
    assert kept_lengths([first, second], max_length) == kept
