"""How a backbone is run and trained, and how a head reads it. Importing this needs no Keras."""

from dataclasses import dataclass

from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.options import Options, option, run_option, setting


@dataclass(frozen=True)
class WeightOptions(Options):
    """How weights start, and how they are regularised in training."""

    section = "New weights and dropout"

    dropout: float = run_option(0.1, "Dropout rate of hidden states.", minimum=0, maximum=0.99)
    dropatt: float = run_option(0.1, "Dropout rate of attention weights.", minimum=0, maximum=0.99)
    init: str = run_option("normal", "Distribution of new weights.", choices=("normal", "uniform"))
    init_std: float = run_option(0.02, "Standard deviation for --init=normal.", minimum=0)
    init_range: float = run_option(0.1, "Half the range for --init=uniform.", minimum=0)
    seed: int = run_option(
        0, "Seed of new weights, dropout and the order of the data.", minimum=0, maximum=2**31 - 1
    )


@dataclass(frozen=True)
class BackboneOptions(WeightOptions):
    """Everything about a backbone but its shape."""

    mem_len: int = option(0, "Positions of memory to return; 0 for none.", minimum=0)
    reuse_len: int = option(0, "Leading positions that enter the memory; 0 for all.", minimum=0)
    attn_type: str = option("bi", "uni hides the future.", choices=("bi", "uni"))
    same_length: bool = False
    """With `uni`, gives every position the same number of keys."""
    clamp_len: int = -1
    """If positive, longer distances count as this one."""
    bi_data: bool = False
    """The second half of each batch runs backwards, unless the input `backward` says otherwise."""
    segments: bool = True
    """Whether there are weights for `segment_ids`."""
    query_stream: bool = True
    """Whether there is `mask_emb`, which `target_positions` needs."""
    remat: bool = False
    """Recomputes each layer in the backward pass."""
    skip_padding: bool = False
    """Runs the dense layers on real tokens only. Shapes then depend on the data, so not for XLA."""


@dataclass(frozen=True)
class AdaptingOptions(Options):
    """Which weights a run keeps, and which of those it trains."""

    section = "Training less of the model"

    lora_rank: int = run_option(
        0,
        "If positive, freeze the backbone, and train LoRA adapters of this rank on attention's "
        "matrices. They need a higher --learning_rate, such as 5e-4.",
        minimum=0,
        fixed=True,
    )
    lora_feed_forward: bool = run_option(
        False, "With --lora_rank, adapt the feed-forward matrices too.", fixed=True
    )
    freeze_layers: int = run_option(
        0,
        "If positive, freeze the embeddings and this many of the lowest layers.",
        minimum=0,
        fixed=True,
    )
    keep_layers: int = run_option(
        0,
        "If positive, start a smaller model from this many evenly spaced layers of "
        "--init_checkpoint.",
        minimum=0,
        fixed=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.lora_feed_forward and not self.lora_rank:
            raise XLNetError(f"{flag('lora_feed_forward')} needs a {flag('lora_rank')}, such as 8.")


@dataclass(frozen=True)
class SummaryOptions(Options):
    """For a head that reads one vector a row."""

    section = "The task"

    summary_type: str = setting(
        "last",
        "How a row becomes one vector.",
        choices=("last", "first", "mean", "attn"),
        fixed=True,
        inherited="always",
    )
    use_summ_proj: bool = setting(
        True, "Pass that vector through a tanh layer.", fixed=True, inherited="always"
    )
