import copy
import csv
import functools
import json
import pickle
import random
from html.parser import HTMLParser
from unittest import mock

import numpy as np
import pytest

import xlnet_tf
from run_scripts import predict
from tests import support
from tests.inference.models import untrained_model
from xlnet_tf.text.words import word_spans

pytestmark = pytest.mark.slow

DECIDING = {"zebra": "animal", "tulip": "plant", "iron": "metal"}
OTHER_WORDS = ["the", "a", "value", "of", "list", "name", "is", "quickly", "object", "with", "not"]
MARKUP = '<script>alert("x")</script> &amp; <img src=x onerror=y>\n $1 zebra $2 \'</span>'
ODD_TEXTS = ["  Cafe\u0301  ½ ``zebra'' in 1994, isn't\tit...", "房间干净 👍🏽\x00a"]


def made_up(count, seed, lengths=(4, 10)):
    """Returns texts whose label follows from one word, which may stand anywhere."""
    draw, rows = random.Random(seed), []
    for _ in range(count):
        words, word = (
            draw.choices(OTHER_WORDS, k=draw.randrange(*lengths)),
            draw.choice([*DECIDING]),
        )
        words.insert(draw.randrange(len(words) + 1), word)
        rows.append({"text": " ".join(words), "label": DECIDING[word]})
    return rows


@pytest.fixture(scope="module")
def run(tmp_path_factory, tiny_release):
    return xlnet_tf.fine_tune(
        "classification",
        train=made_up(400, seed=0),
        init_checkpoint=tiny_release,
        model_dir=tmp_path_factory.mktemp("one_word"),
        max_seq_length=64,
        train_steps=150,
        global_batch_size=16,
        learning_rate=3e-3,
    )


@pytest.fixture(scope="module")
def model(run):
    return run.load()


@pytest.fixture
def untrained(tiny_vocabulary):
    return functools.partial(untrained_model, tiny_vocabulary)


def assert_adds_up(model, answer, target):
    """The change in the logit is measured apart from the explanation."""
    [empty] = model.predict([[""] * len(answer.texts)])
    change = answer["logits"][target] - empty["logits"][target]
    assert sum(answer["weights"]) + answer["unexplained"] == pytest.approx(change, abs=1e-5)
    assert answer["logit"] - answer["baseline_logit"] == pytest.approx(change, abs=1e-5)
    places = zip(answer["segments"], answer["starts"], answer["ends"], strict=True)
    assert [answer.texts[text][start:end] for text, start, end in places] == answer["words"]


def heaviest(answer, count=1):
    return [answer["words"][place] for place in np.argsort(answer["weights"])[::-1][:count]]


def test_the_deciding_word_weighs_most_and_the_weights_add_up(model):
    rows = made_up(50, seed=1)
    answers = model.explain(rows)
    found = [DECIDING.get(*heaviest(answer)) for answer in answers]
    assert np.mean([label == row["label"] for label, row in zip(found, rows, strict=True)]) >= 0.9
    assert np.median([abs(answer["unexplained"]) for answer in answers]) < 1e-6
    for answer, prediction in zip(answers, model.predict(rows), strict=True):
        assert answer.items() >= prediction.items()
        assert answer["target_label"] == answer["label"]
        assert_adds_up(model, answer, model.labels.index(answer["label"]))


@pytest.mark.parametrize("seed", range(3))
def test_the_only_word_whose_deletion_changes_the_label_weighs_most(tiny_release, tmp_path, seed):
    draw, rows = random.Random(seed), []
    for key in draw.choices(["zebra", "tulip"], k=460):
        words = draw.sample([*draw.sample(OTHER_WORDS, 6), key], 7)
        rows.append({"text": " ".join(words), "label": key})
    options = {"train_steps": 200, "global_batch_size": 16, "learning_rate": 3e-3, "seed": seed}
    options |= {"init_checkpoint": tiny_release, "model_dir": tmp_path / "run"}
    run = xlnet_tf.fine_tune("classification", rows[60:], max_seq_length=32, **options)
    model, exported = run.load(), xlnet_tf.load(xlnet_tf.export(run, tmp_path / "x", format="onnx"))

    is_found = []
    for answer, other in zip(model.explain(rows[:60]), exported.explain(rows[:60]), strict=True):
        assert other["weights"] == pytest.approx(answer["weights"], abs=1e-3)
        words = answer["words"]
        shorter = model.predict([" ".join(words[:i] + words[i + 1 :]) for i in range(7)])
        deciding = [w for w, a in zip(words, shorter, strict=True) if a["label"] != answer["label"]]
        if len(deciding) == 1:
            is_found.append(heaviest(answer) == deciding == heaviest(other))
    print(f"Found {sum(is_found)} of {len(is_found)}.")
    assert len(is_found) >= 20
    assert np.mean(is_found) >= 0.9


