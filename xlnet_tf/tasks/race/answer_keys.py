"""Which option a label means: by its own key, by its letter, or by its number from 0 or 1."""

import string
from collections.abc import Sequence
from typing import NamedTuple

from xlnet_tf.data.cells import ClassName
from xlnet_tf.data.labels import label_key
from xlnet_tf.data.lines import error_at
from xlnet_tf.data.numbers import parse_number
from xlnet_tf.data.sources import Source
from xlnet_tf.errors import XLNetError, flag

_TRIAL_SIZE = 3
"""So few questions with one label teach nothing, and are taken to count from 0, as `read` does."""


class AnswerKey(NamedTuple):
    line: int
    label: object
    num_options: int
    option_keys: Sequence[str]
    """What the row itself calls its options, if it says."""

    @property
    def number(self) -> float | None:
        return parse_number(str(self.label).strip(), ".")

    @property
    def stated_index(self) -> int | None:
        """The label's place among the row's own keys, or among a `Dataset`'s names of classes."""
        own, keys = label_key(str(self.label)), [label_key(str(key)) for key in self.option_keys]
        if own and own in keys:
            return keys.index(own)
        is_word = len(own) > 1 and self.number is None
        if isinstance(self.label, ClassName) and is_word and len(self.label.names) > 1:
            return self.label.names.index(self.label)
        return None


def option_indices(source: Source, keys: Sequence[AnswerKey], first: int | None) -> list[int]:
    """Returns each answer's index. `first` is the first option's number, if that is known."""
    stated = [key.stated_index for key in keys]
    others = [key for key, index in zip(keys, stated, strict=True) if index is None]
    found = _first_number(others) if first is None else first
    indices = []
    for key, index in zip(keys, stated, strict=True):
        try:
            if index is None or index >= key.num_options:
                index = _index(key, found or 0)
        except XLNetError as error:
            raise error_at(source, key.line, error) from None
        indices.append(index)
    for key in (key for key in others if found is None and key.number is not None):
        raise error_at(
            source,
            key.line,
            f"nothing shows whether the label {key.label} counts the options from 0 or from 1. "
            f"Pass {flag('first_option', 0)} or {flag('first_option', 1)}.",
        )
    return indices


def letter_index(answer: object, num_options: int, place: str) -> int:
    letters = list(string.ascii_uppercase[:num_options])
    letter = str(answer).strip().upper()
    if letter not in letters:
        raise XLNetError(f"{place} must be a letter from A to {letters[-1]}, not {answer!r:.60}.")
    return letters.index(letter)


def _first_number(keys: Sequence[AnswerKey]) -> int | None:
    """Only a count from 0 has a 0, and only a count from 1 has the number of options."""
    numbers = [
        (parse_number(str(name).strip(), "."), key.num_options)
        for key in keys
        for name in (key.label.names if isinstance(key.label, ClassName) else [key.label])
    ]
    if any(number == 0 for number, _ in numbers):
        return 0
    if any(number == num_options for number, num_options in numbers):
        return 1
    is_a_trial = len(keys) <= _TRIAL_SIZE and len({str(key.label) for key in keys}) == 1
    return 0 if is_a_trial else None


def _index(key: AnswerKey, first: int) -> int:
    if str(key.label).strip().isalpha():
        return letter_index(key.label, key.num_options, "label")
    if key.number not in range(first, first + key.num_options):
        last = first + key.num_options - 1
        raise XLNetError(f"label must be an index from {first} to {last}, not {key.label!r:.60}.")
    return int(key.number or 0) - first
