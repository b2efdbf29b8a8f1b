"""Taking values out of users' JSON, with errors that say where it is wrong."""

from typing import TypeVar

from xlnet_tf.errors import XLNetError

Value = TypeVar("Value")

_JSON_NAMES = {str: "a string", list: "a list", dict: "an object", bool: "true or false"}


def checked(value: object, expected: type[Value], place: str) -> Value:
    """Returns `value`, which must be of the `expected` type. `place` names it in the error."""
    if not isinstance(value, expected):
        raise XLNetError(f"{place} must be {_JSON_NAMES[expected]}, not {value!r:.60}.")
    return value


def field(record: object, key: str, expected: type[Value], place: str) -> Value:
    """Returns `record[key]`, which must be there and of the `expected` type."""
    if key not in (fields := checked(record, dict, place)):
        raise XLNetError(f'{place} has no "{key}".')
    return checked(fields[key], expected, f'{place}: "{key}"')
