"""Labelling tools' and data sets' own layouts read with no option, and all give the same."""

import collections
import gzip
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.data.formats import written
from tests.data.tools import CLASSES, ENTITIES, QUESTIONS, RELEVANCE, SPANS
from tests.support import ROOT
from xlnet_tf import XLNetError, read

CASES = ROOT / "tests/cases"


def field(records, name="label"):
    return [record[name] for record in records]


def entities(records):
    found = []
    for word, tag in (pair for r in records for pair in zip(r["words"], r["tags"], strict=True)):
        found += [word] if tag.startswith("B-") else [f"{found.pop()} {word}"] if tag != "O" else []
    return found


@pytest.mark.parametrize(
    "name", ["label-studio.json", "label-studio-min.json", "spacy-pairs.json", "prodigy-ner.jsonl"]
)
def test_entities_of_each_tool(name):
    records = read("tagging", CASES / name)
    assert [len(record["words"]) for record in records] == [6, 5, 5]
    assert entities(records) == ["Mira", "Port Elvin", "Bram Holt", "Tidewell"]


def test_a_spans_own_text_shows_what_its_offsets_count():
    records = read("tagging", CASES / "spans-utf16-offsets.jsonl")
    assert entities(records) == ["Ana", "Mira", "Port Elvin", "Bo"]
    for span in ({"start": 6, "end": 9, "text": "Ana"}, {"start": 4, "end": 7}):  # Bytes; UTF-16.
        row = {"text": "🎉a Ana and Tom", "spans": [span | {"label": "PER"}]}
        assert entities(read("tagging", [row])) == ["Ana"]
    row = {"text": "So Ana left", "spans": [{"start": 0, "end": 3, "text": "Ana", "label": "PER"}]}
    with pytest.raises(XLNetError, match=r"row 0: a span says 'Ana', .* has 'So '"):
        read("tagging", [row])


def test_rows_that_prodigy_did_not_accept_are_predicted_but_not_learned():
    path = CASES / "prodigy-textcat.jsonl"
    assert field(read("classification", path)) == ["heating", "delay", "price"] * 2
    assert len(read("classification", path, labelled=False)) == 10
    assert field(read("classification", path, label_column="answer")).count("reject") == 3


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("labels-choices-object.csv", {}),
        ("labels-hash.csv", {}),
        ("fasttext.txt", {}),
        ("spacy-cats.jsonl", {}),
        ("spacy-cats.jsonl", {"label_column": "cats"}),
    ],
)
def test_several_labels_of_each_tool(name, options):
    records = read("classification", CASES / name, multi_label=True, **options)
    counts = collections.Counter(label for labels in field(records) for label in labels)
    assert (len(records), counts) == (10, {"delay": 6, "heating": 4, "price": 4})
    assert records[0]["text"] == "The ferry was late and cold."
    with pytest.raises(XLNetError, match="pass multi_label=True"):
        read("classification", CASES / name, **options)


def test_a_first_row_like_the_columns_numbers_is_no_header():
    numbered = {"header": False, "label_column": "1", "text_column": "2"}
    assert field(read("classification", CASES / "first-row-like-numbers.csv", **numbered)) == [
        1,
        1,
        2,
        2,
    ]


def test_a_key_is_looked_up_in_the_rows_own_list():
    named = {"text_column": "", "option_columns": "choices", "label_column": "answerKey"}
    records = read("race", CASES / "choices-object.jsonl", **named)
    assert field(records) == [0, 1, 2, 3]
    assert read("race", CASES / "choices-object.jsonl") == records


def test_beir(tmp_path):
    records = read("ranking", CASES / "beir")
    assert field(records) == [1, 0, 2, 1, 0]
    assert field(records, "query") == ["boat behind time"] * 3 + ["cabin too cold"] * 2
    assert records[1]["candidate"] == "No heat on deck."
    alone = shutil.copy(CASES / "beir/qrels/train.tsv", tmp_path)
    with pytest.raises(XLNetError, match=r"needs queries\.jsonl one folder up\.$"):
        read("ranking", alone)
    with pytest.raises(XLNetError, match="no dev split"):
        read("ranking", CASES / "beir", "dev")


