"""A language model on TensorFlow."""

import functools
from collections.abc import Mapping, Sequence

import numpy as np
from keras import ops

from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.data.rows import Row
from xlnet_tf.devices.options import DeviceOptions
from xlnet_tf.devices.strategies import connect
from xlnet_tf.inference.batching import Outputs, refuse_nan
from xlnet_tf.inference.likelihood import LanguageModel
from xlnet_tf.inference.loading import build_model
from xlnet_tf.inference.options import GeneratorSettings
from xlnet_tf.inference.runner import BatchRunner, Step
from xlnet_tf.model.base import Tensor
from xlnet_tf.model.decoder import Cache, Decoder
from xlnet_tf.model.fast.grid import pick
from xlnet_tf.model.language_model import XLNetLanguageModel
from xlnet_tf.text.tokenizer import XLNetTokenizer

_AXES = {"token_ids": "T", "padding_mask": "T", "ranks": "T", "target_positions": "P"}


class KerasLanguageModel(LanguageModel[Cache]):
    def __init__(
        self, source: ModelSource, tokenizer: XLNetTokenizer, settings: GeneratorSettings
    ) -> None:
        # Each step of decoding has a new shape, so nothing is worth compiling.
        self._replicas = replicas = connect(DeviceOptions(num_core_per_host=1, use_xla=False))
        self._tokenizer, options = tokenizer, source.backbone_options()
        self.model = build_model(
            source.config, replicas, XLNetLanguageModel, source.checkpoint, **options
        )

        def runner(step: Step) -> BatchRunner:
            return BatchRunner(step, replicas, _AXES, settings.max_seq_length, settings.batch_size)

        self._decoder = decoder = Decoder(self.model)
        self._empty_cache = replicas.compile(lambda sizes: decoder.empty_cache(*sizes))
        self._step = replicas.compile(lambda inputs: decoder.step(*inputs))
        self._scorer = runner(self._of_true_tokens)
        self._filler = functools.cache(lambda k: runner(functools.partial(self._likeliest, k)))

    def likeliest(self, rows: Sequence[Row], count: int) -> list[Outputs]:
        return self._filler(count)(rows)

    def of_true_tokens(self, rows: Sequence[Row]) -> list[Outputs]:
        return self._scorer(rows)

    def empty_cache(self, batch: int, prompt_length: int, total_length: int) -> Cache:
        return self._empty_cache([tuple(map(np.int32, (batch, prompt_length, total_length)))])[0]

    def next_logits(
        self, token_ids: np.ndarray, real: np.ndarray, cache: Cache
    ) -> tuple[np.ndarray, Cache]:
        [(logits, cache)] = self._step([(token_ids, real, cache)])
        logits = self._replicas.fetch(logits)[:, : self._tokenizer.vocabulary_size]
        refuse_nan({"logits": logits})
        return logits, cache

    def of_rows(self, cache: Cache, rows: np.ndarray) -> Cache:
        return cache.of_rows(rows)

    def _likeliest(self, count: int, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        log_probs, ids = ops.top_k(self._log_probs(batch), count)
        return {"log_probs": log_probs, "ids": ids}

    def _of_true_tokens(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        ids = pick(batch["token_ids"], batch["target_positions"])[:, :, None]
        return {"log_probs": ops.take_along_axis(self._log_probs(batch), ids, -1)[:, :, 0]}

    def _log_probs(self, batch: Mapping[str, Tensor]) -> Tensor:
        """Returns [B, P, V]. Every token sees the context, and the targets of a lower rank."""
        inputs = dict(batch)
        ranks = inputs.pop("ranks")
        inputs["attention_mask"] = ranks[:, None, :] < ops.maximum(ranks, 1)[:, :, None]
        logits = self.model(inputs)["logits"]  # A table may have rows that have no piece.
        return ops.log_softmax(logits[:, :, : self._tokenizer.vocabulary_size])