def test_a_weight_lies_between_what_its_word_does_deleted_and_alone(model):
    words = ["the", "zebra", "is", "not", "iron"]
    [answer] = model.explain([" ".join(words)], target_label="Plant")
    assert answer["target_label"] == "plant"
    for place, (word, weight) in enumerate(zip(words, answer["weights"], strict=True)):
        without, alone = model.predict([" ".join(words[:place] + words[place + 1 :]), word])
        target = model.labels.index("plant")
        fall = answer["logit"] - without["logits"][target]
        rise = alone["logits"][target] - answer["baseline_logit"]
        assert min(fall, rise) - 1e-5 <= weight <= max(fall, rise) + 1e-5


def test_words_that_stand_in_for_each_other_share_the_weight(model):
    for word in DECIDING:
        [answer] = model.explain([f"the {word} is a name of the {word} object"])
        assert heaviest(answer, 2) == [word, word]


def test_a_long_document_is_explained_within_max_steps(run, tmp_path, monkeypatch):
    options = {"mem_len": 8, "max_seq_length": 32, "train_steps": 300, "learning_rate": 3e-3}
    options |= {"init_checkpoint": run, "model_dir": tmp_path, "global_batch_size": 8}
    model = xlnet_tf.fine_tune("classification", made_up(240, 1, (60, 80)), **options).load()
    encode = mock.Mock(wraps=model.task.encode)
    monkeypatch.setattr(model.task, "encode", encode)
    for row in made_up(5, 2, (75, 76)):
        encode.reset_mock()
        [answer] = model.explain([row["text"]], max_steps=32)
        assert encode.call_count <= 2 + 2 * 32
        assert (len(answer["words"]), DECIDING.get(*heaviest(answer))) == (76, row["label"])
    assert_adds_up(model, answer, model.labels.index(answer["label"]))


def test_a_deletion_joins_no_words(model, monkeypatch):
    encode = mock.Mock(wraps=model.task.encode)
    monkeypatch.setattr(model.task, "encode", encode)
    model.explain(["a,b 房间干"])
    assert {"a b 房间干", "a,b 房干"} <= {call.args[0].text for call in encode.call_args_list}


@pytest.mark.parametrize("text", ["", " \n", "\u200b", MARKUP, *ODD_TEXTS], ids=ascii)
def test_every_word_of_an_odd_text_has_its_place(model, text):
    [answer] = model.explain([text])
    assert list(zip(answer["starts"], answer["ends"], strict=True)) == word_spans(text)
    assert_adds_up(model, answer, model.labels.index(answer["label"]))


def test_words_that_were_not_read_are_not_listed(model):
    [answer] = model.explain(["the " * 61 + "zebra iron"])
    assert answer["truncated"]
    assert answer["words"] == ["the"] * 61 + ["zebra"]  # Its first piece was read.
    assert_adds_up(model, answer, model.labels.index(answer["label"]))
    assert Page(answer._repr_html_()).titled("Not read") == [" iron"]


def test_regression_on_a_truncated_pair(untrained):
    model = untrained("classification", pair=True, max_seq_length=16)
    [answer] = model.explain([("a list", "the name of the type " * 9)])
    assert answer["segments"][:3] == [0, 0, 1]
    assert 3 < len(answer["words"]) <= 13
    assert "target_label" not in answer
    assert_adds_up(model, answer, 0)
    with pytest.raises(xlnet_tf.XLNetError, match=r"^target_label is for a model that predicts"):
        model.explain([("a", "b")], target_label=1)


def test_several_labels_explain_the_likeliest_on_two_replicas(untrained):
    settings = {"labels": ("a", "b", "c"), "multi_label": True, "predict_threshold": 99.0}
    model = untrained("classification", devices=2, summary_type="mean", **settings)
    [answer] = model.explain(["the name of a list"])
    assert answer["label"] == []
    assert answer["target_label"] == model.labels[np.argmax(answer["logits"])]
    assert_adds_up(model, answer, np.argmax(answer["logits"]))


