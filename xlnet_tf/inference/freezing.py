"""Work that a loaded model does once, and not for each batch. It counts most for one short text.

What is kept is a copy, so the model's weights must not change afterwards.
"""

import keras

from xlnet_tf.devices.replicas import Replicas

_MOST_KEPT_KEYS = 1024
"""Base's positions then take 75 MB."""


def freeze(model: keras.Model, replicas: Replicas, max_length: int) -> None:
    """Prepares a model with a backbone to predict here, for rows of up to `max_length` tokens."""
    model.trainable = False
    if replicas.count > 1 or replicas.uses_xla(steps=0):
        return  # What is kept would be copied to the devices in every step.
    backbone = model.backbone
    with replicas.scope():
        backbone.positions.keep(min(backbone.options.mem_len + max_length, _MOST_KEPT_KEYS))
