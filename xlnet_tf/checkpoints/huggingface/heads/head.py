"""What a conversion needs to know of a head."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from xlnet_tf.checkpoints.huggingface.names import Link
from xlnet_tf.config.model import ModelConfig
from xlnet_tf.errors import XLNetError

NO_TASK = ("pretraining",)

Shapes = Mapping[str, tuple[int, ...]]
Settings = Mapping[str, Any]


class Head:
    """No head at all, and the base of the others."""

    architecture = "XLNetModel"
    kinds: tuple[str, ...] = NO_TASK
    """The tasks that have this head. A model without `task.json` gets the first."""
    their_mark = ""
    """A tensor by which to know this architecture."""
    our_mark = ""
    """A variable that only this head has."""

    def links(self, config: ModelConfig, settings: Settings) -> Iterator[Link]:
        yield from ()

    def to_theirs(self, settings: Settings) -> dict[str, Any]:
        """Returns this head's part of `config.json`."""
        return {}

    def to_ours(self, theirs: Settings, shapes: Shapes, known: Settings) -> dict[str, Any]:
        """Returns the settings that `config.json` states, given those `known` from `task.json`.

        Raises an error that says why, if our head cannot compute what this one does.
        """
        return {}

    def infer(self, shapes: Shapes) -> dict[str, Any] | None:
        """Returns the settings that a checkpoint's variables show; None if it lacks this head."""
        return {} if self.our_mark in shapes else None


def label_tables(labels: Sequence[str]) -> dict[str, Any]:
    return {
        "id2label": dict(enumerate(labels)),
        "label2id": {label: i for i, label in enumerate(labels)},
    }


def label_names(theirs: Settings, count: int) -> list[str]:
    """Returns the labels' names. transformers does not save those that it made up itself."""
    numbers = [str(i) for i in range(count)]
    names = theirs.get("id2label") or {i: f"LABEL_{i}" for i in numbers}
    if not isinstance(names, dict) or set(names) != set(numbers):
        raise XLNetError(f"id2label must name the head's {count} outputs, from 0.")
    return [str(names[i]) for i in numbers]
