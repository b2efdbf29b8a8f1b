"""Precision, recall and F1 from counts, for each label, under keys such as `eval_f1/<label>`."""

from collections.abc import Iterable, Mapping

_NAMES = ("precision", "recall", "f1", "support")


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


def label_table(scores: Mapping[str, float]) -> str:
    """Returns the labels' own scores as lines of text; "" if there are none."""
    labels = [key.partition("/")[2] for key in scores if key.startswith("eval_f1/")]
    lines = ["".join(f"{name:>10}" for name in _NAMES)] if labels else []
    for label in labels:
        *shares, support = (scores[f"eval_{name}/{label}"] for name in _NAMES)
        lines.append("".join(f"{share:10.3f}" for share in shares) + f"{support:10}  {label}")
    return "\n".join(lines)
