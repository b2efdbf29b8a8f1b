import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.reading_sets import write_json
from xlnet_tf.errors import XLNetError
from xlnet_tf.tasks.race.reading import MultipleChoice, read_split, require_labels

ARTICLE = {
    "article": "Text.",
    "questions": ["One?", "Two _ ."],
    "options": [["a", "b"], ["c", "d", "e"]],
    "answers": ["B", " c "],
}


def read(folder, **changes):
    write_json(folder / "dev/high/1.txt", ARTICLE | changes)
    return read_split(folder, "dev")


def test_questions_have_any_number_of_options(tmp_path):
    assert read(tmp_path) == [
        MultipleChoice("Text.", "One?", ("a", "b"), 1, "high", "dev/high/1.txt:0"),
        MultipleChoice("Text.", "Two _ .", ("c", "d", "e"), 2, "high", "dev/high/1.txt:1"),
    ]


def test_an_article_without_answers_is_unlabelled(tmp_path):
    questions = read(tmp_path, answers=None)
    assert [question.answer for question in questions] == [None, None]
    with pytest.raises(XLNetError, match=r'dev/high/1.txt has no "answers", which training needs'):
        require_labels(questions, tmp_path, "training")


def test_other_files_are_reported_and_hidden_ones_are_not(tmp_path, caplog):
    for name in (".DS_Store", "._1.txt", "Thumbs.db"):
        write_json(tmp_path / "dev/high" / name, 0)
    write_json(tmp_path / "dev/college/1.txt", ARTICLE)
    assert len(read(tmp_path)) == 2
    assert "1, first Thumbs.db" in caplog.text
    assert "not being middle or high: 1, first college" in caplog.text


def test_a_levels_folder_may_be_in_capitals(tmp_path):
    write_json(tmp_path / "dev/Middle/1.TXT", ARTICLE)
    assert [question.level for question in read(tmp_path)] == ["middle"] * 2 + ["high"] * 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"answers": ["A"]}, '1.txt has 2 "questions" but 1 "answers"'),
        ({"answers": ["C", "A"]}, r"answers\[0\] must be a letter from A to B, not 'C'"),
        ({"answers": [1, 1]}, "must be a letter"),
        ({"options": [["a", "b"], []]}, r"options\[1\] is empty"),
        ({"options": [["a", "b"], ["b", 2]]}, r"options\[1\]\[1\] must be a string"),
        ({"questions": [], "options": [], "answers": []}, "There are no questions in"),
    ],
)
def test_a_malformed_article_is_named(tmp_path, changes, message):
    with pytest.raises(XLNetError, match=message):
        read(tmp_path, **changes)


JUNK = st.recursive(
    st.none() | st.integers() | st.sampled_from(["A", "", "AB"]),
    lambda inner: st.lists(inner, max_size=2),
)


@given(st.dictionaries(st.sampled_from(["article", "options", "answers"]), JUNK))
def test_any_json_is_read_whole_or_refused(tmp_path_factory, changes):
    with contextlib.suppress(XLNetError):
        assert len(read(tmp_path_factory.getbasetemp() / "fuzzed_race", **changes)) == 2


def test_the_real_files_are_read_whole(shared):
    splits = [read_split(shared / "data/race", split) for split in ("train", "dev", "test")]
    assert list(map(len, splits)) == [1158, 369, 375]
