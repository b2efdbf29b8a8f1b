"""What a model of two texts can do beside its own task: rank candidates, and try new classes."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from xlnet_tf.errors import XLNetError, unknown
from xlnet_tf.metrics.confidence import softmax
from xlnet_tf.task import Prediction

_MATCHES = (["0", "1"], ["false", "true"])
"""Classes of which the second plainly means that two texts match."""


class RankedCandidate(TypedDict):
    index: int
    candidate: str
    score: float


def place_of(label: object, labels: Sequence[object]) -> int:
    """Returns a class's place among a model's, whatever its type or its letter case."""
    names = [str(own) for own in labels]
    found = [i for i, name in enumerate(names) if name == str(label)]
    if found := found or [i for i, name in enumerate(names) if name.lower() == str(label).lower()]:
        return found[0]
    raise unknown("label", str(label), names)


def ranking_class(labels: Sequence[object], target_label: object) -> int | None:
    """Returns the class by whose probability to rank; None for a model that gives a number."""
    if not labels:
        if target_label is not None:
            raise XLNetError("target_label is for a model that predicts classes.")
        return None
    if target_label is not None:
        return place_of(target_label, labels)
    names = [str(label).lower() for label in labels]
    if sorted(names) not in _MATCHES:
        raise XLNetError(
            f"Give target_label, the class that a good candidate has: one of {list(labels)}."
        )
    return names.index(max(names))


def ranked(
    candidates: Sequence[str], answers: Sequence[Prediction], target: int | None
) -> list[RankedCandidate]:
    """Returns the best first. Candidates that tie keep their order."""
    if target is None and any(len(answer["logits"]) != 1 for answer in answers):
        raise XLNetError("rank needs one score for a pair, and this model gives several numbers.")
    scores = [a["logits"][0] if target is None else a["probabilities"][target] for a in answers]
    order = sorted(range(len(scores)), key=lambda index: -scores[index])
    return [RankedCandidate(index=i, candidate=candidates[i], score=scores[i]) for i in order]


def entailment_class(labels: Sequence[object], entailment_label: object) -> int:
    if len(labels) < 2:
        raise XLNetError("zero_shot needs a model that was trained on entailment, such as MNLI.")
    if entailment_label is not None:
        return place_of(entailment_label, labels)
    if len(found := _starting_with("entail", labels)) != 1:
        raise XLNetError(
            f"zero_shot needs a model that was trained on entailment, and this one's classes are "
            f"{list(labels)}. If one of them means entailment, name it as entailment_label."
        )
    return found[0]


def zero_shot_answer(
    answers: Sequence[Prediction],
    labels: Sequence[object],
    model_labels: Sequence[object],
    entailment: int,
    multi_label: bool,
) -> Prediction:
    """Makes a classifier's answer of those for one text, paired with each of `labels`."""
    logits = np.array([answer["logits"] for answer in answers])  # [labels, the model's classes]
    if multi_label:
        others = [place for place in range(len(model_labels)) if place != entailment]
        against = _starting_with("contradict", model_labels) or others
        probabilities = softmax(logits[:, [entailment, *against]])[:, 0]
        chosen = np.flatnonzero(probabilities > 0.5)
        label: object = [labels[int(place)] for place in chosen]
        score = probabilities[chosen].tolist()
    else:
        probabilities = softmax(logits[:, entailment])
        label, score = labels[int(probabilities.argmax())], float(probabilities.max())
    return {
        "label": label,
        "probabilities": probabilities.tolist(),
        "truncated": any(answer["truncated"] for answer in answers),
        "score": score,
    }


def _starting_with(stem: str, labels: Sequence[object]) -> list[int]:
    return [place for place, label in enumerate(labels) if str(label).lower().startswith(stem)]
