"""`about.json`: where a model came from, and how it scored. Nothing needs it to load the model."""

import dataclasses
import re
from collections.abc import Mapping

from xlnet_tf import files
from xlnet_tf.checkpoints.folder import read_versioned
from xlnet_tf.errors import XLNetError
from xlnet_tf.options import Values
from xlnet_tf.version import __version__

ABOUT_FILE = "about.json"
ABOUT_FORMAT = 1
IN_TRAIN = "eval_in_train"
"""Among a split's scores, how many of its examples were also trained on."""

Fingerprint = Mapping[str, object]
"""An input's `name` and `sha256`, and for data the number of its `examples`."""


@dataclasses.dataclass(frozen=True)
class About:
    options: Values = dataclasses.field(default_factory=dict)
    """All that decided the weights, whether it was given or a default."""
    data: Mapping[str, Fingerprint] = dataclasses.field(default_factory=dict)
    """By split, or by `task/split`; and under `init_checkpoint`, the model that it began from."""
    scores: Mapping[str, Mapping[str, float]] = dataclasses.field(default_factory=dict)
    """By split, each with the `global_step` that it was taken at."""
    version: str | None = __version__
    """Of the package that trained the model."""

    def scored(
        self, split: str, scores: Mapping[str, float], data: Mapping[str, Fingerprint]
    ) -> "About":
        """Returns this with a split's scores replaced, and that split's entries of `data`."""
        own = {key: entry for key, entry in data.items() if key.rpartition("/")[2] == split}
        return dataclasses.replace(
            self, data={**self.data, **own}, scores={**self.scores, split: dict(scores)}
        )

    def entries(self, split: str) -> dict[str, object]:
        """Returns the hashes of a split's data: one for each task that has any."""
        return {k: v.get("sha256") for k, v in self.data.items() if k.rpartition("/")[2] == split}

    def without_paths(self) -> "About":
        """Earlier releases recorded paths as they were typed."""
        options = {k: v for k, v in self.options.items() if k.rpartition("/")[2] != "teacher"}
        data = {k: {**v, "name": last_name(str(v.get("name")))} for k, v in self.data.items()}
        return dataclasses.replace(self, options=options, data=data)


def last_name(path: str) -> str:
    """Returns all that is recorded of a path. The folders above may name a client or a user."""
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1]


def shown(data: Fingerprint) -> str:
    if not data:
        return "none"
    count = f"{data['examples']:,} examples, " if "examples" in data else ""
    return f"{data.get('name')} ({count}sha256 {data.get('sha256', '')!s:.12})"


def read_about(folder: files.Path) -> About:
    """Returns what a folder says of itself: nothing, and no version, if it has no such file."""
    path = files.join(folder, ABOUT_FILE)
    if not files.exists(path):
        return About(version=None)
    stored = read_versioned(path, ABOUT_FORMAT)
    options, data, scores = parts = [stored.get(key) for key in ("options", "data", "scores")]
    is_whole = all(isinstance(part, dict) for part in parts) and all(
        isinstance(entry, dict) for part in parts[1:] if part for entry in part.values()
    )
    if not is_whole:
        raise XLNetError(f"{path} is damaged. Delete it: the model works without it.")
    return About(options or {}, data or {}, scores or {}, stored.get("version"))


def write_about(folder: files.Path, about: About) -> None:
    content = {"format_version": ABOUT_FORMAT, **dataclasses.asdict(about)}
    files.write_json(files.join(folder, ABOUT_FILE), content)
