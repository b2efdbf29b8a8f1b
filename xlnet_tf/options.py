"""Options: declared once as frozen dataclasses, and given their values by `resolve`.

Flags and keyword arguments are two ways to give the same options.
"""

import dataclasses
import functools
import inspect
import math
import os
import types
import typing
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import ClassVar, Literal, Self, TypedDict, TypeVar, Unpack

from xlnet_tf.errors import XLNetError, flag, unknown

Value = TypeVar("Value")
OptionsT = TypeVar("OptionsT", bound="Options")

Values = Mapping[str, object]
"""Values by the names of their options, as a caller gave them or as a folder stores them."""
NOTHING: Values = types.MappingProxyType({})

Stored = Literal["never", "with the run", "with the model"]
Inherited = Literal["never", "with its labels", "with its task", "always"]

_LARGEST: Mapping[type, float] = {int: 2**31 - 1, float: 1e38}
"""Options end up in tensors of int32 and float32."""
_PATH_ENDINGS = ("_dir", "_file", "_path", "_glob", "_ckpt", "_checkpoint", "teacher")


@dataclasses.dataclass(frozen=True, eq=False)
class InMemory:
    """Records that a Python caller gave, as the value of an option that names a file of them."""

    name: str
    rows: Sequence[Mapping[str, object]] = dataclasses.field(repr=False)

    def __str__(self) -> str:
        return self.name


@dataclasses.dataclass(frozen=True)
class Rule:
    """What an option means, which values it takes, and how long a value lasts."""

    help: str = ""
    """An option without help is no flag: the data or the model decides it."""
    section: str = ""
    """Its heading in a command's help; by default, the `section` of the class that declares it."""
    choices: Sequence[str] = ()
    minimum: float | None = None
    maximum: float | None = None
    stored: Stored = "never"
    """Whether a folder keeps the value to resume its run with, or also to predict with."""
    fixed: bool = False
    """Whether it is an error to give another value than the stored one."""
    inherited: Inherited = "never"
    """When a new run takes the value of the model that it starts from."""
    decides_weights: bool = True
    """Whether a run with another stored value would have ended with other weights."""
    follows_data: bool = False
    """Whether `jobs/defaults.py` chooses its value. Its default then serves old runs only."""
    replaces: str = ""
    """Another option that says the same thing in another way. Only one of the two may be given."""
    types: tuple[type, ...] = ()
    """From its annotation. A flag is parsed as the first."""
    default: object = None


class _RuleFields(TypedDict, total=False):
    section: str
    choices: Sequence[str]
    minimum: float
    maximum: float
    fixed: bool
    inherited: Inherited
    decides_weights: bool
    follows_data: bool
    replaces: str


def option(default: Value, help: str = "", **rule: Unpack[_RuleFields]) -> Value:
    """Declares an option that holds for one job. The other arguments are those of `Rule`."""
    return _field(default, Rule(help, **rule))


def run_option(default: Value, help: str = "", **rule: Unpack[_RuleFields]) -> Value:
    """Declares an option that a run keeps, so that it resumes as it began."""
    return _field(default, Rule(help, stored="with the run", **rule))


def setting(default: Value, help: str = "", **rule: Unpack[_RuleFields]) -> Value:
    """Declares an option that a model keeps, because predicting with it needs the value."""
    return _field(default, Rule(help, stored="with the model", **rule))


def _field(default: Value, rule: Rule) -> Value:
    return dataclasses.field(default=default, metadata={"rule": rule})


