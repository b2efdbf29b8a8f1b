"""The names of classes, as found in users' files. Letter case and stray spaces do not matter."""

import collections
import re
from collections.abc import Iterable, Sequence

from xlnet_tf.data.columns import loosely
from xlnet_tf.errors import unknown

_WHOLE_NUMBER = re.compile(r"(-?\d{1,18})(?:[.,]0{1,2})?")  # pandas writes the class 1 as 1.0.


class LabelSet:
    """Labels in the order of their logits, each under one spelling."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = tuple(names)
        self._by_key = {label_key(name): name for name in names}
        self._spelled = {name: name for name in names}

    @classmethod
    def found_in(cls, written: Iterable[str]) -> "LabelSet":
        """Sorts the labels, numbers by value, and takes the commonest spelling of each."""
        counts = collections.Counter(map(_tidy, written))
        names: dict[str, str] = {}
        for name in sorted(counts, key=lambda name: (-counts[name], name)):
            names.setdefault(label_key(name), name)
        return cls([names[key] for key in sorted(names, key=_sort_key)])

    def spell(self, written: str) -> str:
        """Returns the label that `written` means, or raises an error with the nearest one."""
        if written not in self._spelled:
            if (key := label_key(written)) not in self._by_key:
                raise unknown("label", written.strip()[:80], self.names)
            self._spelled[written] = self._by_key[key]
        return self._spelled[written]


def typed_label(name: str, label_type: str) -> str | int | bool:
    """Returns a class as the training data had it."""
    if label_type == "bool":
        return name.lower() == "true"
    return int(name) if label_type == "int" else name


def _tidy(label: str) -> str:
    label = " ".join(label.split())
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(label)) else label


def label_key(label: str) -> str:
    return loosely(_tidy(label))


def _sort_key(key: str) -> tuple[bool, int, str]:
    is_number = _WHOLE_NUMBER.fullmatch(key) is not None
    return not is_number, int(key) if is_number else 0, key
