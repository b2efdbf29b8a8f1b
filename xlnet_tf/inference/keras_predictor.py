"""Raw text to answers, by a Keras model."""

import functools

import keras

from xlnet_tf.devices.replicas import Replicas
from xlnet_tf.inference.predictor import Predictor
from xlnet_tf.inference.runner import BatchRunner
from xlnet_tf.task import Task


class KerasPredictor(Predictor):
    """What `xlnet_tf.load` returns for a model folder: a `Predictor` with its Keras `model`.

    >>> xlnet_tf.load("runs/sst-2").model.summary()
    """

    def __init__(self, task: Task, model: keras.Model, replicas: Replicas, batch_size: int):
        step = functools.partial(task.predict, model)
        super().__init__(task, BatchRunner(step, replicas, task.axes, task.max_length, batch_size))
        self.model = model
        self.replicas = replicas
