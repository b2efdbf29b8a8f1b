import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.reading_sets import squad_question, write_json, write_squad
from xlnet_tf.errors import XLNetError
from xlnet_tf.tasks.squad.reading import Answer, Question, read_questions, require_distinct_ids

CONTEXT = "one two one two"


def read(tmp_path, *questions):
    return read_questions(write_squad(tmp_path / "set.json", (CONTEXT, list(questions))))


def test_answerable_unanswerable_and_unlabelled_questions_differ(tmp_path):
    assert read(
        tmp_path,
        squad_question("a", "Which?", CONTEXT, "two"),
        {"id": 7, "question": "None?", "answers": []},
        {"question": "Unknown?"},
    ) == [
        Question(CONTEXT, "Which?", (Answer("two", 4),), "a"),
        Question(CONTEXT, "None?", (), "7"),
        Question(CONTEXT, "Unknown?", None, "2"),
    ]


def test_a_file_whose_answers_are_all_blank_is_unlabelled(tmp_path):
    blank = [{"text": "", "answer_start": -1}]
    questions = read(
        tmp_path, {"question": "?", "answers": []}, {"question": "?", "answers": blank}
    )
    assert [question.answers for question in questions] == [None, None]


@pytest.mark.parametrize(
    ("text", "start", "found"),
    [
        ("two", 12, 12),
        ("two", "12", 12),
        ("two", 12.0, 12),
        (" two ", 11, 12),
        ("two", 10, 12),
        ("two", 5, 4),
        ("two", 999, 12),
        ("two", -1, 4),
        ("two", None, 4),
        ("three", 0, None),
    ],
)
def test_an_answer_is_found_nearest_to_its_stated_start(tmp_path, text, start, found):
    record = {"question": "?", "answers": [{"text": text, "answer_start": start}]}
    [question] = read(tmp_path, record)
    assert question.answers[0].find(CONTEXT) == found


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_are_read(tmp_path, encoding):
    expected = read(tmp_path, squad_question("a", "Où?", CONTEXT, "two"))
    path = tmp_path / "set.json"
    text = json.dumps(json.loads(path.read_text()), indent=1, ensure_ascii=False)
    path.write_text(text, encoding=encoding, newline="\r\n")
    assert read_questions(path) == expected


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"id": "a"}, r'set.json, data\[0\].paragraphs\[0\].qas\[0\] has no "question"'),
        ({"question": 3}, '"question" must be a string, not 3'),
        ({"question": "?", "answers": ["two"]}, r"answers\[0\] must be an object"),
        ({"question": "?", "is_impossible": "false"}, "must be true or false"),
    ],
)
def test_a_malformed_question_is_named_by_its_place(tmp_path, record, message):
    with pytest.raises(XLNetError, match=message):
        read(tmp_path, record)


def test_no_questions_and_repeated_ids_are_refused(tmp_path):
    with pytest.raises(XLNetError, match="has no questions"):
        read(tmp_path)
    twins = read(tmp_path, *[{"id": "a", "question": "?"}] * 2)
    with pytest.raises(XLNetError, match="2 questions have the id 'a'"):
        require_distinct_ids(twins, "set.json")


JUNK = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3) | st.just([{}])
ANSWER = st.fixed_dictionaries({}, optional={"text": st.just("two") | JUNK, "answer_start": JUNK})
RECORD = st.fixed_dictionaries(
    {"question": st.just("?") | JUNK},
    optional={"id": JUNK, "is_impossible": JUNK, "answers": st.lists(ANSWER) | JUNK},
)


@given(st.lists(RECORD | JUNK, max_size=2))
def test_any_json_is_read_whole_or_refused(tmp_path_factory, records):
    path = tmp_path_factory.getbasetemp() / "fuzzed_squad.json"
    write_json(path, {"data": [{"paragraphs": [{"context": CONTEXT, "qas": records}]}]})
    with contextlib.suppress(XLNetError):
        assert len(read_questions(path)) == len(records)


def test_the_real_files_are_read_whole(shared):
    counts = {"train-v1.1.subset": 3012, "dev-v2.0.half": 6078, "xquad/xquad.zh": 225}
    for name, count in counts.items():
        assert len(read_questions(shared / f"data/squad/{name}.json")) == count
