"""Choosing among checkpoints by one of their scores."""

from collections.abc import Mapping

from xlnet_tf.errors import unknown


def is_better(metric: str, score: float, other: float) -> bool:
    return score < other if metric.endswith(("loss", "perplexity")) else score > other


def score_of(scores: Mapping[str, float], metric: str) -> float:
    if metric not in scores:
        raise unknown("metric", metric, scores)
    return scores[metric]


def describe(scores: Mapping[str, float]) -> str:
    """Returns one line of scores. Those with a slash, such as a class's own, are left to files."""
    return " | ".join(f"{name} {value:.6g}" for name, value in scores.items() if "/" not in name)
