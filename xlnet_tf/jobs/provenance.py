"""What a run records of its options and its data, and what has changed when it is resumed."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

from xlnet_tf.checkpoints.about import About, Fingerprint
from xlnet_tf.checkpoints.folder import StoredTask

INITIAL = "init_checkpoint"

_NOT_DECISIVE = {"labels", "origin", "train_batch_size", "num_core_per_host", "rows_at_once"}


def fingerprint(name: object, examples: Sequence[Any]) -> Fingerprint:
    """Hashes the examples as they were read, so that a file's format and name do not count."""
    digest = hashlib.sha256()
    for example in examples:
        digest.update(ascii(example).encode() + b"\0")
    return {"name": str(name), "sha256": digest.hexdigest(), "examples": len(examples)}


def decisive_options(task: StoredTask | None, run_options: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the options that decide a run's weights. Nested ones are named `outer/inner`."""
    return _flat({**run_options, **(task.settings if task else {})})


def changes(earlier: About, now: About) -> list[str]:
    """Describes each option and each data set that both know, and that is not the same."""
    found = [
        f"{name} was {earlier.options[name]!r}, and is now {value!r}"
        for name, value in now.options.items()
        if earlier.options.get(name, value) != value
    ]
    for split, data in now.data.items():
        if (before := earlier.data.get(split, data)).get("sha256") != data["sha256"]:
            found.append(f"the {split} data was {shown(before)}, and is now {shown(data)}")
    return found


def shown(data: Fingerprint) -> str:
    count = f"{data['examples']:,} examples, " if "examples" in data else ""
    return f"{data.get('name')} ({count}sha256 {data.get('sha256', ''):.12})"


def _flat(values: Mapping[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in values.items():
        if isinstance(value, Mapping):
            flat |= {f"{name}/{inner}": leaf for inner, leaf in _flat(value).items()}
        elif name not in _NOT_DECISIVE:
            flat[name] = value
    return flat
