import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import read_json
from xlnet_tf.tasks.squad.reading import read_questions
from xlnet_tf.tasks.squad.scores import (
    answer_scores,
    question_scores,
    threshold_scores,
    tune_threshold,
)


def gold_answers(*paths):
    questions = [question for path in paths for question in read_questions(path)]
    return {q.id: [answer.text for answer in q.answers] for q in questions}


def test_the_published_1_1_predictions_get_their_scores(shared):
    gold = gold_answers(*shared.glob("data/squad/dev-v1.1.part*.json"))
    answers = read_json(shared / "data/squad/evaluator/v1.1.bert_ensemble.predictions.json")
    scores = answer_scores(list(gold.values()), [answers[key] for key in gold])
    assert (round(scores["exact"], 4), round(scores["f1"], 4)) == (86.2062, 92.1956)
    assert "NoAns_exact" not in scores


def test_the_published_2_0_predictions_get_their_scores(shared):
    folder = shared / "data/squad/evaluator"
    gold = read_json(folder / "dev-v2.0.gold_answers.json")
    answers = read_json(folder / "v2.0.bidaf_selfattn_elmo.predictions.json")
    scores = answer_scores(list(gold.values()), [answers[key] for key in gold])
    assert scores == pytest.approx(read_json(folder / "v2.0.bidaf_selfattn_elmo.scores.json"))


def test_the_originals_predictions_get_the_scores_that_it_logged(shared):
    gold = gold_answers(shared / "data/squad/dev-v2.0.small.json")
    spans = read_json(shared / "golden/runs/squad/predictions.json")
    odds = read_json(shared / "golden/runs/squad/null_odds.json")
    scores = threshold_scores(list(gold.values()), *([d[k] for k in gold] for d in (spans, odds)))
    assert (round(scores["best_exact"], 4), round(scores["best_f1"], 4)) == (53.4435, 53.6837)


@pytest.mark.parametrize(
    ("gold", "answer", "exact", "f1"),
    [
        (["The  Cat!"], "a cat", 1, 1),
        (["dog", "big black cat"], "cat", 0, 0.5),
        (["cat cat"], "cat", 0, 2 / 3),
        (["cat", "."], "", 0, 0),
        ([], "", 1, 1),
        ([], "cat", 0, 0),
    ],
)
def test_one_answer(gold, answer, exact, f1):
    assert question_scores("exact", [gold], [answer]) == [exact]
    assert question_scores("f1", [gold], [answer]) == pytest.approx([f1])


def test_the_official_search_reports_the_odds_of_the_last_question_worth_answering():
    golds, spans = [["x"], [], ["y z"], []], ["x", "wrong", "y", "wrong"]
    assert threshold_scores(golds, spans, [-3, 2, -1, 4]) == pytest.approx(
        {
            "best_exact": 75,
            "best_exact_thresh": -3,
            "has_ans_exact": 1 / 2,
            "best_f1": 100 * 11 / 12,
            "best_f1_thresh": -1,
            "has_ans_f1": 5 / 6,
        }
    )


QUESTION = st.tuples(
    st.sampled_from([[], ["x"], ["x y"]]), st.sampled_from(["x", "z", ""]), st.integers(-3, 3)
)


@given(st.lists(QUESTION, min_size=1, max_size=8), st.sampled_from(["exact", "f1"]))
def test_no_threshold_beats_the_tuned_one(questions, measure):
    def score(threshold):
        answers = ["" if odds > threshold else span for _, span, odds in questions]
        return answer_scores([gold for gold, _, _ in questions], answers)[measure]

    tuned = tune_threshold(measure, *zip(*questions, strict=True))
    assert score(tuned) == pytest.approx(max(map(score, range(-4, 4))))
    assert all(abs(odds - tuned) >= 0.5 for _, _, odds in questions)


def test_tuning_on_answerable_questions_answers_them_all():
    assert tune_threshold("f1", [["x"], ["y"]], ["x", "wrong"], [-1, 2]) > 2
