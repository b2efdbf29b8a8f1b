"""Permutation language modelling: its loss, and its scores on held-out records."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from keras import ops

from xlnet_tf.data.rows import Batch
from xlnet_tf.devices.replicas import Replicas
from xlnet_tf.errors import XLNetError
from xlnet_tf.model.base import Tensor
from xlnet_tf.model.language_model import XLNetLanguageModel
from xlnet_tf.model.masks import Permutation, Targets
from xlnet_tf.pretraining.options import SCORES, RecordSettings
from xlnet_tf.text.symbols import CLS_ID, SEP_ID

_LARGEST_EXPONENT = 700  # A larger loss has no perplexity in float64.


class Guesses(NamedTuple):
    """What a model makes of a batch's targets."""

    targets: Targets
    logits: Tensor
    """[B, P, V]."""
    memory: Tensor | None
    """[B, L, M, D], for the next step."""

    def losses(self) -> Tensor:
        """The terms of equation (5): each target's cross-entropy [B, P], and 0 for padding."""
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(self.targets.ids, self.logits)
        return losses * self.targets.weights

    def hits(self) -> Tensor:
        """Returns [B, P]: 1 for each target whose own token is the likeliest."""
        is_best = tf.argmax(self.logits, -1, tf.int32) == self.targets.ids
        return ops.cast(is_best, "float32") * self.targets.weights


class Pretraining:
    """A language model, on batches from `records/reader.py` of records with `settings`."""

    def __init__(self, model: XLNetLanguageModel, settings: RecordSettings) -> None:
        self.model, self.settings = model, settings

    @property
    def first_memory(self) -> np.ndarray | None:
        """One row's memory [L, M, D] before its first step; None if the model keeps none."""
        config, mem_len = self.model.backbone.config, self.model.backbone.options.mem_len
        return np.zeros((config.n_layer, mem_len, config.d_model), np.float32) if mem_len else None

    def guess(
        self, batch: Mapping[str, Tensor], memory: Tensor | None, seed: Tensor | None = None
    ) -> Guesses:
        """Builds the masks from the ranks, where the batch is, and runs both streams."""
        settings = self.settings
        token_ids, segment_ids, is_masked, ranks = (
            ops.reshape(batch[name], (-1, settings.seq_len))  # Tells the graph what T is.
            for name in ("token_ids", "segment_ids", "is_masked", "ranks")
        )
        order = Permutation(token_ids, is_masked, ranks, settings.reuse_len, (SEP_ID, CLS_ID))
        targets = order.targets(sum(settings.part_targets))
        if memory is not None:
            memory = memory * ops.cast(batch["continues"], "float32")[:, None, None, None]
        inputs = {
            "token_ids": token_ids,
            "segment_ids": segment_ids,
            "attention_mask": order.mask(),
            "target_positions": targets.positions,
            "backward": batch["backward"] if settings.bi_data else None,
            "memory": memory,
        }
        outputs = self.model({k: v for k, v in inputs.items() if v is not None}, seed=seed)
        return Guesses(targets, outputs["logits"], outputs.get("memory"))

    def loss(
        self, batch: Mapping[str, Tensor], memory: Tensor | None, seed: Tensor | None
    ) -> tuple:
        """Returns the summed loss, the number of targets, and the new memory if there is one."""
        guesses = self.guess(batch, memory, seed)
        sums = ops.sum(guesses.losses()), ops.sum(guesses.targets.weights)
        return sums if memory is None else (*sums, guesses.memory)


class Scorer:
    """Scores held-out batches, with a memory of its own. All workers call it together."""

    def __init__(self, task: Pretraining, replicas: Replicas, batch_size: int) -> None:
        self._task, self._replicas = task, replicas
        self._share = math.ceil(batch_size / replicas.count)
        self.batch_size = self._share * replicas.count
        self._run = replicas.compile(self._step)

    def __call__(self, batches: Iterable[Batch]) -> dict[str, float]:
        replicas, first = self._replicas, self._task.first_memory
        carried = {} if first is None else {"memory": np.stack([first] * self._share)}
        carries, totals = [carried] * len(replicas.local), np.zeros((len(replicas.local), 1, 3))
        for batch in batches:
            parts = {name: np.split(values, replicas.count) for name, values in batch.items()}
            shares = [{name: parts[name][i] for name in parts} for i in replicas.local]
            results = self._run([s | carry for s, carry in zip(shares, carries, strict=True)])
            sums, carries = map(list, zip(*results, strict=True))
            totals[:, 0] += replicas.fetch(sums)
        loss, hits, count = replicas.gather(list(totals.astype(np.float32))).sum(0).tolist()
        if not count:
            raise XLNetError("The held-out records have no targets.")
        perplexity = math.exp(min(loss / count, _LARGEST_EXPONENT))
        return dict(zip(SCORES, (loss / count, perplexity, hits / count), strict=True))

    def _step(self, batch: Mapping[str, Tensor]) -> tuple[Tensor, dict[str, Tensor]]:
        guesses = self._task.guess(batch, batch.get("memory"))
        terms = guesses.losses(), guesses.hits(), guesses.targets.weights
        carried = {} if guesses.memory is None else {"memory": guesses.memory}
        return ops.stack([ops.sum(term) for term in terms]), carried
