"""A checkpoint's backbone as the readers of an `XLNetVectorizer`."""

import functools
from collections.abc import Mapping
from typing import Any

from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.devices.replicas import Replicas
from xlnet_tf.inference.loading import build_model
from xlnet_tf.inference.options import VectorSettings
from xlnet_tf.inference.runner import BatchRunner
from xlnet_tf.inference.segment_reader import AXES, SegmentReader
from xlnet_tf.model.base import Tensor
from xlnet_tf.model.summary import with_vectors
from xlnet_tf.text.segments import memory_options


def backbone_readers(
    source: ModelSource, settings: VectorSettings, replicas: Replicas
) -> dict[bool, SegmentReader]:
    """Returns the reader of pooled vectors under True, and that of each unit's under False."""
    config, length = source.config, settings.max_seq_length
    options: dict[str, Any] = source.backbone_options() | memory_options(length, settings.mem_len)
    backbone = build_model(config, replicas, checkpoint=source.checkpoint, **options)
    layers = settings.layer_numbers(config.n_layer)

    def step(pooled: bool, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        outputs = with_vectors(backbone, batch, layers, settings.pooling if pooled else None)
        wanted = ("vectors", "memory") if "memory" in batch else ("vectors",)
        return {name: outputs[name] for name in wanted}

    def reader(pooled: bool) -> SegmentReader:
        short, long = (
            BatchRunner(functools.partial(step, pooled), replicas, AXES, length, batch_size)
            for batch_size in (settings.batch_size, 1)
        )
        return SegmentReader(short, long, config, settings, pooled)

    return {pooled: reader(pooled) for pooled in (False, True)}
