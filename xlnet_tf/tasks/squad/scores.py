"""SQuAD's official scores, and the search for a no-answer threshold."""

import collections
import re
import string
from collections.abc import Callable, Sequence

import numpy as np

Gold = Sequence[str]
"""A question's accepted answers; none if it cannot be answered."""

_WITHOUT_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLE = re.compile(r"\b(?:a|an|the)\b")


def answer_scores(golds: Sequence[Gold], answers: Sequence[str]) -> dict[str, float]:
    """Returns exact match and F1 in percent: overall, and for questions with and without answer."""
    answerable = _answerable(golds)
    per_question = {name: question_scores(name, golds, answers) for name in _MEASURES}
    groups = {"": answerable | ~answerable, "HasAns_": answerable, "NoAns_": ~answerable}
    scores: dict[str, float] = {}
    for prefix, members in groups.items():
        if members.any():
            scores |= {prefix + n: 100 * float(s[members].mean()) for n, s in per_question.items()}
            scores[f"{prefix}total"] = int(members.sum())
    return scores


def threshold_scores(
    golds: Sequence[Gold], spans: Sequence[str], null_odds: Sequence[float]
) -> dict[str, float]:
    """Returns the scores that the original logged, from each question's best span.

    `best_*` are percentages at the threshold that suits these very questions best. `has_ans_*` are
    fractions: the best span's mean score on the questions that have an answer.
    """
    answerable = _answerable(golds)
    scores = {}
    for name in _MEASURES:
        earned = question_scores(name, golds, spans)
        odds, totals = _totals_by_threshold(earned, answerable, spans, null_odds)
        answered = int(totals.argmax())
        scores[f"best_{name}"] = 100 * float(totals[answered]) / len(golds)
        scores[f"best_{name}_thresh"] = float(odds[answered - 1]) if answered else 0.0
        if answerable.any():
            scores[f"has_ans_{name}"] = float(earned[answerable].mean())
    return scores


def tune_threshold(
    measure: str, golds: Sequence[Gold], spans: Sequence[str], null_odds: Sequence[float]
) -> float:
    """Returns the threshold at which `measure`, "exact" or "f1", is highest.

    The official search reports a question's own odds, or 0 if it is best to answer nothing. This
    one lies midway between two questions, so that rounding on another device moves neither across.
    """
    earned, answerable = question_scores(measure, golds, spans), _answerable(golds)
    odds, totals = _totals_by_threshold(earned, answerable, spans, null_odds)
    edges = np.concatenate([odds[:1] - 1, odds, odds[-1:] + 1])
    reachable = np.where(np.diff(edges) > 0, totals, -np.inf)  # No threshold parts equal odds.
    answered = len(odds) if answerable.all() else reachable.argmax()
    return float(edges[answered : answered + 2].mean())


def question_scores(measure: str, golds: Sequence[Gold], answers: Sequence[str]) -> np.ndarray:
    """Returns each answer's "exact" or "f1" score, from 0 to 1, against the gold one nearest it."""
    compare = _MEASURES[measure]
    scores = []
    for gold, answer in zip(golds, map(_words, answers), strict=True):
        accepted = list(filter(None, map(_words, gold))) or [[]]
        scores.append(max(compare(words, answer) for words in accepted))
    return np.array(scores, float)


def _totals_by_threshold(
    earned: np.ndarray, answerable: np.ndarray, spans: Sequence[str], null_odds: Sequence[float]
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the n odds in rising order, and the total score if the first 0 to n are answered."""
    order = np.argsort(null_odds, kind="stable")
    gains = np.where(answerable, earned, [-1 if span else 0 for span in spans])
    return np.array(null_odds)[order], np.cumsum([(~answerable).sum(), *gains[order]])


def _answerable(golds: Sequence[Gold]) -> np.ndarray:
    return np.array([len(gold) > 0 for gold in golds], bool)


def _words(answer: str) -> list[str]:
    return _ARTICLE.sub(" ", answer.lower().translate(_WITHOUT_PUNCTUATION)).split()


def _exact(gold: list[str], answer: list[str]) -> float:
    return float(gold == answer)


def _f1(gold: list[str], answer: list[str]) -> float:
    if not gold or not answer:
        return _exact(gold, answer)
    shared = (collections.Counter(gold) & collections.Counter(answer)).total()
    return 2 * shared / (len(gold) + len(answer))


_MEASURES: dict[str, Callable[[list[str], list[str]], float]] = {"exact": _exact, "f1": _f1}
