"""What this package raises: one error for all that a user can fix, and a request to stop."""

import contextlib
import contextvars
import csv
import difflib
import io
import shlex
from collections.abc import Iterable, Iterator, Mapping

_MOST_CHOICES_SHOWN = 20

_AS_FLAGS = contextvars.ContextVar("as_flags", default=False)
_ALIASES = contextvars.ContextVar[Mapping[str, str] | None]("aliases", default=None)


class XLNetError(ValueError):
    """Bad input. The message says what is wrong and what to do; commands show no traceback."""


class Stopped(KeyboardInterrupt):
    """A signal asked the job to stop, and it has saved its work."""

    def __init__(self, message: str, exit_status: int) -> None:
        super().__init__(message)
        self.exit_status = exit_status


def flag(name: str, value: object = None) -> str:
    """Returns an option as the caller writes it, for a message.

    `flag("header", False)` is `--header=false` in a command, and `header=False` in Python.
    """
    name = (_ALIASES.get() or {}).get(name, name)
    if not _AS_FLAGS.get():
        value = list(value) if isinstance(value, tuple) else value
        return name if value is None else f"{name}={value!r}"
    if value is None or value is True:
        return f"--{name}"
    if isinstance(value, list | tuple):
        listed = io.StringIO()  # A list's flag is read as a row of a CSV.
        csv.writer(listed, lineterminator="").writerow(value)
        value = listed.getvalue()
    return f"--{name}={'false' if value is False else shlex.quote(str(value))}"


def as_flags() -> contextlib.AbstractContextManager[None]:
    """In this block, `flag` writes options for a command line."""
    return _setting(_AS_FLAGS, True)


def with_aliases(**aliases: str) -> contextlib.AbstractContextManager[None]:
    """In this block, `flag` gives these options the names that the caller knows them by."""
    return _setting(_ALIASES, aliases)


@contextlib.contextmanager
def _setting(variable: contextvars.ContextVar, value: object) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def unknown(kind: str, name: str, known: Iterable[str]) -> XLNetError:
    """Returns the error for a `name` that is not among `known`, with the nearest match."""
    choices = list(known)
    message = f"Unknown {kind} {name!r}."
    likeness = 0.6 if len(name) < 5 else 0.72  # Long names are 0.6 alike by chance.
    if nearest := difflib.get_close_matches(name, choices, 1, likeness):
        message += f" Did you mean {nearest[0]!r}?"
    if 0 < len(choices) <= _MOST_CHOICES_SHOWN:
        message += f" Choose from: {', '.join(choices)}."
    return XLNetError(message)


def needs_from_checkpoint(given: object) -> XLNetError:
    """Returns the error for a constructor that was given a path."""
    return XLNetError(f"To load a model from {given!r:.80}, call `from_checkpoint`.")
