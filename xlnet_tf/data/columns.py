"""Finding the wanted columns among a table's headings or a JSON object's keys."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from xlnet_tf.errors import XLNetError, unknown


class Record(NamedTuple):
    """A row's wanted cells, and the line on which it starts."""

    line: int
    cells: dict[str, Any]


class MissingColumn(XLNetError):
    """The table can be read, and lacks a column."""


def loosely(name: str) -> str:
    """Returns what a name has in common with its spellings in other case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


@dataclass(frozen=True)
class Columns:
    """The columns that a reader wants. Letter case, and spaces for `_` or `-`, do not matter."""

    required: Sequence[str]
    optional: Sequence[str] = ()
    hints: Mapping[str, str] = field(default_factory=dict)
    """For a required column, what to add to the error if it is missing."""
    aliases: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """A column's other usual names. The first that a table has is taken."""

    def find(self, headings: Sequence[str]) -> dict[str, int]:
        """Returns the place among `headings` of each wanted column that is there."""
        keys = [_key(heading) for heading in headings]
        places = {}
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
        keys = set(map(_key, headings))
        return [name for name in self.required if self._key_among(name, keys) is None]

    def require(self, headings: Sequence[str]) -> None:
        """Raises an error that names the first missing column and the nearest heading."""
        for name in self.missing(headings):
            problem = unknown("column", name, (heading.strip()[:40] for heading in headings))
            raise MissingColumn(f"{problem} {self.hints.get(name, '')}".strip())

    def _key_among(self, name: str, keys: Collection[str]) -> str | None:
        usual = map(_key, (name, *self.aliases.get(name, ())))
        return next((key for key in usual if key in keys), None)


def _key(name: str) -> str:
    return loosely(name.replace("_", " ").replace("-", " "))
