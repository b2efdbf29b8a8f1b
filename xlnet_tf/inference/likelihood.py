"""Filling in and scoring. Each is one pass of the two streams; only the targets' order differs."""

import functools
import math
from collections.abc import Mapping, Sequence

import numpy as np
from keras import ops

from xlnet_tf.data.rows import Row
from xlnet_tf.devices.replicas import Replicas
from xlnet_tf.inference.options import GeneratorSettings
from xlnet_tf.inference.prompts import Prompt
from xlnet_tf.inference.runner import BatchRunner, Step
from xlnet_tf.model.base import Tensor
from xlnet_tf.model.fast.grid import pick
from xlnet_tf.model.language_model import XLNetLanguageModel
from xlnet_tf.task import Prediction
from xlnet_tf.text.symbols import MASK_ID, WORD_MARKER
from xlnet_tf.text.tokenizer import XLNetTokenizer

_AXES = {"token_ids": "T", "padding_mask": "T", "ranks": "T", "target_positions": "P"}


class Likelihoods:
    """What a language model thinks of the tokens that it may not see."""

    def __init__(
        self,
        model: XLNetLanguageModel,
        tokenizer: XLNetTokenizer,
        replicas: Replicas,
        settings: GeneratorSettings,
    ) -> None:
        def runner(step: Step) -> BatchRunner:
            return BatchRunner(step, replicas, _AXES, settings.max_seq_length, settings.batch_size)

        self._model, self._tokenizer = model, tokenizer
        self._scorer = runner(self._of_true_tokens)
        self._filler = functools.cache(lambda k: runner(functools.partial(self._likeliest, k)))

    def fill_in(self, prompts: Sequence[Prompt], num_candidates: int) -> list[Prediction]:
        """All gaps share one rank, so that none is seen by another."""
        rows = [_row(prompt, np.equal(prompt.whole, MASK_ID)) for prompt in prompts]
        outputs = self._filler(min(num_candidates, self._tokenizer.vocabulary_size))(rows)
        answers = []
        for prompt, output in zip(prompts, outputs, strict=True):
            gaps = range(prompt.ids.count(MASK_ID))
            lists = [self._candidates(output["ids"][i], output["log_probs"][i]) for i in gaps]
            answers.append({"candidates": lists})
        return answers

    def score(self, prompts: Sequence[Prompt]) -> list[Prediction]:
        """The tokens rank from left to right, so their probabilities multiply to the text's."""
        rows = [_row(p, np.r_[[0] * len(p.before), 1 : len(p.ids) + 1]) for p in prompts]
        answers = []
        for prompt, output in zip(prompts, self._scorer(rows), strict=True):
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
        logits = self._model(inputs)["logits"]  # A table may have rows that have no piece.
        return ops.log_softmax(logits[:, :, : self._tokenizer.vocabulary_size])


def _row(prompt: Prompt, ranks: np.ndarray) -> Row:
    """`ranks`, [T], are 0 for the context, and count the targets from 1."""
    return {
        "token_ids": np.array(prompt.whole, np.int32),
        "padding_mask": np.ones(len(ranks), bool),
        "ranks": ranks.astype(np.int32),
        "target_positions": np.flatnonzero(ranks).astype(np.int32),
    }
