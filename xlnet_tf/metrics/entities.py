"""Entities in a sequence of tags, and their scores, as conlleval and seqeval count them."""

import collections
from collections.abc import Iterable, Sequence
from typing import NamedTuple

OUTSIDE = "O"


class Entity(NamedTuple):
    """The words from `start` up to, and not including, `stop`."""

    label: str
    start: int
    stop: int


def find_entities(tags: Iterable[str]) -> list[Entity]:
    """Reads IOB1, IOB2 and IOBES alike. An `I-` that continues nothing starts an entity."""
    entities: list[Entity] = []
    open_label = None
    for index, tag in enumerate(tags):
        prefix, _, label = tag.partition("-")
        if prefix in ("I", "E") and label == open_label:
            entities[-1] = entities[-1]._replace(stop=index + 1)
        elif tag != OUTSIDE:
            entities.append(Entity(label, index, index + 1))
        open_label = label if prefix in ("B", "I") else None
    return entities


def to_iob2(tags: Sequence[str]) -> list[str]:
    """Returns tags for the same entities, each of which starts with `B-` and goes on with `I-`."""
    converted = [OUTSIDE] * len(tags)
    for label, start, stop in find_entities(tags):
        converted[start:stop] = [f"B-{label}"] + [f"I-{label}"] * (stop - start - 1)
    return converted


def entity_scores(
    gold: Iterable[Sequence[str]], predicted: Iterable[Sequence[str]]
) -> dict[str, float]:
    """Scores sentences' tags, over all entities and by label. Span and label must both be right."""
    wanted: collections.Counter[str] = collections.Counter()
    found, right = wanted.copy(), wanted.copy()
    for gold_tags, predicted_tags in zip(gold, predicted, strict=True):
        truth, guesses = set(find_entities(gold_tags)), set(find_entities(predicted_tags))
        for counts, entities in ((wanted, truth), (found, guesses), (right, truth & guesses)):
            counts.update(entity.label for entity in entities)
    scores = _scores(right.total(), found.total(), wanted.total())
    for label in sorted(wanted | found):
        by_label = _scores(right[label], found[label], wanted[label])
        scores |= {f"{name}/{label}": score for name, score in by_label.items()}
    return scores


def _scores(right: int, found: int, wanted: int) -> dict[str, float]:
    return {
        "eval_precision": right / max(found, 1),
        "eval_recall": right / max(wanted, 1),
        "eval_f1": 2 * right / max(found + wanted, 1),
    }
