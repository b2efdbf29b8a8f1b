"""The base of every group of options: declared once, checked when made, shown as flags."""

import dataclasses
import math
import os
import types
import typing
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, TypeVar

from xlnet_tf.errors import XLNetError, unknown

OptionsT = TypeVar("OptionsT", bound="Options")

_LARGEST: Mapping[type, Any] = {int: 2**31 - 1, float: 1e38}
"""Options end up in tensors of int32 and float32."""


@dataclasses.dataclass(frozen=True)
class Rule:
    """What an option means, and which values it takes."""

    help: str
    choices: Sequence[str] | None = None
    minimum: float | None = None
    maximum: float | None = None
    fixed: bool = False
    """Whether a value stored with a model or with records may never be overridden."""
    inherited: Literal["never", "with its labels", "with its task", "always"] = "never"
    """When a new run takes the value of the model that it starts from, unless one is given."""
    takes_dict: bool = False
    """Whether a keyword argument may be a dict, which stands for `key:value,key:value`."""


@dataclasses.dataclass(frozen=True, eq=False)
class InMemory:
    """Records that a Python caller gave, as the value of an option that names a file of them."""

    name: str
    rows: Sequence[Mapping[str, Any]] = dataclasses.field(repr=False)

    def __str__(self) -> str:
        return self.name


def option(default: Any, help: str, **rule: Any) -> Any:
    """Declares a field that commands offer as a flag. `rule` holds the fields of `Rule`."""
    return dataclasses.field(default=default, metadata={"rule": Rule(help, **rule)})


@dataclasses.dataclass(frozen=True)
class Options:
    """A frozen dataclass whose fields are bool, int, float, str or tuples, possibly None."""

    section: ClassVar[str] = "Other"
    """The heading under which `--help` lists the options that this class declares."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, plain(getattr(self, field.name)))
            _check(field, getattr(self, field.name))

    @classmethod
    def rules(cls) -> dict[str, Rule]:
        """Returns the rule of each field that is a flag."""
        return {f.name: f.metadata["rule"] for f in dataclasses.fields(cls) if f.metadata}

    @classmethod
    def check_values(cls, values: Mapping[str, Any]) -> None:
        """Checks each of this group's fields that `values` has, by itself."""
        for field in dataclasses.fields(cls):
            if field.name in values:
                _check(field, plain(values[field.name]))

    @classmethod
    def from_dict(cls: type[OptionsT], values: Mapping[str, Any]) -> OptionsT:
        """Takes this group's fields from `values`, and leaves its other keys alone."""
        return cls(**{f.name: values[f.name] for f in dataclasses.fields(cls) if f.name in values})

    @classmethod
    def from_keywords(cls: type[OptionsT], keywords: Mapping[str, Any]) -> OptionsT:
        """Like the constructor, but a misspelt keyword is answered with the nearest match."""
        names = [field.name for field in dataclasses.fields(cls)]
        for keyword in keywords:
            if keyword not in names:
                raise unknown("option", keyword, names)
        return cls(**keywords)

    @classmethod
    def merge(
        cls: type[OptionsT],
        given: Mapping[str, Any],
        stored: Mapping[str, Any],
        defaults: Mapping[str, Any] = types.MappingProxyType({}),
        source: str = "the model",
    ) -> OptionsT:
        """Prefers `given` values to `stored` ones, and those to the defaults.

        Raises an error, naming `source`, where a given value contradicts a fixed, stored one.
        """
        for name, rule in cls.rules().items():
            if rule.fixed and name in given and stored.get(name, given[name]) != given[name]:
                raise XLNetError(
                    f"--{name}={given[name]} contradicts {source}, made with {name}={stored[name]}."
                )
        return cls.from_dict({**defaults, **stored, **given})

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)


def plain(value: Any) -> Any:
    """Returns NumPy's values as Python's, a path as a string, and a list as a tuple."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        value = value.tolist()
    return tuple(map(plain, value)) if isinstance(value, list | tuple) else value


def value_type(field: dataclasses.Field) -> type:
    """Returns the field's type, less any `| None` and any type of its elements."""
    declared: Any = field.type
    if isinstance(declared, types.UnionType):
        declared = typing.get_args(declared)[0]
    return typing.get_origin(declared) or declared


def _check(field: dataclasses.Field, value: Any) -> None:
    if isinstance(field.type, types.UnionType) and type(value) in field.type.__args__[1:]:
        return  # None, or records in memory.
    name, expected = field.name, value_type(field)
    is_of_type = isinstance(value, (int, float) if expected is float else expected)
    if not is_of_type or isinstance(value, bool) != (expected is bool):
        raise XLNetError(f"{name} must be of type {expected.__name__}, not {value!r}.")
    if isinstance(value, float) and not math.isfinite(value):
        raise XLNetError(f"{name} must be a finite number, not {value}.")
    rule = field.metadata.get("rule", Rule(""))
    if rule.choices and value not in rule.choices:
        raise unknown(name, str(value), rule.choices)
    if rule.minimum is not None and value < rule.minimum:
        raise XLNetError(f"{name} must be at least {rule.minimum}, not {value}.")
    if rule.maximum is not None and value > rule.maximum:
        raise XLNetError(f"{name} must be at most {rule.maximum}, not {value}.")
    if (largest := _LARGEST.get(expected)) and not -largest <= value <= largest:
        raise XLNetError(f"{name} must lie between -{largest} and {largest}, not {value}.")
