"""Files in the layouts that people really bring, with made-up content, and what each must give."""

import csv
import json

import pytest

from tests.data.formats import written
from tests.support import ROOT
from xlnet_tf import XLNetError, read
from xlnet_tf.pretraining.options import CorpusOptions
from xlnet_tf.pretraining.writing import corpus
from xlnet_tf.tasks.classification.benchmarks import BENCHMARKS

CASES = ROOT / "tests/cases"
NO_GOLD = {"text_column": "premise", "text_pair_column": "hypothesis"}


def labels(name, **options):
    return [record["label"] for record in read("classification", CASES / name, **options)]


def counts(records):
    """Returns the numbers of sentences, words and entities."""
    tags = [tag for record in records for tag in record["tags"]]
    return len(records), len(tags), sum(tag.startswith("B-") for tag in tags)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("ner-sentence-id-csv.csv", {}),
        ("ner-sentence-id-csv.csv", {"sentence_column": "Sentence #", "word_column": "Word"}),
        ("ner-json-lines.jsonl", {}),
        ("ner-json-lines.jsonl", {"word_column": "words", "tag_column": "ner"}),
        ("ner-character-spans.jsonl", {}),
        ("ner-io-tags.txt", {"tag_scheme": "io"}),
        ("ner-label-with-space.conll", {}),
        ("ner-two-tag-columns.tsv", {"tag_column": 3}),
        ("ner-two-tag-columns.spaced-comments.tsv", {"tag_column": "3"}),
    ],
    ids=str,
)
def test_each_layout_of_entities_gives_the_same_sentences(name, options):
    records = read("tagging", CASES / name, **options)
    assert counts(records) == (4, 26, 5)
    assert records[1]["words"] == ["The", "Lantern", "Guild", "hired", "Tomas", "."]
    assert [tag[0] for tag in records[1]["tags"]] == list("OBIOBO")


@pytest.mark.parametrize(
    ("kind", "name", "message"),
    [
        (
            "classification",
            "csv-without-header.csv",
            "pass header=False and number columns",
        ),
        ("classification", "folder-a-class", "test holds more than the texts of a class"),
        ("tagging", "ner-io-tags.txt", "line 5: .*pass tag_scheme=.io."),
        ("tagging", "split-emoji-bytes.conll", "line 5: .*is damaged. Mend or delete it.$"),
    ],
)
def test_a_refusal_names_what_helps(kind, name, message):
    with pytest.raises(XLNetError, match=message):
        read(kind, CASES / name)


def test_the_encoding_that_was_given_is_never_advised(tmp_path):
    (path := tmp_path / "a.csv").write_bytes(b"text,label\n\x81,a\n")
    with pytest.raises(XLNetError, match="may need encoding='utf-8'"):
        read("classification", path, encoding="windows-1252")


def test_ids_totals_and_unlabelled_rows_are_no_examples():
    assert read("tagging", CASES / "ner-document-column.conll")[1]["words"] == ["Bob", "ran"]
    assert labels("totals.csv", label_column="score", is_regression=True) == [1.5, 2, 4]
    assert labels("no-gold-label.jsonl", skip_labels=-1, **NO_GOLD) == [0, 1, 2] * 2
    assert labels("folder-a-class/train") == sorted(["neg", "neutral", "pos"] * 2)
    assert labels("first-unlabelled.jsonl") == ["x", "y"]


def test_tuples_and_sets_are_lists_and_a_vector_has_a_class_a_position():
    assert labels("labels-tuple.csv", multi_label=True)[:3] == [["x", "y"], ["x"], ["y"]]
    assert labels("labels-numpy.csv", multi_label=True)[:3] == [[0], [0, 1], [2]]
    assert labels("labels-zero-one.jsonl", multi_label=True) == [[0], [1], [0, 1], []]
    for cells, expected in [
        (["{'x', 'y'}", "set()", "['x' 'y']"], [["x", "y"], [], ["x", "y"]]),
        (["[ True False]", [False, True], "[1. 1.]", "0 1"], [[0], [1], [0, 1], [1]]),
        (["[0 1]", "[1]", "[np.int64(3)]"], [[0, 1], [1], [3]]),
        (["(none)", "a"], [["(none)"], ["a"]]),
    ]:
        records = read(
            "classification", {"text": ["a"] * len(cells), "label": cells}, multi_label=True
        )
        assert [record["label"] for record in records] == expected