@pytest.mark.parametrize(("name", "unanswerable"), [("mrqa.jsonl.gz", 0), ("squad-to-csv.csv", 1)])
def test_answers_of_each_layout(name, unanswerable):
    answers = field(read("squad", CASES / name), "answers")
    found = [("six", 24), ("Bram", 29), ("the east wall", 12)]
    assert answers == [[{"text": t, "answer_start": n}] for t, n in found] + [[]] * unanswerable


def test_what_a_spreadsheet_or_pandas_respells_is_still_read(tmp_path):
    folder = shutil.copytree(CASES / "beir", tmp_path / "beir")
    rows = (qrels := folder / "qrels/train.tsv").read_text().partition("\n")[2]
    qrels.write_text(f"A title\n\nQuery ID\t Corpus-ID\tScore\n{rows}")
    assert read("ranking", folder) == read("ranking", CASES / "beir")
    assert entities(read("tagging", [{"text": "So Ana", "spans": [[3.0, 6.0, "PER"]]}])) == ["Ana"]
    assert field(read("classification", [{"text": "a", "cats": {"x": "1e0", "y": "0E-01"}}])) == [
        "x"
    ]
    rows = [{"text": "a", "label": "x", "answer": answer} for answer in (" Accept", "REJECT", "ok")]
    assert len(read("classification", rows[:2])) == 1
    with pytest.raises(XLNetError, match="row 2: Prodigy's answer is accept, reject or ignore"):
        read("classification", rows)


@pytest.mark.parametrize(
    ("own", "span", "expected"),
    [
        ("six", [0, 2], "six"),
        ("ten", [3, 5], "ten"),
        ("ten", [30, 32], "ten"),
        ("the SIX pm", [3, 10], "six p.m."),
    ],
)
def test_an_mrqa_answer_whose_offsets_miss_its_text_keeps_the_text(own, span, expected):
    asked = {"qid": "q", "question": "?", "detected_answers": [{"text": own, "char_spans": [span]}]}
    [record] = read("squad", [{"context": "At six p.m.", "qas": [asked]}])
    assert field(record["answers"], "text") == [expected]


def test_squad_may_be_gzipped(tmp_path):
    (path := tmp_path / "a.json.gz").write_bytes(
        gzip.compress((CASES / "squad-flat.json").read_bytes())
    )
    assert read("squad", path) == read("squad", CASES / "squad-flat.json")


def task(text, *annotations, **data):
    def result(name, choice):
        return {"from_name": name, "type": "choices", "value": {"choices": [choice]}}

    listed = [
        {"result": [result(*pair) for pair in own.pop("said").items()], **own}
        for own in annotations
    ]
    return {"data": {"review": text, **data}, "annotations": listed}


def test_label_studio_learns_only_from_finished_annotations():
    tasks = [
        task("a"),
        task("b", {"said": {"mood": "x"}, "was_cancelled": True}, {"said": {"mood": "y"}}),
        task("c", {"said": {"mood": "x"}}, {"said": {"mood": "z"}, "ground_truth": True}),
    ]
    assert field(read("classification", tasks)) == ["y", "z"]
    assert field(read("classification", tasks, labelled=False), "text") == [*"abc"]
    assert field(read("tagging", tasks), "words") == [["b"], ["c"]]


def test_of_two_questions_in_label_studio_one_must_be_named():
    tasks = [task("a", {"said": {"mood": "x"}}, label=1), task("b", {"said": {"topic": "y"}})]
    with pytest.raises(XLNetError, match=r"Unknown column 'label'.* mood, topic"):
        read("classification", tasks)
    assert field(read("classification", tasks, label_column="topic")) == ["y"]


def test_label_studios_short_form_has_the_projects_own_names():
    def short(**fields):
        return [{"annotator": 1, "annotation_id": 1, **fields}]

    assert field(read("classification", short(review="a", label="x")), "text") == ["a"]
    rows = short(review="a", stars=[{"rating": 4}])
    assert field(read("classification", rows, text_column="review")) == [4]
    with pytest.raises(XLNetError, match="Set text_column"):
        read("classification", rows)
    assert field(read("classification", short(text="a", t=[{"taxonomy": [[*"AB"]]}]))) == ["A / B"]
    spans = [{"start": 0, "end": 3, "labels": ["PER"]}]
    assert entities(read("tagging", short(ner="Ann left", label=spans))) == ["Ann"]


