"""Which classes a table's labels make, and which labels may be no class at all."""

import collections
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from xlnet_tf.data.labels import LabelSet, label_key
from xlnet_tf.data.lines import ReadWarnings, error_at
from xlnet_tf.data.numbers import parse_number
from xlnet_tf.data.sources import Source
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.tasks.classification.label_cells import SEPARATORS, Cells

_NO_VALUE = re.compile(r"(?i:n/?a|nan|null|-?inf)|None|NaT|-|\?|unsup")
"""As R, Python, databases, SNLI and IMDB write it. `none` is a person's name for a class."""
_MOST_LABELS_SHOWN = 30


def spell_names(
    source: Source, lists: Cells, labels: Sequence[str] | None, several: bool
) -> tuple[list[tuple[str, ...]], tuple[str, ...]]:
    """Returns each list with its labels in their one spelling, and all the labels.

    Without `labels`, those that are found are the classes, and a doubtful one is refused.
    """
    known = LabelSet(labels) if labels else LabelSet.found_in(n for _, ns in lists for n in ns)
    warnings, spelled, lines = ReadWarnings(source), [], collections.defaultdict(list)
    for line, names in lists:
        for name in names:
            try:
                lines[label := known.spell(name)].append(line)
            except XLNetError as error:
                advice = f"To leave its rows out, pass {flag('skip_labels', [name.strip()])}."
                raise error_at(source, line, f"{error} {advice}") from None
            if name.strip() != label:
                warnings.add("Labels respelled", line, f"{name} as {label}")
        spelled.append(tuple(sorted(set(map(known.spell, names)))))
    if not labels:
        for label, doubt in _doubts(known.names, several):
            listed = flag("labels", known.names if len(lines) <= _MOST_LABELS_SHOWN else None)
            raise error_at(
                source,
                lines[label][0],
                f"the label {label!r:.60}, in {len(lines[label])} of {len(lists)} rows, {doubt} "
                f"If it is a class, list the classes: {listed}. If its rows have no label, pass "
                f"{flag('skip_labels', [label])}.",
            )
        for label in (label for label in lines if len(lines[label]) == 1):
            warnings.add("Labels with only one example", lines[label][0], label)
    warnings.report()
    return spelled, known.names


def _doubts(labels: Sequence[str], several: bool) -> Iterator[tuple[str, str]]:
    """Yields each label that may be no class of its own, with what else it may be."""
    numbers = {label: parse_number(label.replace(",", "."), ".") for label in labels}
    keys, first_of_value = set(map(label_key, labels)), dict[float, str]()
    has_names = any(n is None and not _NO_VALUE.fullmatch(name) for name, n in numbers.items())
    for label, number in numbers.items():
        is_sign = label == "-" and "+" in labels
        if (_NO_VALUE.fullmatch(label) and not is_sign) or (has_names and (number or 0) < 0):
            yield label, "may stand for a missing value."
    for label, number in sorted(numbers.items(), key=lambda pair: len(pair[0])):
        if number is not None and number % 0.5 == 0:  # Ratings may have half stars.
            if first_of_value.setdefault(number, label) != label:
                yield label, f"may be {first_of_value[number]!r}. If so, write both in one way."
        elif not several and _lists_classes(label, keys, all if number else any):
            yield label, f"may list several classes. For that, pass {flag('multi_label', True)}."
        elif number:
            yield label, f"may be a quantity. To predict one, pass {flag('is_regression', True)}."


def _lists_classes(label: str, keys: set[str], enough: Callable[[Iterable[bool]], bool]) -> bool:
    """Whether a separator cuts a label into parts, `enough` of which are classes themselves."""
    cuts = (label.split(mark) for mark in SEPARATORS if all(label.partition(mark)))
    return any(enough(label_key(part) in keys for part in parts) for parts in cuts)
