"""Finding the wanted columns among a table's headings or a record's keys."""

import functools
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from xlnet_tf.data.cells import Cell, parsed
from xlnet_tf.errors import XLNetError, unknown

_ABSENT = object()


class Record(NamedTuple):
    """A row's cells by name, and the line on which it starts."""

    line: int
    cells: dict[str, Cell]


class MissingColumn(XLNetError):
    """The table can be read, and lacks a column."""


def loosely(name: str) -> str:
    """Returns what a name has in common with its spellings in other case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


@dataclass(frozen=True)
class Columns:
    """What a reader wants of a table. Letter case, and spaces for `_` or `-`, do not matter.

    A name may be a path into nested records, such as `answers.0.text`.
    """

    required: Sequence[str]
    optional: Sequence[str] = ()
    hints: Mapping[str, str] = field(default_factory=dict)
    """For a required column, what to add to the error if it is missing."""
    aliases: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """A column's other usual names. The first that a table has is taken."""
    every_row: bool = False
    """Whether each row gets an answer, so that none may be left out."""

    def find(self, headings: Sequence[str]) -> dict[str, int]:
        """Returns the place among `headings` of each wanted column, or of its path's start."""
        keys, places = list(map(_key, headings)), {}
        for name in (*self.required, *self.optional):
            wanted = self._key_among(name, keys)
            matches = [place for place, key in enumerate(keys) if key == wanted]
            if len(matches) > 1:
                matches = [place for place in matches if headings[place] == name]
                if len(matches) != 1:
                    raise XLNetError(f"several columns are named {name!r}. Rename all but one.")
            if matches:
                places[name] = matches[0]
        return places

    def missing(self, headings: Sequence[str]) -> list[str]:
        keys = list(map(_key, headings))
        return [name for name in self.required if self._key_among(name, keys) is None]

    def pick(self, row: Mapping[str, Cell]) -> dict[str, Cell]:
        """Returns those of the wanted values that a row has."""
        picked = {}
        for name, heading, steps in self._paths(tuple(row)):
            if (value := functools.reduce(_inside, steps, row[heading])) is not _ABSENT:
                picked[name] = value
        return picked

    def error(self, name: str, headings: Iterable[str], place: str, advice: str = "") -> XLNetError:
        """Returns the error for a missing column, which names the nearest heading."""
        problem = unknown("column", name, (heading.strip()[:40] for heading in headings))
        return MissingColumn(f"{place}: {problem} {self.hints.get(name, '')}".strip() + advice)

    @functools.cached_property
    def _paths(self) -> Callable[[tuple[str, ...]], list[tuple[str, str, list[str]]]]:
        """Gives each wanted name with its heading, and with the steps that lead on from there."""

        @functools.lru_cache(maxsize=64)
        def paths(headings: tuple[str, ...]) -> list[tuple[str, str, list[str]]]:
            found = ((name, headings[place]) for name, place in self.find(headings).items())
            return [(name, key, [] if "." in key else name.split(".")[1:]) for name, key in found]

        return paths

    def _key_among(self, name: str, keys: Sequence[str]) -> str | None:
        usual = map(_key, (name, *self.aliases.get(name, ()), name.partition(".")[0] or name))
        return next((key for key in usual if key in keys), None)


def _inside(value: Cell, step: str) -> Cell:
    """Takes a dict's key, a list's item from 0, or that key of each item of a list."""
    match parsed(value):
        case dict(record):
            return record.get(step, _ABSENT)
        case list(items) if step.isdecimal():
            return items[int(step)] if int(step) < len(items) else _ABSENT
        case list(items):
            values = [_inside(item, step) for item in items]
            return _ABSENT if _ABSENT in values else values
    return _ABSENT


def _key(name: str) -> str:
    return loosely(name.replace("_", " ").replace("-", " "))
