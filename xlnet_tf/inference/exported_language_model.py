"""A language model from an ONNX export. It needs no TensorFlow."""

from collections.abc import Callable, Sequence

import numpy as np

from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.data.rows import Batch, Row
from xlnet_tf.inference.batching import Outputs, refuse_nan
from xlnet_tf.inference.likelihood import LanguageModel
from xlnet_tf.inference.sampling import largest, log_softmax

CACHE_AXES = {"keys": "NBMH", "values": "NBMH", "position_keys": "NRH"}
"""The graph takes these for each layer, as `keys_0`, and returns them longer, as `new_keys_0`."""


class ExportedLanguageModel(LanguageModel[Batch]):
    """Calls `run`, the graph of `exports.portable.generator.GeneratorStep`."""

    def __init__(self, run: Callable[[Batch], Outputs], config: ModelConfig) -> None:
        self._run, self._config = run, config

    def likeliest(self, rows: Sequence[Row], count: int) -> list[Outputs]:
        return [
            dict(zip(("ids", "log_probs"), largest(log_probs, count), strict=True))
            for log_probs in map(self.log_probs, rows)
        ]

    def of_true_tokens(self, rows: Sequence[Row]) -> list[Outputs]:
        def of_row(row: Row) -> Outputs:
            ids = row["token_ids"][row["target_positions"]]
            return {"log_probs": self.log_probs(row)[np.arange(len(ids)), ids]}

        return [of_row(row) if row["ranks"].any() else {"log_probs": np.zeros(0)} for row in rows]

    def empty_cache(self, batch: int, prompt_length: int, total_length: int) -> Batch:
        return empty_cache(self._config, batch)

    def of_rows(self, cache: Batch, rows: np.ndarray) -> Batch:
        """All rows share the position keys."""
        return {name: x if x.ndim == 3 else x.take(rows, 1) for name, x in cache.items()}

    def log_probs(self, row: Row) -> np.ndarray:
        """Returns [P, V]. A token sees the context, the targets of a lower rank, and itself."""
        ranks, targets = row["ranks"], row["target_positions"]
        earlier = ranks < np.maximum(ranks, 1)[:, None]  # [T, T]
        visible = np.concatenate([earlier | np.eye(len(ranks), dtype=bool), earlier[targets]])
        cache = empty_cache(self._config, 1)
        logits, _ = self._step(row["token_ids"][None], targets[None], visible[None], cache)
        return log_softmax(logits[0])

    def next_logits(
        self, token_ids: np.ndarray, real: np.ndarray, cache: Batch
    ) -> tuple[np.ndarray, Batch]:
        batch, num_keys = real.shape
        visible = np.repeat(real[:, None], token_ids.shape[1] + 1, 1)
        logits, cache = self._step(token_ids, np.full((batch, 1), num_keys), visible, cache)
        return logits[:, 0], cache

    def _step(
        self, token_ids: np.ndarray, targets: np.ndarray, visible: np.ndarray, cache: Batch
    ) -> tuple[np.ndarray, Batch]:
        ids = {
            "token_ids": token_ids.astype(np.int32),
            "target_positions": targets.astype(np.int32),
        }
        outputs = self._run({**ids, "visible": visible, **cache})
        refuse_nan({"logits": outputs["logits"]})
        return outputs["logits"], {name: outputs[f"new_{name}"] for name in cache}


def empty_cache(config: ModelConfig, batch: int) -> Batch:
    sizes = {"N": config.n_head, "B": batch, "H": config.d_head, "M": 0, "R": 0}
    return {
        f"{name}_{layer}": np.zeros([sizes[axis] for axis in axes], np.float32)
        for layer in range(config.n_layer)
        for name, axes in CACHE_AXES.items()
    }
