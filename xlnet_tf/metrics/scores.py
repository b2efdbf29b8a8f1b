"""Scores by name: comparing them, showing them, and each label's, as in `eval_f1/<label>`."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from xlnet_tf.errors import unknown

Scores = Mapping[str, float]

_NAMES = ("precision", "recall", "f1", "support")
_LOSS = re.compile(r".*loss|errors?|err|mae|r?mse|mape|brier|perplexity|ppl|[cw]er|ece|cost")


class Goal(NamedTuple):
    """The score by which checkpoints are compared. Its task says which way is better."""

    metric: str
    lower_is_better: bool = False
    breaks_ties: bool = False
    """Whether a later checkpoint wins a tie, unless its loss is higher. Small dev sets tie often,
    and the first model to reach a score is the least sure of it."""

    def __str__(self) -> str:
        return f"the {'lowest' if self.lower_is_better else 'highest'} {self.metric}"

    def score(self, scores: Scores) -> float:
        if self.metric not in scores:
            raise unknown("metric", self.metric, scores)
        return scores[self.metric]

    def prefers(self, scores: Scores, others: Scores | None) -> bool:
        """Whether `scores` are better than `others`, if there are any."""
        if not others:
            return True
        score, other = self.score(scores), self.score(others)
        if score == other and self.breaks_ties:
            return scores.get("eval_loss", 0) <= others.get("eval_loss", 0)
        return score < other if self.lower_is_better else score > other


def names_a_loss(metric: str) -> bool:
    """Whether a word of the name says that lower is better, as in `eval_error_rate`."""
    return any(map(_LOSS.fullmatch, re.findall("[a-z]+", metric.partition("/")[0].lower())))


def overall(scores: Scores) -> dict[str, float]:
    """Leaves out the scores of one class or of one task, which have a slash in their names."""
    return {name: value for name, value in scores.items() if "/" not in name}


def describe(scores: Scores) -> str:
    """Returns one line of scores."""
    return " | ".join(f"{name} {value:.6g}" for name, value in overall(scores).items())


def from_counts(right: float, found: float, wanted: float) -> dict[str, float]:
    """Of the `wanted` things, a model `found` some, and `right` of those were wanted."""
    return {
        "eval_precision": float(right / max(found, 1)),
        "eval_recall": float(right / max(wanted, 1)),
        "eval_f1": float(2 * right / max(found + wanted, 1)),
    }


def label_scores(counts: Iterable[tuple[str, float, float, float]]) -> dict[str, float]:
    """Takes each label with its three counts. `eval_support` is the number wanted."""
    return {
        f"{name}/{label}": score
        for label, right, found, wanted in counts
        for name, score in (
            from_counts(right, found, wanted) | {"eval_support": int(wanted)}
        ).items()
    }


def label_table(scores: Scores) -> str:
    """Returns the labels' own scores as lines of text; "" if there are none."""
    labels = [key.partition("/")[2] for key in scores if key.startswith("eval_f1/")]
    lines = ["".join(f"{name:>10}" for name in _NAMES)] if labels else []
    for label in labels:
        *shares, support = (scores[f"eval_{name}/{label}"] for name in _NAMES)
        lines.append("".join(f"{share:10.3f}" for share in shares) + f"{support:10}  {label}")
    return "\n".join(lines)
