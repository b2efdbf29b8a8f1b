"""Prediction on TensorFlow: a function of batches over any number of rows, on all replicas."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence

import keras
import numpy as np
import tensorflow as tf

from xlnet_tf.data.batches import padding_for
from xlnet_tf.data.rows import Axes, Batch, Padding, Row
from xlnet_tf.devices.replicas import Replicas
from xlnet_tf.inference.batching import Outputs, Runner
from xlnet_tf.inference.predictor import Predictor
from xlnet_tf.model.base import Tensor
from xlnet_tf.task import Task

Step = Callable[[Mapping[str, Tensor]], Mapping[str, Tensor]]

_MOST_KEPT_KEYS = 1024
"""Base's projected positions then take 75 MB."""


class BatchRunner(Runner):
    """Every worker calls it with all the rows, computes its share, and gets all the results.

    Args:
        step: Maps a batch to outputs that each have a leading batch axis.
        replicas: Where it runs.
        axes: The axes of the rows' features.
        max_length: The most tokens in a row.
        batch_size: Rows in a step, over all replicas.
    """

    def __init__(
        self, step: Step, replicas: Replicas, axes: Axes, max_length: int, batch_size: int
    ) -> None:
        self.batch_size = math.ceil(batch_size / replicas.count) * replicas.count
        self.is_chief = replicas.is_chief
        self._step = step
        self._replicas, self._axes, self._max_length = replicas, axes, max_length
        if replicas.uses_xla(steps=0) and not replicas.static_shapes:
            step = tf.function(step, jit_compile=True, autograph=False)
        self._run: Callable[[Sequence[Batch]], Mapping[str, Tensor]] = replicas.compile(
            step, gather=True
        )

    def expect_few(self) -> None:
        if self._replicas.count == 1 and self._replicas.skips_padding:
            self._run = self._run_eagerly

    def padding(self, rows: Sequence[Row]) -> Padding:
        return padding_for(self._replicas, self._axes, self._max_length, rows)

    def run_batch(self, batch: Batch) -> Outputs:
        replicas, size = self._replicas, len(next(iter(batch.values())))
        share = math.ceil((self.batch_size if replicas.static_shapes else size) / replicas.count)
        # Copies of the last row fill the batch up, and their outputs are dropped.
        places = np.minimum(np.arange(share * replicas.count), size - 1).reshape(-1, share)
        shares = [{name: v[places[i]] for name, v in batch.items()} for i in replicas.local]
        return {name: values[:size] for name, values in replicas.fetch(self._run(shares)).items()}

    def _run_eagerly(self, shares: Sequence[Batch]) -> Mapping[str, Tensor]:
        before = tf.config.functions_run_eagerly()
        tf.config.run_functions_eagerly(True)  # Fused functions too, which would else be compiled.
        try:
            with self._replicas.scope():
                return self._step(tf.nest.map_structure(tf.convert_to_tensor, shares[0]))
        finally:
            tf.config.run_functions_eagerly(before)


class KerasPredictor(Predictor):
    """What `xlnet_tf.load` returns for a model folder: a `Predictor` with its Keras `model`.

    >>> xlnet_tf.load("runs/sst-2").model.summary()
    """

    def __init__(self, task: Task, model: keras.Model, replicas: Replicas, batch_size: int):
        step = functools.partial(task.predict, model)
        super().__init__(task, BatchRunner(step, replicas, task.axes, task.max_length, batch_size))
        self.model = model
        self.replicas = replicas


def freeze(model: keras.Model, replicas: Replicas, max_length: int) -> None:
    """Projects the positions once, for rows of up to `max_length` tokens, and not for each batch.

    What is kept is a copy, so the model's weights must not change afterwards.
    """
    model.trainable = False
    if replicas.count > 1 or replicas.uses_xla(steps=0):
        return  # What is kept would be copied to the devices in every step.
    backbone = model.backbone
    with replicas.scope():
        backbone.positions.keep(min(backbone.options.mem_len + max_length, _MOST_KEPT_KEYS))
