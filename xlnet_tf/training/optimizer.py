"""The original's schedule and its two forms of Adam, with its names for their slots."""

from __future__ import annotations

import logging
import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.files import tf
from xlnet_tf.training.options import OptimizerOptions

_log = logging.getLogger(__name__)

_BETA_1, _BETA_2 = 0.9, 0.999
_ADAM_SLOTS, _DECAYING_SLOTS = ("Adam", "Adam_1"), ("adam_m", "adam_v")
_LAYER = re.compile(r"model/transformer/layer_(\d+)/")
_NOT_DECAYED = ("bias", "summary_bias", "beta", "gamma")
"""The last parts of weights' names. As in the 2019 code, attention's `r_*_bias` are decayed."""


def learning_rate(options: OptimizerOptions, step: int) -> float:
    """Returns the rate at `step`, counted from 0."""
    if step < options.warmup_steps:
        return options.learning_rate * step / options.warmup_steps
    done = min(
        1.0, (step - options.warmup_steps) / max(1, options.train_steps - options.warmup_steps)
    )
    left = 1 - done if options.decay_method == "poly" else (1 + math.cos(math.pi * done)) / 2
    return options.learning_rate * (options.min_lr_ratio + (1 - options.min_lr_ratio) * left)


class _Weight(NamedTuple):
    variable: tf.Variable
    mean: tf.Variable
    mean_square: tf.Variable
    gradient_factor: float
    rate_factor: float
    decay: float


class Adam:
    """Without weight decay, Adam with bias correction; with it, AdamW without. Make it in scope.

    Every replica applies the same summed gradients to its own copy of the weights.
    """

    def __init__(self, weights: Mapping[str, Any], options: OptimizerOptions) -> None:
        self.options = options
        self._slot_names = _DECAYING_SLOTS if options.weight_decay else _ADAM_SLOTS
        layers = {name: int(found[1]) for name in weights if (found := _LAYER.match(name))}
        top = max(layers.values(), default=0)
        self._weights = {}
        for name, weight in weights.items():
            factor = options.lr_layer_decay_rate ** (top - layers.get(name, top))
            factors = (factor, 1.0) if options.layer_decay_on == "gradients" else (1.0, factor)
            mean, mean_square = (tf.Variable(tf.zeros(weight.shape), False) for _ in range(2))
            decay = 0.0 if name.rpartition("/")[2] in _NOT_DECAYED else options.weight_decay
            self._weights[name] = _Weight(weight.value, mean, mean_square, *factors, decay)

    def rate(self, step: int) -> float:
        """Returns the rate for `apply`, with any bias correction folded in."""
        rate = learning_rate(self.options, step)
        if self.options.weight_decay:
            return rate
        return rate * math.sqrt(1 - _BETA_2 ** (step + 1)) / (1 - _BETA_1 ** (step + 1))

    def apply(
        self, gradients: Mapping[str, tf.Tensor], divisor: tf.Tensor, rate: tf.Tensor
    ) -> tf.Tensor:
        """Takes a step along `gradients / divisor`, clipped, and returns that norm before clipping.

        If the norm is not finite, neither a weight nor a slot changes.
        """
        norm = tf.linalg.global_norm(list(gradients.values())) / divisor
        scale = 1 / divisor
        if clip := self.options.clip:
            scale *= clip / tf.maximum(norm, clip)
        finite = tf.math.is_finite(norm)
        scale, rate = tf.where(finite, scale, 0.0), tf.where(finite, rate, 0.0)
        beta_1, beta_2 = tf.where(finite, _BETA_1, 1.0), tf.where(finite, _BETA_2, 1.0)
        for name, gradient in gradients.items():
            weight = self._weights[name]
            own_rate = rate * weight.rate_factor
            if weight.decay:
                weight.variable.assign_sub(weight.variable * (own_rate * weight.decay))
            tf.raw_ops.ResourceApplyAdam(
                var=weight.variable.handle,
                m=weight.mean.handle,
                v=weight.mean_square.handle,
                beta1_power=0.0,  # No correction here: `rate` has it.
                beta2_power=0.0,
                lr=own_rate,
                beta1=beta_1,
                beta2=beta_2,
                epsilon=self.options.adam_epsilon,
                grad=tf.math.multiply_no_nan(gradient, scale * weight.gradient_factor),
            )
        return norm

    def state(self, step: int) -> dict[str, Any]:
        """Returns the slots after `step` steps, by their names in a checkpoint."""
        state = self._slots(self._slot_names)
        if not self.options.weight_decay:
            state["beta1_power"] = np.float32(_BETA_1 ** (step + 1))
            state["beta2_power"] = np.float32(_BETA_2 ** (step + 1))
        return state

    def restore(self, checkpoint: Checkpoint) -> None:
        for slots in map(self._slots, (_ADAM_SLOTS, _DECAYING_SLOTS)):
            if slots.keys() <= checkpoint.shapes.keys():
                for name in sorted(slots):  # As they are in the file.
                    slots[name].assign(checkpoint.read(name))
                return
        _log.warning("%s has no optimizer slots, so they start at zero.", checkpoint.prefix)

    def _slots(self, suffixes: tuple[str, str]) -> dict[str, Any]:
        return {
            f"{name}/{suffix}": slot
            for name, weight in self._weights.items()
            for suffix, slot in zip(suffixes, (weight.mean, weight.mean_square), strict=True)
        }
