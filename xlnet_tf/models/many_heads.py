"""Several models on one backbone."""

from collections.abc import Mapping

import keras

from xlnet_tf.layers.base import ScopedLayer


class ManyHeads:
    """Holds `models`, by name, and makes one layer of any that bear the same checkpoint name.

    So all that read a row's summary share it, and two sets of SQuAD questions share their head.
    """

    def __init__(self, models: Mapping[str, keras.Model]) -> None:
        self.models = models
        layers: dict[str, ScopedLayer] = {}
        weights: dict[str, keras.Variable] = {}
        for model in models.values():
            for attribute, layer in list(vars(model).items()):
                if isinstance(layer, ScopedLayer):
                    setattr(model, attribute, layers.setdefault(layer.name, layer))
            for weight in model.weights:  # Keras still lists those of a layer that was replaced.
                weights.setdefault(weight.name, weight)
        self.weights = list(weights.values())
