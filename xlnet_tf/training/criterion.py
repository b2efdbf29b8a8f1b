"""Cross-entropy, with what a run may add to it: smoothing, class weights and a teacher.

Every method returns a loss for each term, and none changes how many terms there are. So a task's
sum over them is the same however a batch is dealt out to replicas.
"""

from __future__ import annotations

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal

from xlnet_tf.data.labels import LabelSet
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.files import tf
from xlnet_tf.options import Options
from xlnet_tf.training.options import LossOptions, TeacherOptions

if TYPE_CHECKING:
    from xlnet_tf.model.base import Tensor

_log = logging.getLogger(__name__)

TEACHER_LOGITS, IS_LABELLED = "teacher_logits", "is_labelled"
"""The features that a row has only with a teacher."""

_MASKED = -1e4
"""A log-probability below this is that of padding."""


@dataclasses.dataclass(frozen=True)
class Criterion:
    """By default, plain cross-entropy, as in the 2019 code."""

    smoothing: float = 0.0
    class_weights: tuple[float, ...] = ()
    teacher_weight: float = 0.0
    teacher_temperature: float = 1.0
    target_std: tuple[float, ...] = ()
    """The unit in which the error of each output of a regression is measured."""

    @classmethod
    def of(
        cls,
        options: Options,
        classes: Sequence[str],
        counts: Mapping[str, int],
        out_of: int | None = None,
    ) -> Criterion:
        """Returns the criterion that a task's `options` ask for.

        Args:
            options: Those that it lacks have their defaults.
            classes: In the order of their weights.
            counts: How often the training data has each class.
            out_of: The number of examples, if each may have any number of classes.
        """
        values = options.to_dict()
        loss, teacher = LossOptions.from_dict(values), TeacherOptions.from_dict(values)
        weights: Mapping[str, float] = {}
        if loss.class_weights and not classes:
            raise XLNetError(
                f"{flag('class_weights')} applies neither to regression nor to a listwise loss."
            )
        if isinstance(loss.class_weights, Mapping):
            weights = _by_class(loss.class_weights, classes)
        elif loss.class_weights:
            weights = _balanced(counts, out_of)
        ordered = {name: weights.get(name, 1.0) for name in classes} if weights else {}
        if ordered:
            _log.info(
                "Class weights: %.300s", ", ".join(f"{c} {w:.3g}" for c, w in ordered.items())
            )
        return cls(
            loss.label_smoothing,
            tuple(ordered.values()),
            float(teacher.teacher_weight),
            teacher.teacher_temperature,
        )

    def softmax(self, classes: Tensor, logits: Tensor) -> Tensor:
        """Returns [...] for the true `classes` [...] and `logits` [..., C]."""
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(classes, logits)
        return self.smoothed(losses, logits)

    def sigmoid(self, applies: Tensor, logits: Tensor) -> Tensor:
        """Returns [...] for `applies`, of 0 and 1, and `logits`, each [...]."""
        if self.smoothing:
            applies = (1 - self.smoothing) * applies + self.smoothing / 2
        return tf.nn.sigmoid_cross_entropy_with_logits(applies, logits)

    def squared(self, targets: Tensor, outputs: Tensor) -> Tensor:
        """Returns [...] for a regression's `targets` and `outputs`, each [..., C]."""
        return tf.reduce_mean(tf.square((outputs - targets) / (self.target_std or 1.0)), -1)

    def smoothed(self, losses: Tensor, logits: Tensor) -> Tensor:
        """Mixes `losses` [...] with those against an even spread over all that is not padding."""
        if not self.smoothing:
            return losses
        log_probs = tf.nn.log_softmax(logits)  # [..., C]
        is_real = log_probs > _MASKED
        total = tf.reduce_sum(tf.where(is_real, log_probs, 0.0), -1)
        even = -total / tf.reduce_sum(tf.cast(is_real, tf.float32), -1)
        return (1 - self.smoothing) * losses + self.smoothing * even

    def weighted(self, losses: Tensor, classes: Tensor) -> Tensor:
        """Scales `losses` [...] by the weights of their true `classes` [...]."""
        return losses * tf.gather(self.class_weights, classes) if self.class_weights else losses

    def weighted_where(self, losses: Tensor, applies: Tensor) -> Tensor:
        """Scales `losses` [B, C] by their class's weight, wherever that class `applies` [B, C]."""
        if not self.class_weights:
            return losses
        return losses * tf.where(applies > 0, self.class_weights, 1.0)

    def distilled(
        self,
        losses: Tensor,
        logits: Tensor,
        batch: Mapping[str, Tensor],
        output: Literal["softmax", "sigmoid", "number"],
    ) -> Tensor:
        """Mixes the labels' `losses` [B, ...] with the distance from a teacher, if there is one.

        `logits` are [B, ..., C]. A row without a label learns from the teacher alone.
        """
        if TEACHER_LOGITS not in batch:
            return losses
        theirs, temperature = batch[TEACHER_LOGITS], self.teacher_temperature
        if output == "number":
            distance = self.squared(theirs, logits)
        else:
            divergence = _softmax_divergence if output == "softmax" else _sigmoid_divergence
            # The square keeps the gradient's size at any temperature (Hinton et al. 2015).
            distance = temperature**2 * divergence(theirs / temperature, logits / temperature)
        share = tf.where(batch[IS_LABELLED], self.teacher_weight, 1.0)
        return (1 - share) * losses + share * distance


def _balanced(counts: Mapping[str, int], out_of: int | None) -> dict[str, float]:
    """Gives every class the same total; or with `out_of`, each class and its absence."""
    if out_of is not None:
        return {name: max(out_of - count, 1) / count for name, count in counts.items()}
    mean = sum(counts.values()) / max(len(counts), 1)
    return {name: mean / count for name, count in counts.items()}


def _by_class(given: Mapping[str, float], classes: Sequence[str]) -> dict[str, float]:
    """Returns the `given` weights under the classes' own spellings."""
    known, weights = LabelSet(classes), dict[str, float]()
    for written, weight in given.items():
        try:
            name = known.spell(written)
        except XLNetError as error:
            raise XLNetError(f"In {flag('class_weights')}: {error}") from None
        if name in weights:
            raise XLNetError(f"{flag('class_weights')} names {name!r} twice.")
        weights[name] = weight
    if not any(weights.get(name, 1) for name in classes):
        raise XLNetError(
            f"{flag('class_weights')} gives every class 0, so nothing would be learned."
        )
    return weights


def _softmax_divergence(theirs: Tensor, ours: Tensor) -> Tensor:
    """Kullback-Leibler's, from logits [..., C] to [...]."""
    log_ratios = tf.nn.log_softmax(theirs) - tf.nn.log_softmax(ours)
    return tf.reduce_sum(tf.nn.softmax(theirs) * log_ratios, -1)


def _sigmoid_divergence(theirs: Tensor, ours: Tensor) -> Tensor:
    """The same for classes that each apply or not, as a mean over them."""
    cross_entropy, targets = tf.nn.sigmoid_cross_entropy_with_logits, tf.sigmoid(theirs)
    return tf.reduce_mean(cross_entropy(targets, ours) - cross_entropy(targets, theirs), -1)
