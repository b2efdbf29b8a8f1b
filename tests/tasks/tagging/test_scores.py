import pytest
from hypothesis import given
from hypothesis import strategies as st

from xlnet_tf.tasks.tagging.scores import entity_scores, find_entities, to_iob2

TAGS = st.sampled_from(["O", *(f"{prefix}-{label}" for prefix in "BIES" for label in ("X", "y-z"))])
SENTENCES = st.lists(
    st.lists(st.tuples(TAGS, TAGS), min_size=1, max_size=8), min_size=1, max_size=4
)


@pytest.mark.parametrize(
    "tags",
    ["I-A I-A B-A O I-B I-A", "B-A I-A B-A O B-B B-A", "B-A E-A S-A O S-B S-A"],
    ids=["IOB1", "IOB2", "IOBES"],
)
def test_each_scheme_gives_the_same_entities(tags):
    assert find_entities(tags.split()) == [("A", 0, 2), ("A", 2, 3), ("B", 4, 5), ("A", 5, 6)]
    assert to_iob2(tags.split()) == ["B-A", "I-A", "B-A", "O", "B-B", "B-A"]


def test_span_and_label_must_both_be_right():
    scores = entity_scores([["B-A", "I-A", "B-B", "O"]], [["B-A", "O", "B-B", "B-A"]])
    assert (scores["eval_precision"], scores["eval_recall"], scores["eval_f1"]) == (1 / 3, 0.5, 0.4)
    assert (scores["eval_f1/A"], scores["eval_f1/B"]) == (0, 1)
    assert set(entity_scores([["O"]], [["O"]]).values()) == {0}


@given(SENTENCES)
def test_scores_equal_seqeval(sentences):
    seqeval = pytest.importorskip("seqeval.metrics")
    gold, predicted = ([[pair[side] for pair in row] for row in sentences] for side in (0, 1))
    scores = entity_scores(gold, predicted)
    for name in ("precision", "recall", "f1"):
        expected = getattr(seqeval, f"{name}_score")(gold, predicted, zero_division=0)
        assert scores[f"eval_{name}"] == pytest.approx(expected, abs=1e-12)
    assert entity_scores(map(to_iob2, gold), map(to_iob2, predicted)) == scores
