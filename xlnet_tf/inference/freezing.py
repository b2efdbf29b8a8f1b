"""Work that a loaded model does once, and not for each batch. It counts most for one short text."""

from xlnet_tf import onednn
from xlnet_tf.devices.replicas import Replicas
from xlnet_tf.models.backbone import XLNetBackbone

_MOST_KEPT_KEYS = 2048
"""Base's positions then take 150 MB."""


def freeze(backbone: XLNetBackbone, replicas: Replicas, max_length: int) -> None:
    """Prepares for inputs of at most `max_length` tokens. The weights must no longer change."""
    if replicas.count > 1 or replicas.uses_xla(steps=0):
        return  # What is kept would be copied to the devices in every step.
    if (num_keys := backbone.options.mem_len + max_length) <= _MOST_KEPT_KEYS:
        backbone.kept_positions = backbone.position_table(num_keys, max_length)
    if replicas.kind == "CPU" and onednn.is_on():
        # With few rows, oneDNN reads a matrix of long rows at 60% of its usual speed.
        for block in backbone.blocks:
            block.feed_forward.widen.keep_transposed()
