"""Runs the backbone over texts of any length, and holds few vectors at a time."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.inference.batching import Runner
from xlnet_tf.inference.options import VectorSettings
from xlnet_tf.task import TOKEN_AXES
from xlnet_tf.text.segments import cut_segments, segment_room
from xlnet_tf.text.units import Units

AXES = TOKEN_AXES | {"memory": "LMD", "memory_mask": "M"}
_TOKENS_SORTED_TOGETHER = 1 << 15


class SegmentReader:
    """Texts that fit one row go in batches. A longer one goes alone, through memory.

    Args:
        run_short: Runs batches.
        run_long: Runs one segment, and also gives its `memory`.
        config: The backbone's.
        settings: The lengths.
        pooled: Whether a text gets one vector, or one for each of its units.
        output: The name under which the runners give the vectors.
    """

    def __init__(
        self,
        run_short: Runner,
        run_long: Runner,
        config: ModelConfig,
        settings: VectorSettings,
        pooled: bool,
        output: str = "vectors",
    ) -> None:
        self._run_short, self._run_long, self._output = run_short, run_long, output
        self._config, self._settings, self._pooled = config, settings, pooled
        self._room = segment_room(settings.max_seq_length)
        self.is_chief = run_short.is_chief

    def read(self, texts: Iterable[Units]) -> Iterator[tuple[Units, Iterator[np.ndarray]]]:
        """Yields each text in turn, with its units' vectors in one or more arrays [n, width]."""
        for chunk in self._chunks(texts):
            short = [units for units in chunk if len(units.ids) <= self._room]
            outputs = iter(self._run_short([next(self._segments(units)) for units in short]))
            for units in chunk:
                own = [next(outputs)] if len(units.ids) <= self._room else self._walk(units)
                yield units, self._vectors(units, own)

    def _segments(self, units: Units) -> Iterator[dict[str, np.ndarray]]:
        return cut_segments(units.ids, self._settings.max_seq_length)

    def _walk(self, units: Units) -> Iterator[dict[str, np.ndarray]]:
        """Yields each segment's outputs. Memory starts as hidden zeros, so it has one shape."""
        config, mem_len = self._config, self._settings.mem_len
        memory = np.zeros((config.n_layer, mem_len, config.d_model), np.float32)
        for index, segment in enumerate(self._segments(units)):
            is_filled = np.arange(mem_len) >= mem_len - index * self._room
            [outputs] = self._run_long([segment | {"memory": memory, "memory_mask": is_filled}])
            memory = outputs["memory"]
            yield outputs

    def _vectors(
        self, units: Units, outputs: Iterable[Mapping[str, np.ndarray]]
    ) -> Iterator[np.ndarray]:
        total = len(units.ids)
        sizes = [min(self._room, total - start) for start in range(0, total or 1, self._room)]
        segments = zip(sizes, (output[self._output] for output in outputs), strict=True)
        if self._pooled:  # Each segment counts by its length.
            yield np.array([sum(v * (size / total if total else 1) for size, v in segments)])
        else:
            yield from units.means(vectors[:size] for size, vectors in segments)

    def _chunks(self, texts: Iterable[Units]) -> Iterator[list[Units]]:
        chunk, tokens = [], 0
        for units in texts:
            chunk.append(units)
            tokens += len(units.ids) + 2  # <sep> <cls>
            if tokens >= _TOKENS_SORTED_TOGETHER:
                yield chunk
                chunk, tokens = [], 0
        yield chunk
