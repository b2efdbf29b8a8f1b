"""Which head a model has."""

from typing import Any

from xlnet_tf.checkpoints.folder import StoredTask
from xlnet_tf.checkpoints.huggingface.heads.by_row import Classifier, MultipleChoice
from xlnet_tf.checkpoints.huggingface.heads.by_token import LanguageModel, Squad, Tagger
from xlnet_tf.checkpoints.huggingface.heads.head import (
    NO_TASK,
    Head,
    Settings,
    Shapes,
)

_HEADS = (Classifier(), MultipleChoice(), Squad(), Tagger(), LanguageModel())


def of_checkpoint(shapes: Shapes, task: StoredTask | None) -> tuple[Head, dict[str, Any]]:
    """Returns a checkpoint's head, with the settings that its variables or its task show."""
    for head in _HEADS:
        if task and task.kind in head.kinds and head.kinds != NO_TASK:
            return head, (head.infer(shapes) or {}) | dict(task.settings)
    for head in _HEADS:
        if (settings := head.infer(shapes)) is not None:
            return head, settings
    return Head(), {}


def of_tensors(shapes: Shapes, theirs: Settings) -> Head:
    """Returns the head whose tensors are there. Where two have the same, the config decides."""
    found = next((head for head in _HEADS if shapes.get(head.their_mark)), Head())
    twins = (head for head in _HEADS if head.their_mark == found.their_mark)
    return next((h for h in twins if theirs.get("architectures") == [h.architecture]), found)