def test_columns_go_by_number_without_a_header(tmp_path):
    numbered = {"header": False, "label_column": "1", "text_column": "2"}
    assert labels("csv-without-header.csv", text_pair_column="3", **numbered) == [1, 2, 3, 4] * 2
    (path := tmp_path / "a.csv").write_text("a;one, two\nb;three\n")
    assert read("classification", path, **numbered)[0]["text"] == "one, two"
    path.write_text("3,5;one\n2,5;two\n")
    with pytest.raises(XLNetError, match="may separate the cells"):
        read("classification", path, **numbered)


@pytest.mark.parametrize(
    ("name", "classes", "pair"),
    [("ag_news", 4, 1), ("dbpedia", 14, 1), ("yelp2", 2, 0), ("amazon2", 2, 1), ("amazon5", 5, 1)],
)
def test_the_papers_other_sets_are_read_as_published(tmp_path, name, classes, pair):
    with open(tmp_path / "test.csv", "w", newline="") as text:
        csv.writer(text, quoting=csv.QUOTE_ALL).writerow([classes, 'A "title"', *["Text"] * pair])
    assert read("classification", tmp_path, "dev", task_name=name) == [
        {"text": 'A "title"', "text_pair": "Text" if pair else None, "label": str(classes)}
    ]
    assert len(BENCHMARKS[name].labels) == classes


def test_triples_give_each_candidate_once():
    numbered = {"text_column": "1", "text_pair_column": "2", "negative_column": "3"}
    records = read("ranking", CASES / "ranking-triples.tsv", header=False, **numbered)
    found = [(record["query"][:3], record["label"]) for record in records]
    assert found == [("how", 1), ("how", 0), ("how", 0), ("why", 1), ("why", 0)]


def test_each_layout_of_questions_gives_the_same_answers(tmp_path):
    flat = json.loads((CASES / "squad-flat.json").read_bytes())["data"]
    paragraphs = CASES / "squad-list-of-paragraphs.json"
    sources = [CASES / "squad-flat.json", paragraphs, json.loads(paragraphs.read_bytes())]
    sources.append(written(tmp_path, "jsonl", flat).rename(tmp_path / "lines.json"))
    sources += [written(tmp_path, suffix, flat) for suffix in ("jsonl", "parquet", "csv")]
    for source in sources:
        assert [record["answers"] for record in read("squad", source)] == [
            [{"text": "seven", "answer_start": 29}],
            [{"text": "the Holt family", "answer_start": 49}],
            [],
        ]


def test_each_option_may_have_a_column():
    columns = {"text_column": "sent1", "text_pair_column": "sent2"}
    endings = "ending0,ending1,ending2,ending3"
    path = CASES / "multiple-choice-json-lines.jsonl"
    records = read("race", path, option_columns=endings, **columns)
    assert [record["label"] for record in records] == [0, 1, 2, 3]
    assert records[1]["options"][1] == "steps onto the ice."


def test_a_span_that_cuts_a_word_or_another_span_is_counted(caplog):
    spans = [{"start": 1, "end": 7, "label": "PER"}, [4, 7, "LOC"]]
    [record] = read("tagging", [{"text": "Ann Lee ran", "label": spans}])
    assert record["tags"] == ["B-PER", "I-PER", "O"]
    assert "cut a word, widened to it in source: 1" in caplog.text
    assert "overlap a longer one, or hold no word in source: 1" in caplog.text
    with pytest.raises(XLNetError, match="in a text of 3 characters"):
        read("tagging", [{"text": "Ann", "label": [[0, 4, "PER"]]}])


def test_words_in_rows_need_their_sentences():
    rows = {"s": [1, 1, 2], "words": ["Ann", "ran", "Bob"], "labels": ["B-PER", "O", "B-PER"]}
    with pytest.raises(XLNetError, match="with sentence_column"):
        read("tagging", rows)
    assert counts(read("tagging", rows, sentence_column="s")) == (2, 3, 2)
    with pytest.raises(XLNetError, match="with sentence_column"):
        read("tagging", rows | {"sentence_id": [None] * 3})


def test_a_corpus_of_documents_has_one_end_for_each(tmp_path):
    def sentences(path):
        return list(corpus.read_sentences(str(path), CorpusOptions()))

    lines = sentences(path := CASES / "corpus-json-lines.jsonl")
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    assert lines == [line for row in rows for line in (*row["text"].split("\n"), "")]
    assert sentences(written(tmp_path, "parquet", rows)) == lines
    marked = sentences(CASES / "corpus-wikiextractor.txt")
    assert marked.count("") == lines.count("") == 6
    assert marked[:5] == ["Bridge 0", *lines[:4]]
    assert not any("doc" in line for line in marked)
