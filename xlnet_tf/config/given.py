"""The options that a caller gave, as flags or as keyword arguments."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from xlnet_tf.config.options import Options, OptionsT
from xlnet_tf.errors import XLNetError

PATH_ENDINGS = ("_dir", "_file", "_path", "_glob", "_ckpt", "_checkpoint")


@dataclasses.dataclass(frozen=True)
class Given:
    """The given values by name, and the job's own defaults where they differ from the groups'."""

    values: Mapping[str, Any]
    defaults: Mapping[str, Any] = dataclasses.field(default_factory=dict)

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
        named = ((name, v) for name, v in self.values.items() if name.endswith(PATH_ENDINGS))
        return {name: value for name, value in named if value and isinstance(value, str)}

    def updated(self, **values: Any) -> "Given":
        """Returns these options, as if `values` had been given after them."""
        return Given({**self.values, **values}, self.defaults)

    def require(self, *names: str, reason: str = "") -> None:
        """Raises an error unless each of these options was given a value."""
        if missing := [f"--{name}" for name in names if self.values.get(name) in (None, "")]:
            raise XLNetError(f"Missing {' and '.join(missing)}{reason and ', needed ' + reason}.")
