import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xlnet_tf.errors import XLNetError
from xlnet_tf.tasks.tagging.options import TaggingOptions
from xlnet_tf.tasks.tagging.scores import to_iob2
from xlnet_tf.tasks.tagging.tags import Sentence
from xlnet_tf.tasks.tagging.task import TaggingTask
from xlnet_tf.text.symbols import UNK_ID
from xlnet_tf.text.tokenizer import XLNetTokenizer

WORDS = st.sampled_from(["the", "a", "Zyxt", "\u0301", "unpronounceable" * 3])
TAGGED = st.lists(st.tuples(WORDS, st.sampled_from(["O", "I-X", "S-X"])), min_size=1, max_size=30)


@pytest.fixture(scope="module")
def tokenizer(tiny_vocabulary):
    return XLNetTokenizer.from_file(tiny_vocabulary)


@given(TAGGED, st.integers(5, 24))
def test_each_word_is_tagged_once_on_its_first_piece(tokenizer, tagged, max_seq_length):
    task = TaggingTask(TaggingOptions(max_seq_length=max_seq_length, labels=("X",)), tokenizer)
    words, tags = zip(*tagged, strict=True)
    sentence = Sentence.of_words(words, tags)
    rows = task.encode(sentence, training=True).rows
    assert all(len(row["token_ids"]) <= max_seq_length and row["is_tagged"].any() for row in rows)
    read = np.concatenate([row["token_ids"][row["is_tagged"]] for row in rows])
    assert read.tolist() == [(*tokenizer.encode(word), UNK_ID)[0] for word in words]

    perfect = [{"logits": np.eye(3)[row["tags"]]} for row in rows]
    assert task.decode(sentence, task.encode(sentence), perfect)["tags"] == to_iob2(tags)


def test_an_entity_never_starts_with_i(tokenizer):
    task = TaggingTask(TaggingOptions(labels=("X", "Y")), tokenizer)
    sentence, likeliest = Sentence.of_words(["the"] * 5), [2, 2, 0, 4, 2]
    answer = task.decode(sentence, task.encode(sentence), [{"logits": np.eye(5)[likeliest]}])
    assert answer["tags"] == ["B-X", "I-X", "O", "B-Y", "B-X"]


def test_bad_input_is_refused(tokenizer):
    task = TaggingTask(TaggingOptions(labels=("PER",)), tokenizer)
    with pytest.raises(XLNetError, match="must be a string"):
        task.example(7)
    with pytest.raises(XLNetError, match="Did you mean 'B-PER'"):
        task.encode(Sentence.of_words(["Ann"], ["S-PERS"]), training=True)
