"""Entities in a sequence of tags, and their scores, as conlleval and seqeval count them."""

import collections
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from xlnet_tf.metrics.scores import from_counts, label_scores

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


def word_scores(
    gold: Iterable[Sequence[str]], predicted: Iterable[Sequence[str]]
) -> dict[str, float]:
    """Scores tags that are each a word's own: over all words, and by tag."""
    pairs = [p for both in zip(gold, predicted, strict=True) for p in zip(*both, strict=True)]
    wanted, found = (collections.Counter(pair[side] for pair in pairs) for side in (0, 1))
    right = collections.Counter(tag for tag, guess in pairs if tag == guess)
    names = sorted(wanted | found)
    by_tag = label_scores((name, right[name], found[name], wanted[name]) for name in names)
    macro_f1 = sum(by_tag[f"eval_f1/{name}"] for name in names) / len(names)
    return {"eval_accuracy": right.total() / len(pairs), "eval_macro_f1": macro_f1} | by_tag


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
    by_label = ((name, right[name], found[name], wanted[name]) for name in sorted(wanted | found))
    return from_counts(right.total(), found.total(), wanted.total()) | label_scores(by_label)
