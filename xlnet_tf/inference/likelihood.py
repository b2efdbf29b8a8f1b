"""Filling in and scoring. Each is one pass of the two streams; only the targets' order differs."""

import abc
import math
from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np

from xlnet_tf.data.rows import Row
from xlnet_tf.inference.batching import Outputs
from xlnet_tf.inference.prompts import Prompt
from xlnet_tf.task import Prediction
from xlnet_tf.text.symbols import MASK_ID, WORD_MARKER
from xlnet_tf.text.tokenizer import XLNetTokenizer

Cache = TypeVar("Cache")


class LanguageModel(abc.ABC, Generic[Cache]):
    """What a generator needs of a runtime. The rows are those of `_row`, with P targets each."""

    @abc.abstractmethod
    def likeliest(self, rows: Sequence[Row], count: int) -> list[Outputs]:
        """Returns each row's best `ids` and their `log_probs`, both [P, count]."""

    @abc.abstractmethod
    def of_true_tokens(self, rows: Sequence[Row]) -> list[Outputs]:
        """Returns each row's `log_probs` [P], of the tokens that stand at its targets."""

    @abc.abstractmethod
    def empty_cache(self, batch: int, prompt_length: int, total_length: int) -> Cache:
        """Returns what decoding starts from."""

    @abc.abstractmethod
    def next_logits(
        self, token_ids: np.ndarray, real: np.ndarray, cache: Cache
    ) -> tuple[np.ndarray, Cache]:
        """Reads `token_ids` [B, T], and returns the next token's logits [B, V] and a longer cache.

        `real` [B, K] is false for padding, among the cache's tokens and these.
        """

    @abc.abstractmethod
    def of_rows(self, cache: Cache, rows: np.ndarray) -> Cache:
        """Returns these rows, in this order: the beams that live on."""


class Likelihoods:
    """What a language model thinks of the tokens that it may not see."""

    def __init__(self, model: LanguageModel, tokenizer: XLNetTokenizer) -> None:
        self._model, self._tokenizer = model, tokenizer

    def fill_in(self, prompts: Sequence[Prompt], num_candidates: int) -> list[Prediction]:
        """All gaps share one rank, so that none is seen by another."""
        rows = [_row(prompt, np.equal(prompt.whole, MASK_ID)) for prompt in prompts]
        outputs = self._model.likeliest(rows, min(num_candidates, self._tokenizer.vocabulary_size))
        answers = []
        for prompt, output in zip(prompts, outputs, strict=True):
            gaps = range(prompt.ids.count(MASK_ID))
            lists = [self._candidates(output["ids"][i], output["log_probs"][i]) for i in gaps]
            answers.append({"candidates": lists})
        return answers

    def score(self, prompts: Sequence[Prompt]) -> list[Prediction]:
        outputs = self._model.of_true_tokens([row_to_score(prompt) for prompt in prompts])
        answers = []
        for prompt, output in zip(prompts, outputs, strict=True):
            log_probs = output["log_probs"][: len(prompt.ids)].tolist()
            total = math.fsum(log_probs)
            answers.append(
                {
                    "log_prob": total,
                    "perplexity": math.exp(-total / len(log_probs)) if log_probs else None,
                    "tokens": self._tokenizer.pieces(prompt.ids),
                    "token_log_probs": log_probs,
                }
            )
        return answers

    def _candidates(self, ids: np.ndarray, log_probs: np.ndarray) -> list[Prediction]:
        return [
            {"word": piece.lstrip(WORD_MARKER), "id": int(i), "probability": math.exp(log_prob)}
            for piece, i, log_prob in zip(self._tokenizer.pieces(ids), ids, log_probs, strict=True)
        ]


def row_to_score(prompt: Prompt) -> Row:
    """The tokens rank from left to right, so their probabilities multiply to the text's."""
    return _row(prompt, np.r_[[0] * len(prompt.before), 1 : len(prompt.ids) + 1])


def _row(prompt: Prompt, ranks: np.ndarray) -> Row:
    """`ranks`, [T], are 0 for the context, and count the targets from 1."""
    return {
        "token_ids": np.array(prompt.whole, np.int32),
        "padding_mask": np.ones(len(ranks), bool),
        "ranks": ranks.astype(np.int32),
        "target_positions": np.flatnonzero(ranks).astype(np.int32),
    }
