"""Runs the backbone over texts of any length, and holds few vectors at a time."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from xlnet_tf.config.vectors import VectorSettings
from xlnet_tf.devices.replicas import Replicas
from xlnet_tf.inference.runner import BatchRunner
from xlnet_tf.layers.base import Tensor
from xlnet_tf.models.backbone import XLNetBackbone
from xlnet_tf.models.inputs import TEXT_INPUTS
from xlnet_tf.models.summary import with_vectors
from xlnet_tf.text.segments import cut_segments, segment_room
from xlnet_tf.text.units import Units

_AXES = dict.fromkeys(TEXT_INPUTS, "T") | {"memory": "LMD", "memory_mask": "M"}
_TOKENS_SORTED_TOGETHER = 1 << 15


class SegmentReader:
    """Texts that fit one row go in batches. A longer one goes alone, through memory.

    Args:
        backbone: With `memory_options`, if any text is longer than a row.
        replicas: Where it runs.
        settings: The layers, the pooling and the lengths.
        pooled: Whether a text gets one vector, or one for each of its units.
    """

    def __init__(
        self, backbone: XLNetBackbone, replicas: Replicas, settings: VectorSettings, pooled: bool
    ) -> None:
        self._backbone, self._settings, self._pooled = backbone, settings, pooled
        self._layers = settings.layer_numbers(backbone.config.n_layer)
        self._room = segment_room(settings.max_seq_length)
        self._run_short, self._run_long = (
            BatchRunner(self._step, replicas, _AXES, settings.max_seq_length, batch_size)
            for batch_size in (settings.batch_size, 1)
        )

    def read(self, texts: Iterable[Units]) -> Iterator[tuple[Units, Iterator[np.ndarray]]]:
        """Yields each text in turn, with its units' vectors in one or more arrays [n, width]."""
        for chunk in self._chunks(texts):
            short = [units for units in chunk if len(units.ids) <= self._room]
            outputs = iter(self._run_short([next(self._segments(units)) for units in short]))
            for units in chunk:
                own = [next(outputs)] if len(units.ids) <= self._room else self._walk(units)
                yield units, self._vectors(units, own)

    def _step(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        pooling = self._settings.pooling if self._pooled else None
        outputs = with_vectors(self._backbone, batch, self._layers, pooling)
        wanted = ("vectors", "memory") if "memory" in batch else ("vectors",)
        return {name: outputs[name] for name in wanted}

    def _segments(self, units: Units) -> Iterator[dict[str, np.ndarray]]:
        return cut_segments(units.ids, self._settings.max_seq_length)

    def _walk(self, units: Units) -> Iterator[dict[str, np.ndarray]]:
        """Yields each segment's outputs. Memory starts as hidden zeros, so it has one shape."""
        config, mem_len = self._backbone.config, self._settings.mem_len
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
        segments = zip(sizes, (output["vectors"] for output in outputs), strict=True)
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