def test_ranking_weighs_the_query_and_the_candidate(untrained):
    model = untrained("ranking")
    [answer] = model.explain([{"query": "which key?", "candidate": "a name"}])
    assert answer["words"] == ["which", "key", "?", "a", "name"]
    assert_adds_up(model, answer, 0)


@pytest.mark.parametrize("kind", ["tagging", "squad", "race"])
def test_other_tasks_are_refused(untrained, kind):
    fields = {"text": "a", "context": "a", "question": "b", "options": ["c", "d"]}
    with pytest.raises(xlnet_tf.XLNetError, match=f"A {kind} model cannot be explained"):
        untrained(kind).explain([fields])


def test_mistakes_are_refused(model, run, capsys):
    with pytest.raises(xlnet_tf.XLNetError, match="Did you mean 'metal'"):
        model.explain(["iron"], target_label="metals")
    with pytest.raises(xlnet_tf.XLNetError, match="max_steps must be at least 32"):
        model.explain(["iron"], max_steps=5)
    flags = {"model_dir": run.model_dir, "text": "iron", "target_label": "metal"}
    assert "--target_label goes with --explain" in support.refusal(predict.main, capsys, **flags)


class Page(HTMLParser):
    """Markup as a browser reads it: its tags, and each run of text with its attributes."""

    def __init__(self, markup):
        super().__init__()
        self.tags, self.runs, self._attributes = set(), [], {}
        self.feed(markup)
        self.text = "".join(text for text, _ in self.runs)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self._attributes = dict(attributes)

    def handle_endtag(self, tag):
        self._attributes = {}

    def handle_data(self, text):
        self.runs.append((text, self._attributes))

    def titled(self, title):
        return [text for text, attributes in self.runs if attributes.get("title") == title]


def test_a_notebook_shows_text_as_text(model):
    answers = model.explain([MARKUP, "the tulip"])
    for shown in (answers, answers[:1], answers[0], pickle.loads(pickle.dumps(answers))):
        page = Page(shown._repr_html_())
        assert page.tags == {"p", "div", "span", "b", "bdi"}
        assert MARKUP in page.text
    assert json.loads(json.dumps(answers)) == answers == copy.deepcopy(answers)


def test_colour_shows_the_sign_and_the_size(model):
    [answer] = model.explain(["a b c"])
    answer["weights"] = [2.0, -1.0, 0.0]
    styles = {text: attributes.get("style") for text, attributes in Page(answer._repr_html_()).runs}
    assert "rgba(230, 130, 0, 0.60)" in styles["a"]
    assert "rgba(30, 130, 255, 0.30)" in styles["b"]
    assert ["dotted" in styles[word] for word in "abc"] == [False, True, False]


def test_the_command_writes_tables_and_pages(model, run, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("xlnet_tf.jobs.prediction.open_predictor", lambda *_: model)
    rows = [{"text": MARKUP, "<i>": "<u>1"}, {"text": "the tulip", "<i>": "2"}]
    (source := tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    flags = {"model_dir": run.model_dir, "input_file": source, "keep_columns": "<i>"}
    for name in ("out.jsonl", "out.csv", "out.html"):
        options = {"output_file": tmp_path / name, "explain": True, "target_label": "metal"}
        support.run(predict.main, **flags, **options)

    expected = model.explain(rows, target_label="metal")
    written = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert list(written) == [row | answer for row, answer in zip(rows, expected, strict=True)]
    with (tmp_path / "out.csv").open(newline="") as table:
        weights = [json.loads(row["weights"]) for row in csv.DictReader(table)]
    assert weights == [answer["weights"] for answer in expected]
    page = Page((tmp_path / "out.html").read_text(encoding="utf-8"))
    assert page.tags == {"html", "meta", "title", "body", "p", "div", "span", "b", "bdi"}
    assert all(shown in page.text for shown in (MARKUP, "<i> <u>1", "logit of metal"))
    assert page.titled(f"{expected[1]['weights'][1]:+.3f}") == ["tulip"]

    support.run(predict.main, **flags, output_file=tmp_path / "plain.html")
    assert "--explain" in capsys.readouterr().err
