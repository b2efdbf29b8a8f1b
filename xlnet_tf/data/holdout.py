"""Parts one set of examples into a training set and a dev set."""

import collections
import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np

Example = TypeVar("Example")


def hold_out(
    examples: Sequence[Example],
    fraction: float,
    seed: int,
    group_of: Callable[[Example], Hashable],
    labels_of: Callable[[Example], Iterable[str | float]],
) -> tuple[list[int], list[int]]:
    """Returns the indices of the examples to train on, and of those held out.

    Groups are shuffled, lined up by their labels, and then taken at even intervals. So each class
    gives its share, as does each range of numeric labels, and no class loses its last group.

    Args:
        examples: All of them.
        fraction: The share of the groups to hold out.
        seed: Decides which.
        group_of: Examples for which this is equal stay together.
        labels_of: An example's classes, as strings, or its number.
    """
    labels = collections.defaultdict[Hashable, set](set)
    for example in examples:
        labels[group_of(example)].update(labels_of(example))
    left = collections.Counter(label for own in labels.values() for label in own)

    def rarest_first(group: Hashable) -> list[str | float]:
        return sorted(labels[group], key=lambda label: (left[label], label))

    random, groups = np.random.default_rng(seed), list(labels)
    shuffled = [groups[index] for index in random.permutation(len(groups))]
    offset, held = random.random(), set[Hashable]()
    for seen, group in enumerate(sorted(shuffled, key=rarest_first), 1):
        is_due = len(held) < math.floor(seen * fraction + offset)
        if is_due and all(left[label] > 1 for label in labels[group] if isinstance(label, str)):
            held.add(group)
            left.subtract(labels[group])
    return (
        [index for index, example in enumerate(examples) if group_of(example) not in held],
        [index for index, example in enumerate(examples) if group_of(example) in held],
    )
