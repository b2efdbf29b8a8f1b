"""Each token's part in a logit, by integrated gradients (Sundararajan, Taly and Yan 2017).

The tokens' embeddings move in a straight line from a baseline to their own values. A token's share
is the integral of the logit's gradient along its own move, so the shares add up to the change.

The baseline is the vocabulary's mean embedding: a word that is none in particular. Zeros do worse,
as LayerNorm restores their scale and the logit jumps at the start of the path. The embeddings of
`<pad>` and `<mask>` were never read in training, and `<unk>` would give unknown words no weight.
"""

import functools
from collections.abc import Mapping

import keras
import numpy as np
import tensorflow as tf

from xlnet_tf.data.rows import Row
from xlnet_tf.devices.replicas import Replicas
from xlnet_tf.inference.path_integral import Integral, integrate
from xlnet_tf.inference.runner import BatchRunner
from xlnet_tf.model.base import Tensor
from xlnet_tf.task import TOKEN_AXES

_AXES = {**TOKEN_AXES, "way_to_go": "T", "target": ""}
_MEMORY_OF_A_GRADIENT = 4
"""A row keeps every layer's activations, so a step takes so many times fewer than in prediction."""


class IntegratedGradients:
    """For a model that maps a row to logits [C], and whose weights no longer change.

    Args:
        model: The backbone with its head.
        replicas: Where it runs. They share the points of a row's path.
        max_length: The most tokens in a row.
        batch_size: Rows in a step of prediction.
    """

    def __init__(
        self, model: keras.Model, replicas: Replicas, max_length: int, batch_size: int
    ) -> None:
        baseline = model.backbone.embeddings.table.numpy().mean(0)  # [D]
        step = functools.partial(_logit_and_slopes, model, baseline)
        rows = max(1, batch_size // _MEMORY_OF_A_GRADIENT)
        self._runner = BatchRunner(step, replicas, _AXES, max_length, rows)
        one = np.ones((), tf.as_dtype(model.compute_dtype).as_numpy_dtype)
        self._precision = float(np.spacing(one))

    def __call__(self, row: Row, moves: np.ndarray, target: int, max_steps: int) -> Integral:
        """Splits the change in logit number `target` among the tokens for which `moves` is true."""

        def path(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            ways = np.outer(1 - points, moves).astype(np.float32)  # [points, T]
            index = np.array(target, np.int32)
            outputs = self._runner([row | {"way_to_go": way, "target": index} for way in ways])
            logits = np.array([output["logit"] for output in outputs], float)
            slopes = np.array([output["slopes"][: len(moves)] for output in outputs], float)
            return logits, slopes * moves

        return integrate(path, max_steps, self._precision)


def _logit_and_slopes(
    model: keras.Model, baseline: np.ndarray, batch: Mapping[str, Tensor]
) -> dict[str, Tensor]:
    """Returns the target's logit [B], and how fast it rises as each token moves on, [B, T]."""
    way_to_go = batch["way_to_go"]  # [B, T]: 1 at the baseline, and 0 at the token itself.
    own = tf.cast(model.backbone.embeddings(batch["token_ids"]), tf.float32)  # [B, T, D]
    masks = {name: batch[name] for name in ("segment_ids", "padding_mask")}
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(way_to_go)
        logits = model({"embeddings": own + way_to_go[:, :, None] * (baseline - own), **masks})
        logit = tf.reduce_sum(logits * tf.one_hot(batch["target"], logits.shape[1]), 1)
    return {"logit": logit, "slopes": -tape.gradient(logit, way_to_go)}
