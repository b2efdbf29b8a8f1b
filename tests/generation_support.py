"""Decoding without a cache: the whole text through pretraining's own masks, for every token."""

import numpy as np
import tensorflow as tf

from xlnet_tf.model.masks import Permutation


def pretraining_mask(context_length, length):
    """Returns [1, T, T] for a text whose tokens after the context are targets, left to right."""
    places = np.arange(length, dtype=np.int32)[None]
    order = Permutation(np.zeros_like(places), places >= context_length, places, 0, [-1])
    return order.mask()


class Uncached:
    def __init__(self, model):
        shapes = [[None, None], [None, None, None], [None, None]]
        specs = map(tf.TensorSpec, shapes, ["int32", "bool", "int32"])

        @tf.function(input_signature=list(specs), autograph=False)
        def logits(token_ids, attention_mask, target_positions):
            inputs = {"token_ids": token_ids, "attention_mask": attention_mask}
            return model({**inputs, "target_positions": target_positions})["logits"]

        self._logits = logits

    def next_logits(self, prompt, new_ids):
        """Returns [V], for the token after `prompt` and `new_ids`."""
        ids = [*prompt, *new_ids, 0]
        mask = pretraining_mask(len(prompt), len(ids))
        return self._logits([ids], mask, [[len(ids) - 1]]).numpy()[0, 0]

    def greedy(self, prompt, count):
        new_ids = []
        for _ in range(count):
            new_ids.append(int(self.next_logits(prompt, new_ids).argmax()))
        return new_ids
