"""From the options by which a task is learned to its `Criterion`."""

import collections
import logging
from collections.abc import Sequence
from typing import Any

from xlnet_tf.config.learning import BALANCED, LossOptions, TeacherOptions
from xlnet_tf.data.labels import LabelSet
from xlnet_tf.errors import XLNetError
from xlnet_tf.task import Task
from xlnet_tf.training.criterion import Criterion

_log = logging.getLogger(__name__)


def criterion_for(task: Task, examples: Sequence[Any]) -> Criterion:
    """Follows `task.learning`. Classes are balanced over the labelled `examples`."""
    loss, teaching = LossOptions.from_dict(task.learning), TeacherOptions.from_dict(task.learning)
    if loss.label_smoothing and getattr(task.settings, "labels", None) == ():
        raise XLNetError("--label_smoothing does not apply to regression.")
    return Criterion(
        loss.label_smoothing,
        _class_weights(task, examples, loss),
        float(teaching.teacher_weight),
        teaching.teacher_temperature,
    )


def _class_weights(task: Task, examples: Sequence[Any], options: LossOptions) -> tuple[float, ...]:
    """Returns the weights in the order of `task.classes`; none if the options ask for none."""
    if not options.class_weights:
        return ()
    if not task.classes:
        raise XLNetError("--class_weights applies neither to regression nor to a listwise loss.")
    is_balanced = options.class_weights == BALANCED
    weights = _balanced(task, examples) if is_balanced else _named(task, options)
    listed = ", ".join(f"{name} {weight:.3g}" for name, weight in weights.items())
    _log.info("Class weights: %.300s", listed)
    return tuple(weights.values())


def _balanced(task: Task, examples: Sequence[Any]) -> dict[str, float]:
    """Gives every class the same total; or of several labels, a class and its absence."""
    counts = collections.Counter(label for e in examples for label in task.labels_of(e))
    weights = dict.fromkeys(task.classes, 1.0)
    for name, count in counts.items():
        if getattr(task.settings, "multi_label", False):
            weights[name] = max(len(examples) - count, 1) / count
        else:
            weights[name] = counts.total() / len(counts) / count
    return weights


def _named(task: Task, options: LossOptions) -> dict[str, float]:
    known, named = LabelSet(task.classes), dict[str, float]()
    for written, weight in options.named_weights():
        try:
            name = known.spell(written)
        except XLNetError as error:
            raise XLNetError(f"In --class_weights: {error}") from None
        if name in named:
            raise XLNetError(f"--class_weights names {name!r} twice.")
        named[name] = weight
    weights = {name: named.get(name, 1.0) for name in task.classes}
    if not any(weights.values()):
        raise XLNetError("--class_weights gives every class 0, so nothing would be learned.")
    return weights