@dataclasses.dataclass(frozen=True)
class Options:
    """The base of every class of options. A value is checked when it is made."""

    section: ClassVar[str] = "Other"

    given: frozenset[str] = dataclasses.field(
        default=frozenset(), kw_only=True, compare=False, repr=False
    )
    """The names of the options that the caller gave."""

    def __post_init__(self) -> None:
        for name, rule in self.rules().items():
            self._set(name, _checked(name, rule, getattr(self, name)))

    @classmethod
    @functools.cache
    def rules(cls) -> Mapping[str, Rule]:
        """Returns the rule of each option. A subclass that only changes a default keeps it."""
        annotations, rules = typing.get_type_hints(cls), {}
        for field in dataclasses.fields(cls)[1:]:
            owner, rule = next(_declarations(cls, field.name), (cls, Rule()))
            rules[field.name] = dataclasses.replace(
                rule,
                section=rule.section or owner.section,
                types=_types(annotations[field.name]),
                default=None if rule.follows_data else field.default,
            )
        return rules

    @classmethod
    def completed(cls, stored: Values) -> Values:
        """Adds to a folder's `stored` values those that follow from them, which it may lack."""
        return stored

    @classmethod
    def from_dict(cls, values: Values) -> Self:
        """Takes this class's options from the content of a file, and ignores its other keys."""
        return resolve(cls, NOTHING, derived=cls.completed(values))

    @classmethod
    def from_keywords(cls, keywords: Values) -> Self:
        """Like the constructor, but a misspelt keyword is answered with the nearest match."""
        return resolve(cls, checked_given(keywords, cls.rules()))

    def to_dict(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in self.rules()}

    def stored(self, where: Stored = "with the run") -> dict[str, object]:
        """Returns the values that a run's folder keeps; or of those, the ones for its model."""
        kept = (where, "with the model")
        return {name: getattr(self, name) for name, r in self.rules().items() if r.stored in kept}

    def changes(self, stored: Values) -> dict[str, tuple[object, object]]:
        """Returns the `stored` and the new value of each changed option that decides weights."""
        if not stored:
            return {}
        before, rules = resolve(type(self), NOTHING, stored).stored(), self.rules()
        pairs = {name: (before[name], value) for name, value in self.stored().items()}
        return {
            n: (old, new)
            for n, (old, new) in pairs.items()
            if old != new and rules[n].decides_weights
        }

    def require(self, *names: str, reason: str = "") -> None:
        """Raises an error unless each of these options has a value."""
        if missing := [flag(name) for name in names if not getattr(self, name)]:
            raise XLNetError(f"Missing {' and '.join(missing)}{reason and ', needed ' + reason}.")

    def refuse(self, names: Iterable[str], reason: str) -> None:
        """Raises an error if any of these options was given. `reason` follows its name."""
        for name in sorted(self.given.intersection(names)):
            raise XLNetError(f"{flag(name)} {reason}.")

    def _set(self, name: str, value: object) -> None:
        """Lets `__post_init__` put a value into its usual form."""
        object.__setattr__(self, name, value)


def resolve(
    options_type: type[OptionsT],
    given: Values,
    stored: Values = NOTHING,
    inherited: Values = NOTHING,
    derived: Values = NOTHING,
    *,
    source: str = "the model",
    advice: str = "",
) -> OptionsT:
    """Gives every option its value: the first of these four that has one, or else its default.

    Args:
        options_type: Which options. Values under other names are ignored.
        given: What the caller gave.
        stored: What the model, or the run that is resumed, has stored.
        inherited: What a new run takes over from the model that it starts from.
        derived: What follows from the data and from the kind of job.
        source: What to call the owner of `stored`, if a given value contradicts a fixed one.
        advice: What to do about that.
    """
    rules, stored = options_type.rules(), options_type.completed(stored)
    stored = {name: v for name, v in stored.items() if name in rules and _is_stored(rules[name])}
    for name, rule in rules.items():
        if name in given and rule.replaces in given:
            raise XLNetError(f"Give {flag(name)} or {flag(rule.replaces)}, not both.")
        if name in given or rule.replaces in given:
            stored.pop(rule.replaces if name in given else name, None)
        if rule.fixed and name in given and plain(stored.get(name)) not in (None, given[name]):
            raise XLNetError(
                f"{flag(name, given[name])} contradicts {source}, made with "
                f"{name}={stored[name]}. {advice}".strip()
            )
    values = {**derived, **inherited, **stored, **given}
    own = {name: values[name] for name in rules if name in values}
    return options_type(given=frozenset(given.keys() & rules.keys()), **own)


