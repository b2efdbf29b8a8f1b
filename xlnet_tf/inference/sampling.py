"""Continuing prompts. NumPy picks the tokens in the same way for every runtime."""

from collections.abc import Sequence

import numpy as np

from xlnet_tf.inference.likelihood import LanguageModel
from xlnet_tf.inference.options import SamplingOptions
from xlnet_tf.text.symbols import EOD_ID


def continued(
    model: LanguageModel,
    prompts: Sequence[list[int]],
    options: SamplingOptions,
    random: np.random.Generator,
) -> list[list[int]]:
    """Returns each prompt's new ids. Any after an `<eod>` mean nothing.

    Decoding has a row for each prompt, or for each of its beams, best first.
    """
    count, length = len(prompts), max(map(len, prompts))
    unread = np.array([[0] * (length - len(ids)) + ids for ids in prompts], np.int32)
    real = np.array([np.arange(length) >= length - len(ids) for ids in prompts])
    new_ids, totals = np.zeros((count, 0), np.int32), np.zeros((count, 1))
    cache = model.empty_cache(count, length, length + options.max_new_tokens)
    for _ in range(options.max_new_tokens):
        logits, cache = model.next_logits(unread, real, cache)
        log_probs = log_softmax(logits / options.temperature)
        ended = (new_ids == EOD_ID).any(1)  # Such a row keeps its probability.
        log_probs[ended], log_probs[ended, EOD_ID] = -np.inf, 0
        if options.sampler == "beam":
            rows, chosen, totals = _best_beams(log_probs, totals, options.num_beams)
            real, new_ids, cache = real[rows], new_ids[rows], model.of_rows(cache, rows)
        else:
            chosen = _drawn(log_probs, options, random)
        unread = chosen[:, None].astype(np.int32)
        real = np.concatenate([real, np.ones_like(unread, bool)], 1)
        new_ids = np.concatenate([new_ids, unread], 1)
        if (chosen == EOD_ID).all():
            break
    return new_ids[:: len(new_ids) // count].tolist()


def _drawn(
    log_probs: np.ndarray, options: SamplingOptions, random: np.random.Generator
) -> np.ndarray:
    """Returns an id [B] for each row of [B, V]."""
    if options.sampler == "greedy":
        return log_probs.argmax(1)
    is_top_k = options.sampler == "top_k"
    ids, best = largest(log_probs, options.top_k if is_top_k else log_probs.shape[1])
    if not is_top_k:  # Keeps the one that passes `top_p`, too.
        best[:, 1:][np.exp(best).cumsum(1)[:, :-1] > options.top_p] = -np.inf
    places = (best + random.gumbel(size=best.shape)).argmax(1)  # A draw by their probabilities.
    return ids[np.arange(len(ids)), places]


def _best_beams(
    log_probs: np.ndarray, totals: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From W beams' `totals` [B, W] and `log_probs` [B x W, V], picks the best longer ones.

    Returns the row that each continues, its new id, and their totals.
    """
    (count, beams), size = totals.shape, log_probs.shape[1]
    places, totals = largest((totals.reshape(-1, 1) + log_probs).reshape(count, -1), width)
    rows = np.arange(count)[:, None] * beams + places // size
    return rows.ravel(), (places % size).ravel(), totals


def largest(values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the places and the values of each row's `count` largest, in order."""
    places = np.argpartition(-values, min(count, values.shape[1]) - 1)[:, :count]
    places = np.take_along_axis(places, np.argsort(-np.take_along_axis(values, places, 1)), 1)
    return places, np.take_along_axis(values, places, 1)


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
