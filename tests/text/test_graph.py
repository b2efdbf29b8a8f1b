import functools
import json
import sys

import pytest
import tensorflow as tf
from hypothesis import example, given
from hypothesis import strategies as st

from xlnet_tf.text.cleaning import clean
from xlnet_tf.text.graph import GraphTokenizer
from xlnet_tf.text.graph_cleaning import GraphCleaner
from xlnet_tf.text.offsets import encode_with_offsets
from xlnet_tf.text.tokenizer import XLNetTokenizer

MODES = {
    "cased": {},
    "uncased": {"uncased": True},
    "keep_accents": {"keep_accents": True},
    "both": {"uncased": True, "keep_accents": True},
    "added tokens": {"uncased": True},
}
ADDED = ["[E1]", "[E1]]", "1,", "é\\", "😀"]
AWKWARD = [
    *" \t\n\x00\x1c\x85\xa0\u200b\u3000\ufeff\ufffd\u0301¨`'\",.aAΣ𝚺İßﬁ½…한中😀▁",
    *["``", "''", "1994,", "10,", "666", "!!!!!", "<sep>", "<eop>", " the ", "é", "[e1]"],
    *ADDED,
]
TEXTS = st.lists(st.lists(st.sampled_from(AWKWARD) | st.text(max_size=4)).map("".join), max_size=6)
STRINGS = [tf.TensorSpec([None], tf.string)]


@pytest.fixture(scope="module", params=["tiny", "official"])
def vocabulary(request, tiny_vocabulary):
    if request.param == "tiny":
        return tiny_vocabulary
    return request.getfixturevalue("shared") / "golden/release/spiece.model"


@functools.cache
def tokenizers(vocabulary, mode):
    python = XLNetTokenizer.from_file(vocabulary, **MODES[mode])
    python = python.with_tokens(ADDED if mode == "added tokens" else ())
    graph = GraphTokenizer(python)
    methods = graph.encode, graph.encode_with_offsets
    return python, *(tf.function(m, input_signature=STRINGS, autograph=False) for m in methods)


@pytest.mark.parametrize("mode", ["cased", "uncased", "keep_accents"])
def test_ids_equal_the_originals(shared, mode):
    _, encode, _ = tokenizers(shared / "golden/release/spiece.model", mode)
    rows = [json.loads(line) for line in (shared / "golden/tokens.jsonl").read_bytes().splitlines()]
    assert encode([row["text"] for row in rows]).to_list() == [row[mode] for row in rows]


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
@given(texts=TEXTS)
@example(texts=["", "  ", "ΟΔΟΣ ΑΣ.Σ Σ aΣ'a", "a\x00B", "```'''", "a ", " b"])
@example(texts=["[E1]", " a [E1]]b😀😀 é\\ ", "", "[E1] 1994,"])
def test_ids_and_offsets_equal_the_python_tokenizers(vocabulary, mode, texts):
    python, encode, with_offsets = tokenizers(vocabulary, mode)
    ids = encode(tf.constant(texts, tf.string))
    assert ids.dtype == tf.int32
    assert ids.to_list() == [python.encode(text) for text in texts]
    found = [part.to_list() for part in with_offsets(tf.constant(texts, tf.string))]
    for text, *row in zip(texts, *found, strict=True):
        assert row == [list(part) for part in encode_with_offsets(python, text)]


@pytest.mark.slow
@pytest.mark.parametrize(("uncased", "keep_accents"), [(False, False), (True, False), (True, True)])
def test_every_character_is_cleaned_as_in_python(uncased, keep_accents):
    every = "".join(chr(c) for c in range(sys.maxunicode + 1) if not 0xD800 <= c < 0xE000)
    texts = [every[start : start + 4096] for start in range(0, len(every), 4096)]
    cleaned = GraphCleaner(uncased, keep_accents)(tf.constant(texts)).text.numpy()
    assert [text.decode() for text in cleaned] == [clean(t, uncased, keep_accents) for t in texts]


def test_invalid_utf8_reads_as_replacement_characters(tiny_vocabulary):
    python, encode, _ = tokenizers(tiny_vocabulary, "cased")
    texts = [b"the \xff end", b"cut \xe4\xb8", b"whole"]
    expected = [python.encode(text.decode(errors="replace")) for text in texts]
    assert encode(texts).to_list() == expected
