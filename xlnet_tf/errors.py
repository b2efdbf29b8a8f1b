"""What this package raises: one error for all that a user can fix, and a request to stop."""

import difflib
from collections.abc import Iterable

_MOST_CHOICES_SHOWN = 20


class XLNetError(ValueError):
    """Bad input. The message says what is wrong and what to do; commands show no traceback."""


class Stopped(KeyboardInterrupt):
    """A signal asked the job to stop, and it has saved its work."""

    def __init__(self, message: str, exit_status: int) -> None:
        super().__init__(message)
        self.exit_status = exit_status


def unknown(kind: str, name: str, known: Iterable[str]) -> XLNetError:
    """Returns the error for a `name` that is not among `known`, with the nearest match."""
    choices = list(known)
    message = f"Unknown {kind} {name!r}."
    likeness = 0.6 if len(name) < 5 else 0.72  # Long names are 0.6 alike by chance.
    if nearest := difflib.get_close_matches(name, choices, 1, likeness):
        message += f" Did you mean {nearest[0]!r}?"
    if len(choices) <= _MOST_CHOICES_SHOWN:
        message += f" Choose from: {', '.join(choices)}."
    return XLNetError(message)


def needs_from_checkpoint(given: object) -> XLNetError:
    """Returns the error for a constructor that was given a path."""
    return XLNetError(f"To load a model from {given!r:.80}, call `from_checkpoint`.")
