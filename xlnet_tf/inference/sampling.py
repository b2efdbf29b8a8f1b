"""Continuing prompts. keras-nlp's samplers pick the tokens, and the decoder gives the logits."""

from collections.abc import Callable, Sequence

import numpy as np
from keras import ops
from keras_nlp import samplers

from xlnet_tf.devices.replicas import Replicas
from xlnet_tf.inference.options import SamplingOptions
from xlnet_tf.model.base import Tensor
from xlnet_tf.model.decoder import Cache, Decoder
from xlnet_tf.model.language_model import XLNetLanguageModel
from xlnet_tf.model.masks import penalty
from xlnet_tf.text.symbols import EOD_ID
from xlnet_tf.text.tokenizer import XLNetTokenizer


class Continuations:
    """Runs the sampler's loop in Python and each step as a graph, which serves every sampler."""

    def __init__(
        self, model: XLNetLanguageModel, tokenizer: XLNetTokenizer, replicas: Replicas
    ) -> None:
        self._tokenizer = tokenizer
        self._decoder = Decoder(model)
        self._positions = _compiled(self._decoder.positions, replicas)
        self._step = _compiled(self._step_among_pieces, replicas)

    def sampler(self, options: SamplingOptions) -> samplers.Sampler:
        temperature, seed = options.temperature, options.seed
        if options.sampler == "top_k":
            top_k = min(options.top_k, self._tokenizer.vocabulary_size)
            return samplers.TopKSampler(top_k, seed, temperature=temperature)
        if options.sampler == "top_p":
            return samplers.TopPSampler(options.top_p, seed=seed, temperature=temperature)
        if options.sampler == "beam":
            return samplers.BeamSampler(options.num_beams, temperature=temperature)
        return samplers.GreedySampler()

    def _step_among_pieces(self, *arguments: Tensor) -> tuple[Tensor, Cache]:
        logits, cache = self._decoder.step(*arguments)  # A table may have rows that have no piece.
        return logits[:, : self._tokenizer.vocabulary_size], cache

    def new_ids(
        self, prompts: Sequence[list[int]], sampler: samplers.Sampler, count: int
    ) -> list[list[int]]:
        batch, length = len(prompts), max(map(len, prompts))
        token_ids = np.array([[0] * (length - len(ids)) + ids for ids in prompts], np.int32)
        real = np.array([np.arange(length) >= length - len(ids) for ids in prompts])
        positions = self._positions(np.int32(length), np.int32(length + count))
        first_logits, cache = self._step(
            token_ids, real, self._decoder.empty_cache(batch), positions
        )
        only_the_end = penalty(np.arange(first_logits.shape[1]) == EOD_ID)

        # As its cache, the sampler gets only the numbers of the real cache's rows. Beam search
        # repeats and reorders those, and the keys and values are moved only if it has.
        def next_logits(new_ids: Tensor, rows: Tensor, index: Tensor) -> tuple:
            nonlocal cache
            in_order = np.arange(len(rows), dtype=np.int32)
            if not np.array_equal(rows, np.arange(len(cache.real))):
                cache = cache.of_rows(rows)
            if index == 0:
                return ops.take(first_logits, rows, axis=0), None, in_order
            last = np.asarray(new_ids)[:, int(index) - 1, None]
            logits, cache = self._step(last, np.ones_like(last, bool), cache, positions)
            if (last == EOD_ID).any():  # A beam that has ended keeps its probability.
                logits = ops.where(last == EOD_ID, only_the_end, logits)
            return logits, None, in_order

        blank, rows = ops.zeros((batch, count), "int32"), ops.arange(batch, dtype="int32")
        return sampler(next_logits, blank, rows, stop_token_ids=[EOD_ID]).numpy().tolist()


def _compiled(function: Callable, replicas: Replicas) -> Callable:
    run = replicas.compile(lambda arguments: function(*arguments))
    return lambda *arguments: run([arguments])[0]
