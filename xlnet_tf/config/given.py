"""The options that a caller gave, as flags or as keyword arguments."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import Any

from xlnet_tf.config.options import Options, OptionsT, plain, value_type
from xlnet_tf.errors import XLNetError, unknown

_PATH_ENDINGS = ("_dir", "_file", "_path", "_glob", "_ckpt", "_checkpoint", "teacher")


@dataclasses.dataclass(frozen=True)
class Given:
    """The given values by name, and the job's own defaults where they differ from the groups'."""

    values: Mapping[str, Any]
    defaults: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        values = {name: plain(value) for name, value in self.values.items()}
        paths = {name: _at_home(v) for name, v in values.items() if name.endswith(_PATH_ENDINGS)}
        object.__setattr__(self, "values", values | paths)

    @classmethod
    def from_keywords(
        cls,
        keywords: Mapping[str, Any],
        groups: Sequence[type[Options]],
        defaults: Mapping[str, Any] | None = None,
    ) -> "Given":
        """Checks a call's keyword arguments as flags are checked. None counts as not given."""
        types = {f.name: value_type(f) for g in groups for f in dataclasses.fields(g) if f.metadata}
        rules = {name: rule for group in groups for name, rule in group.rules().items()}
        values = {name: plain(value) for name, value in keywords.items() if value is not None}
        for name, value in values.items():
            if name not in types:
                raise unknown("option", name, types)
            if types[name] is tuple and isinstance(value, str | int):
                values[name] = str(value).split(",")
            elif rules[name].takes_dict and isinstance(value, Mapping):
                values[name] = ",".join(f"{key}:{entry}" for key, entry in value.items())
        for group in groups:
            group.check_values(values)
        return cls(values, defaults or {})

    def __contains__(self, name: str) -> bool:
        return name in self.values

    def get(
        self,
        group: type[OptionsT],
        stored: Mapping[str, Any] | None = None,
        source: str = "the model",
    ) -> OptionsT:
        """Returns a group of options: as given, else as `stored` in `source`, else the defaults."""
        return group.merge(self.values, stored or {}, self.defaults, source)

    def among(self, *groups: type[Options]) -> dict[str, Any]:
        """Returns those options of `groups` that were given."""
        return {name: self.values[name] for g in groups for name in g.rules() if name in self}

    def paths(self) -> dict[str, str]:
        """Returns the given options that each name one file or folder."""
        named = ((name, v) for name, v in self.values.items() if name.endswith(_PATH_ENDINGS))
        return {name: value for name, value in named if value and isinstance(value, str)}

    def updated(self, **values: Any) -> "Given":
        """Returns these options, as if `values` had been given after them."""
        return Given({**self.values, **values}, self.defaults)

    def with_defaults(self, defaults: Mapping[str, Any]) -> "Given":
        return Given(self.values, {**self.defaults, **defaults})

    def require(self, *names: str, reason: str = "") -> None:
        """Raises an error unless each of these options was given a value."""
        if missing := [f"--{name}" for name in names if self.values.get(name) in (None, "")]:
            raise XLNetError(f"Missing {' and '.join(missing)}{reason and ', needed ' + reason}.")


def _at_home(paths: Any) -> Any:
    """Expands `~`, which a shell leaves as it is in `--name=~/path`."""
    if isinstance(paths, tuple):
        return tuple(map(_at_home, paths))
    return os.path.expanduser(paths) if isinstance(paths, str) else paths
