import sys

import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from xlnet_tf.text.words import WORD_PATTERN, word_spans


def words(text):
    return [text[start:end] for start, end in word_spans(text)]


def test_punctuation_stands_alone_except_inside_a_word():
    text = "(London's)  naïve😍 @a_b,\xa0#tag 3.5 New-York. https://t.co/x?y 北京"
    expected = "( London 's ) naïve 😍 @a_b , #tag 3.5 New-York . https://t.co/x?y 北 京"
    assert " ".join(words(text)) == expected


def test_all_but_whitespace_is_in_a_word():
    text = "".join(map(chr, range(sys.maxunicode + 1)))
    assert "".join(words(text)) == "".join(text.split())


@given(st.text("ast'’é-._@#1 \n\x85\u3000北😍\\]^"))
def test_tensorflow_finds_the_same_words(text):
    marked = tf.strings.regex_replace(text, WORD_PATTERN, r" \0 ")
    assert marked.numpy().decode().split() == words(text)