def checked_given(values: Values, rules: Mapping[str, Rule]) -> dict[str, object]:
    """Checks what a caller gave, each value by itself. None counts as not given."""
    given = {}
    for name, value in values.items():
        if value is None:
            continue
        if name not in rules:
            raise unknown("option", name, rules)
        if rules[name].types[0] is tuple and isinstance(value := plain(value), str | int):
            value = str(value).split(",")
        if name.endswith("_column") and type(plain(value)) is int:  # A frame's may be numbers.
            value = str(value)
        value = _checked(name, rules[name], value)
        given[name] = _at_home(value) if name.endswith(_PATH_ENDINGS) else value
    return given


def flags_of(*options_types: type[Options]) -> dict[str, Rule]:
    """Returns the rules of the options that a caller may give. Of two alike, the first counts."""
    rules: dict[str, Rule] = {}
    for options_type in options_types:
        rules |= {n: r for n, r in options_type.rules().items() if r.help and n not in rules}
    return rules


def paths_in(given: Values) -> dict[str, str]:
    """Returns the given options that each name one file or folder."""
    named = ((name, value) for name, value in given.items() if name.endswith(_PATH_ENDINGS))
    return {name: value for name, value in named if value and isinstance(value, str)}


def plain(value: object) -> object:
    """Returns NumPy's values as Python's, a path as a string, and a list as a tuple."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        value = value.tolist()
    return tuple(map(plain, value)) if isinstance(value, list | tuple) else value


def _declarations(options_type: type[Options], name: str) -> Iterator[tuple[type[Options], Rule]]:
    """Yields each class that gives an option a rule, with that rule, the most derived first."""
    for base in options_type.__mro__:
        if issubclass(base, Options) and name in inspect.get_annotations(base):
            [field] = (field for field in dataclasses.fields(base) if field.name == name)
            yield from ((base, rule) for rule in field.metadata.values())


def _is_stored(rule: Rule) -> bool:
    return rule.fixed or rule.stored != "never"


def _types(annotation: object) -> tuple[type, ...]:
    is_union = typing.get_origin(annotation) in (types.UnionType, typing.Union)
    choices = typing.get_args(annotation) if is_union else (annotation,)
    return tuple(typing.get_origin(choice) or choice for choice in choices)


def _checked(name: str, rule: Rule, value: object) -> object:
    """Returns the plain form of a value that fits its rule."""
    value = plain(value)
    accepted = (*rule.types, int) if float in rule.types else rule.types
    if not isinstance(value, accepted) or (isinstance(value, bool) and bool not in accepted):
        raise XLNetError(f"{name} must be of type {rule.types[0].__name__}, not {value!r:.200}.")
    if rule.choices and value is not None and value not in rule.choices:
        raise unknown(name, str(value), rule.choices)
    if not isinstance(value, int | float):
        return value
    if isinstance(value, float) and not math.isfinite(value):
        raise XLNetError(f"{name} must be a finite number, not {value}.")
    if rule.minimum is not None and value < rule.minimum:
        raise XLNetError(f"{name} must be at least {rule.minimum}, not {value}.")
    if rule.maximum is not None and value > rule.maximum:
        raise XLNetError(f"{name} must be at most {rule.maximum}, not {value}.")
    if (largest := _LARGEST.get(rule.types[0])) and abs(value) > largest:
        raise XLNetError(f"{name} must lie between -{largest} and {largest}, not {value}.")
    return value


def _at_home(paths: object) -> object:
    """Expands `~`, which a shell leaves as it is in `--name=~/path`."""
    if isinstance(paths, tuple):
        return tuple(map(_at_home, paths))
    return os.path.expanduser(paths) if isinstance(paths, str) else paths