def test_spans_in_html_are_refused_and_imported_tokens_are_not_the_words():
    def marked(**value):
        results = [{"from_name": "ner", "value": value}, {"type": "relation", "labels": ["of"]}]
        return [
            {"data": {"text": "Ann left", "tokens": ["x"]}, "annotations": [{"result": results}]}
        ]

    assert entities(read("tagging", marked(start=0, end=3, labels=["PER"]))) == ["Ann"]
    with pytest.raises(XLNetError, match="is not a span"):
        read("tagging", marked(start="/p[1]", end="/p[1]", hypertextlabels=["PER"]))


def test_a_label_of_fasttext_ends_at_a_comma_only_in_a_csv(tmp_path):
    for name, expected in (("a.txt", ("x,y", "z")), ("a.csv", ("x", "y z"))):
        (tmp_path / name).write_text("__label__x,y z\n")
        assert [(r["label"], r["text"]) for r in read("classification", tmp_path / name)] == [
            expected
        ]


def test_the_first_rows_of_a_csv_may_have_no_spans(tmp_path):
    rows = [{"text": "So so", "label": ""}, {"text": "Ann left", "label": [[0, 3, "PER"]]}]
    assert entities(read("tagging", written(tmp_path, "csv", rows))) == ["Ann"]


def test_mmlu():
    rows = [{"question": "?", "subject": "s", "choices": [*"ab"], "answer": n} for n in (1, 0)]
    assert field(read("race", rows)) == [1, 0]


def test_a_row_that_breaks_its_layout_is_named():
    with pytest.raises(XLNetError, match="row 1: this row is not as spaCy writes it"):
        read("tagging", [("Ann", {"entities": []}), ("Bo",)])


@pytest.mark.parametrize("suffix", ["jsonl", "parquet", "csv", "xlsx"])
def test_a_column_may_be_a_path(tmp_path, suffix):
    rows = [{"doc": {"body": "a"}, "votes": [{"for": "x"}, {"for": "y"}], "a.b": "z"}]
    path = written(tmp_path, suffix, rows)

    def label(column, **options):
        [record] = read(
            "classification", path, text_column="doc.body", label_column=column, **options
        )
        return record["label"]

    assert (label("votes.1.for"), label("a.b")) == ("y", "z")
    assert label("votes.for", multi_label=True) == ["x", "y"]
    with pytest.raises(XLNetError, match=r"Unknown column 'doc\.bdy'"):
        label("doc.bdy")


WORD = st.text("aé林🎉", min_size=1, max_size=1) | st.text("abé", min_size=2, max_size=4)
TEXT = st.lists(WORD, min_size=1, max_size=4).map(" ".join)


def several(record):
    return st.lists(record, min_size=1, max_size=4)


def sentence(pairs):
    return {"words": [word for word, _ in pairs], "tags": [tag for _, tag in pairs]}


def question(parts):
    before, answer, asked = parts
    answers = [{"text": answer, "answer_start": len(before) + 1}]
    return {"id": "q", "context": f"{before} {answer}", "question": asked, "answers": answers}


def record(**fields):
    return st.fixed_dictionaries(fields)


NAMES = st.sets(st.sampled_from(["x", "y-z", "é"]), min_size=1).map(sorted)
TASKS = {
    "classes": (
        "classification",
        CLASSES,
        {"multi_label": True, "labels": ["x", "y-z", "é"]},
        record(text=TEXT, text_pair=st.none(), label=NAMES),
    ),
    "entities": (
        "tagging",
        ENTITIES,
        {},
        several(st.tuples(WORD, st.sampled_from(["O", "B-PER", "B-LOC"]))).map(sentence),
    ),
    "spans": ("squad", SPANS, {}, st.tuples(TEXT, TEXT, TEXT).map(question)),
    "questions": (
        "race",
        QUESTIONS,
        {},
        record(
            context=st.just(""),
            question=TEXT,
            options=st.lists(TEXT, min_size=3, max_size=4),
            label=st.integers(0, 2),
        ),
    ),
    "relevance": (
        "ranking",
        RELEVANCE,
        {},
        record(query=st.just("why"), candidate=TEXT, label=st.integers(0, 2)),
    ),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("layouts")


@pytest.mark.parametrize("task", TASKS)
@settings(max_examples=15)
@given(data=st.data())
def test_the_same_records_in_every_layout_read_back_equal(folder, task, data):
    kind, writers, options, strategy = TASKS[task]
    records = data.draw(several(strategy))
    for name, write in writers.items():
        assert read(kind, write(folder, records), **options) == records, name
