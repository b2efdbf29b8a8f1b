"""Which weights a fine-tuning run keeps, and which of those it trains."""

from dataclasses import dataclass

from xlnet_tf.config.options import Options


@dataclass(frozen=True)
class AdaptingOptions(Options):
    section = "Training less of the model"
