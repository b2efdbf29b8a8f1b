"""A language model from an ONNX export. NumPy picks the tokens, so it needs no TensorFlow."""

from collections.abc import Callable, Sequence

import numpy as np

from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.data.rows import Batch, Row
from xlnet_tf.inference.batching import Outputs, refuse_nan
from xlnet_tf.inference.likelihood import Continuer, LanguageModel
from xlnet_tf.inference.options import SamplingOptions
from xlnet_tf.text.symbols import EOD_ID

CACHE_AXES = {"keys": "NBMH", "values": "NBMH", "position_keys": "NRH"}
"""The graph takes these for each layer, as `keys_0`, and returns them longer, as `new_keys_0`."""


class ExportedLanguageModel(LanguageModel):
    """Calls `run`, the graph of `exports.portable.generator.GeneratorStep`."""

    def __init__(self, run: Callable[[Batch], Outputs], config: ModelConfig) -> None:
        self._run, self._config = run, config

    def likeliest(self, rows: Sequence[Row], count: int) -> list[Outputs]:
        return [
            dict(zip(("ids", "log_probs"), _largest(log_probs, count), strict=True))
            for log_probs in map(self.log_probs, rows)
        ]

    def of_true_tokens(self, rows: Sequence[Row]) -> list[Outputs]:
        def of_row(row: Row) -> Outputs:
            ids = row["token_ids"][row["target_positions"]]
            return {"log_probs": self.log_probs(row)[np.arange(len(ids)), ids]}

        return [of_row(row) if row["ranks"].any() else {"log_probs": np.zeros(0)} for row in rows]

    def continuer(self, options: SamplingOptions) -> Continuer:
        random = np.random.default_rng(options.seed)
        return lambda prompts: self._continued(prompts, options, random)

    def log_probs(self, row: Row) -> np.ndarray:
        """Returns [P, V]. A token sees the context, the targets of a lower rank, and itself."""
        ranks, targets = row["ranks"], row["target_positions"]
        earlier = ranks < np.maximum(ranks, 1)[:, None]  # [T, T]
        visible = np.concatenate([earlier | np.eye(len(ranks), dtype=bool), earlier[targets]])
        logits, _ = self._step(row["token_ids"][None], targets[None], visible[None], {})
        return _log_softmax(logits[0])

    def next_logits(
        self, token_ids: np.ndarray, real: np.ndarray, cache: Batch
    ) -> tuple[np.ndarray, Batch]:
        """Reads `token_ids` [B, T], and returns the next token's logits [B, V] and a longer cache.

        `real` [B, K] is false for padding, among the cache's tokens and these.
        """
        batch, num_keys = real.shape
        visible = np.repeat(real[:, None], token_ids.shape[1] + 1, 1)
        logits, cache = self._step(token_ids, np.full((batch, 1), num_keys), visible, cache)
        return logits[:, 0], cache

    def _step(
        self, token_ids: np.ndarray, targets: np.ndarray, visible: np.ndarray, cache: Batch
    ) -> tuple[np.ndarray, Batch]:
        cache = cache or empty_cache(self._config, len(token_ids))
        ids = {
            "token_ids": token_ids.astype(np.int32),
            "target_positions": targets.astype(np.int32),
        }
        outputs = self._run({**ids, "visible": visible, **cache})
        refuse_nan({"logits": outputs["logits"]})
        return outputs["logits"], {name: outputs[f"new_{name}"] for name in cache}

    def _continued(
        self, prompts: Sequence[list[int]], options: SamplingOptions, random: np.random.Generator
    ) -> list[list[int]]:
        """There is a row for each prompt, or for each of its beams, best first."""
        count, length = len(prompts), max(map(len, prompts))
        unread = np.array([[0] * (length - len(ids)) + ids for ids in prompts])
        real = np.array([np.arange(length) >= length - len(ids) for ids in prompts])
        new_ids, totals = np.zeros((count, 0), int), np.zeros((count, 1))
        cache: Batch = {}
        for _ in range(options.max_new_tokens):
            logits, cache = self.next_logits(unread, real, cache)
            log_probs = _log_softmax(logits / options.temperature)
            ended = (new_ids == EOD_ID).any(1)  # Such a row keeps its probability.
            log_probs[ended] = np.where(np.arange(logits.shape[1]) == EOD_ID, 0, -np.inf)
            if options.sampler == "beam":
                rows, chosen, totals = _best_beams(log_probs, totals, options.num_beams)
                real, new_ids, cache = real[rows], new_ids[rows], _of_rows(cache, rows)
            else:
                chosen = _drawn(log_probs, options, random)
            unread, real = chosen[:, None], np.pad(real, [(0, 0), (0, 1)], constant_values=True)
            new_ids = np.concatenate([new_ids, unread], 1)
            if (chosen == EOD_ID).all():
                break
        return new_ids[:: len(new_ids) // count].tolist()


def empty_cache(config: ModelConfig, batch: int) -> Batch:
    sizes = {"N": config.n_head, "B": batch, "H": config.d_head, "M": 0, "R": 0}
    return {
        f"{name}_{layer}": np.zeros([sizes[axis] for axis in axes], np.float32)
        for layer in range(config.n_layer)
        for name, axes in CACHE_AXES.items()
    }


def _of_rows(cache: Batch, rows: np.ndarray) -> Batch:
    """All rows share the position keys."""
    return {name: x if x.ndim == 3 else x.take(rows, 1) for name, x in cache.items()}


def _drawn(
    log_probs: np.ndarray, options: SamplingOptions, random: np.random.Generator
) -> np.ndarray:
    """Returns an id [B] for each row of [B, V]."""
    if options.sampler == "greedy":
        return log_probs.argmax(1)
    is_top_k = options.sampler == "top_k"
    ids, best = _largest(log_probs, options.top_k if is_top_k else log_probs.shape[1])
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
    places, totals = _largest((totals.reshape(-1, 1) + log_probs).reshape(count, -1), width)
    rows = np.arange(count)[:, None] * beams + places // size
    return rows.ravel(), (places % size).ravel(), totals


def _largest(values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the places and the values of each row's `count` largest, in order."""
    places = np.argpartition(-values, min(count, values.shape[1]) - 1)[:, :count]
    places = np.take_along_axis(places, np.argsort(-np.take_along_axis(values, places, 1)), 1)
    return places, np.take_along_axis(values, places, 1)


def _log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
