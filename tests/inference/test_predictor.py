"""What a loaded model offers beside plain answers."""

import io
import logging
import sys

import numpy as np
import pytest
from scipy.special import softmax

from tests.inference.models import untrained_model
from xlnet_tf import XLNetError, progress

QUERY, CANDIDATES = "what is a key", ["a name", "the key of a list", "no", "a name"]
TOPICS = ["lists", "keys", "names"]


@pytest.fixture(scope="module")
def nli(tiny_vocabulary):
    labels = ["contradiction", "Entailment", "neutral"]
    return untrained_model(tiny_vocabulary, "classification", labels=labels, pair=True)


@pytest.fixture(scope="module")
def topics(tiny_vocabulary):
    return untrained_model(tiny_vocabulary, "classification", labels=TOPICS, pair=False)


def test_a_single_string_gets_its_dict_and_top_k_names_the_likeliest(topics):
    [plain] = topics.predict([QUERY])
    assert topics.predict(QUERY) == plain
    second, first = np.argsort(plain["probabilities"])[-2:]
    assert topics.predict(QUERY, top_k=2) == plain | {
        "top_1": TOPICS[first],
        "top_1_probability": plain["probabilities"][first],
        "top_2": TOPICS[second],
        "top_2_probability": plain["probabilities"][second],
    }
    with pytest.raises(XLNetError, match="top_k must be at least 1"):
        topics.predict(QUERY, top_k=0)


@pytest.mark.parametrize(
    ("kind", "settings", "key", "place"),
    [
        ("ranking", {}, "logits", 0),
        ("classification", {"labels": ["1", "0"], "pair": True}, "probabilities", 0),
    ],
)
def test_rank_puts_the_best_first(tiny_vocabulary, kind, settings, key, place):
    model = untrained_model(tiny_vocabulary, kind, **settings)
    scores = [answer[key][place] for answer in model.predict([(QUERY, x) for x in CANDIDATES])]
    assert model.rank(QUERY, CANDIDATES) == [
        {"index": index, "candidate": CANDIDATES[index], "score": scores[index]}
        for index in np.argsort(np.negative(scores), kind="stable")
    ]
    assert model.rank(QUERY, []) == []


def test_rank_asks_which_class_is_a_match(nli):
    with pytest.raises(XLNetError, match="Give target_label"):
        nli.rank(QUERY, CANDIDATES)
    [best, *_] = nli.rank(QUERY, CANDIDATES, target_label="entailment")
    scores = [
        answer["probabilities"][1] for answer in nli.predict([(QUERY, x) for x in CANDIDATES])
    ]
    assert best["score"] == max(scores)


def test_zero_shot_compares_how_much_a_text_entails_each_label(nli):
    pairs = [(QUERY, f"It is about {topic}.") for topic in TOPICS]
    logits = np.array([answer["logits"] for answer in nli.predict(pairs)])
    _, answer = nli.zero_shot(["a name", QUERY], TOPICS, "It is about {}.")
    assert answer["probabilities"] == pytest.approx(softmax(logits[:, 1]), abs=1e-5)
    assert answer["label"] == TOPICS[logits[:, 1].argmax()]
    assert answer["score"] == max(answer["probabilities"])

    each = nli.zero_shot(QUERY, TOPICS, "It is about {}.", multi_label=True)
    against_contradiction = softmax(logits[:, :2], 1)[:, 1]
    assert each["probabilities"] == pytest.approx(against_contradiction, abs=1e-5)
    assert each["label"] == [
        t for t, p in zip(TOPICS, against_contradiction, strict=True) if p > 0.5
    ]


def test_what_a_model_cannot_do_is_refused(tiny_vocabulary, nli, topics):
    numbered = untrained_model(tiny_vocabulary, "classification", labels=["0", "1"], pair=True)
    squad = untrained_model(tiny_vocabulary, "squad")
    for call, said in (
        (lambda: topics.rank(QUERY, CANDIDATES), "needs a model that scores or classifies a pair"),
        (
            lambda: squad.zero_shot([QUERY], TOPICS),
            "needs a model that scores or classifies a pair",
        ),
        (lambda: squad.predict([(QUERY, QUERY)], top_k=2), "for a model that predicts classes"),
        (lambda: nli.rank(QUERY, "a name", "neutral"), "takes a list"),
        (lambda: nli.zero_shot([QUERY], "keys"), "a list of two or more"),
        (lambda: nli.zero_shot([QUERY], TOPICS, "It is."), "template needs {}"),
        (lambda: numbered.zero_shot([QUERY], TOPICS), "name it as entailment_label"),
    ):
        with pytest.raises(XLNetError, match=said):
            call()
    assert numbered.zero_shot(QUERY, TOPICS, entailment_label=0)["label"] in TOPICS


def test_a_terminal_shows_progress_on_long_work_only(topics, monkeypatch, caplog):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    def shown():
        monkeypatch.setattr(sys, "stderr", terminal := Terminal())
        topics.predict([QUERY] * 40)
        return terminal.getvalue()

    monkeypatch.setattr(progress, "_LONG_WORK_SECONDS", 1e6)
    assert not shown()
    monkeypatch.setattr(progress, "_LONG_WORK_SECONDS", 0)
    assert "Predicting" in shown()
    caplog.set_level(logging.ERROR, "xlnet_tf")
    assert not shown()
