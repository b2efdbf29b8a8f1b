"""What readers give to tasks: raw text, and what is known about it."""

from typing import NamedTuple


class TextExample(NamedTuple):
    """One text or a pair."""

    text: str
    text_pair: str | None = None
    label: str | float | tuple[str, ...] | None = None
    """A class's name, a number for regression, or names where several classes may apply."""
