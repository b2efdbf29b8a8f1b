"""Choosing among checkpoints by one of their scores."""

from collections.abc import Mapping
from typing import NamedTuple

from xlnet_tf.errors import unknown


class Goal(NamedTuple):
    """The score by which checkpoints are compared. Its task says which way is better."""

    metric: str
    lower_is_better: bool = False

    def score(self, scores: Mapping[str, float]) -> float:
        if self.metric not in scores:
            raise unknown("metric", self.metric, scores)
        return scores[self.metric]

    def prefers(self, scores: Mapping[str, float], others: Mapping[str, float] | None) -> bool:
        """Whether `scores` are better than `others`, if there are any."""
        if not others:
            return True
        score, other = self.score(scores), self.score(others)
        return score < other if self.lower_is_better else score > other


def overall(scores: Mapping[str, float]) -> dict[str, float]:
    """Leaves out the scores of one class or of one task, which have a slash in their names."""
    return {name: value for name, value in scores.items() if "/" not in name}


def describe(scores: Mapping[str, float]) -> str:
    """Returns one line of scores."""
    return " | ".join(f"{name} {value:.6g}" for name, value in overall(scores).items())
