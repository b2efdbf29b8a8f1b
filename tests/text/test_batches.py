"""`tokenizer(texts)`: what the models take."""

import numpy as np
import pytest

from xlnet_tf import XLNetError, XLNetTokenizer
from xlnet_tf.tasks.classification.options import ClassificationOptions
from xlnet_tf.tasks.classification.task import ClassificationTask

TEXTS = ["The class defines a method, and binds its name. " * 3, "a loop", ""]


@pytest.fixture(scope="module")
def tokenizer(tiny_release):
    return XLNetTokenizer.from_checkpoint(tiny_release)


@pytest.mark.parametrize("columns", [[TEXTS], [TEXTS, TEXTS], [TEXTS, TEXTS[::-1]]])
def test_rows_are_those_of_the_task(tokenizer, columns):
    batch = tokenizer(*columns, max_seq_length=np.int64(12))
    task = ClassificationTask(ClassificationOptions(max_seq_length=12), tokenizer)
    for index, texts in enumerate(zip(*columns, strict=True)):
        [row] = task.encode(task.example(texts)).rows
        assert batch.keys() == row.keys()
        for name, values in row.items():
            padded = np.pad(values, (0, 12 - len(values)))
            np.testing.assert_array_equal(batch[name][index], padded, strict=True)


def test_any_column_of_strings_will_do(tokenizer):
    for texts in (np.array(TEXTS), np.array(TEXTS, object), iter(TEXTS)):
        np.testing.assert_equal(tokenizer(texts), tokenizer(TEXTS))
    np.testing.assert_equal(tokenizer("a loop", "it"), tokenizer(["a loop"], ["it"]))
    assert tokenizer([])["token_ids"].shape == (0, 128)


def test_a_series_is_read_and_a_data_frame_is_refused(tokenizer):
    frame = pytest.importorskip("pandas").DataFrame({"text": TEXTS}, index=[5, 3, 1])
    np.testing.assert_equal(tokenizer(frame["text"]), tokenizer(TEXTS))
    with pytest.raises(XLNetError, match=r"one column, .* not a DataFrame"):
        tokenizer(frame)


@pytest.mark.parametrize(
    ("message", "arguments"),
    [
        ("one column, .* not a dict", [{"text": TEXTS}]),
        ("a list of strings, not None", [None]),
        ("texts must hold strings, and item 1 is None", [["a", None]]),
        ("text_pairs must hold strings, and item 0 is nan", [["a"], [np.nan]]),
        ("3 texts and 1 text_pairs", [TEXTS, ["a"]]),
        ("text_pairs must be a list of strings, not 64", [TEXTS, 64]),
        ("max_seq_length must be at least 5", [TEXTS, None, 2]),
    ],
)
def test_a_mistake_is_named(tokenizer, message, arguments):
    with pytest.raises(XLNetError, match=message):
        tokenizer(*arguments)
