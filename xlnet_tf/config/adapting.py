"""Which weights a run keeps, and which of those it trains."""

from dataclasses import dataclass

from xlnet_tf.config.options import Options, option
from xlnet_tf.errors import XLNetError


@dataclass(frozen=True)
class AdaptingOptions(Options):
    section = "Training less of the model"

    lora_rank: int = option(
        0,
        "If positive, freeze the backbone, and train LoRA adapters of this rank on attention's "
        "matrices. They need a higher --learning_rate, such as 5e-4.",
        minimum=0,
        fixed=True,
    )
    lora_feed_forward: bool = option(
        False, "With --lora_rank, adapt the feed-forward matrices too.", fixed=True
    )
    freeze_layers: int = option(
        0,
        "If positive, freeze the embeddings and this many of the lowest layers.",
        minimum=0,
        fixed=True,
    )
    keep_layers: int = option(
        0,
        "If positive, start a smaller model from this many evenly spaced layers of "
        "--init_checkpoint.",
        minimum=0,
        fixed=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.lora_feed_forward and not self.lora_rank:
            raise XLNetError("--lora_feed_forward needs a --lora_rank, such as 8.")
