"""The shape of a backbone, and how it is run."""

from dataclasses import dataclass

from xlnet_tf.config.options import Options, option
from xlnet_tf.errors import XLNetError


@dataclass(frozen=True)
class ModelConfig(Options):
    """The content of `xlnet_config.json`. The defaults are those of the original's pretraining."""

    section = "The model"

    n_layer: int = option(6, "Number of layers.", minimum=1, maximum=1024, fixed=True)
    d_model: int = option(32, "Width of the hidden states.", minimum=2, fixed=True)
    n_head: int = option(4, "Number of attention heads.", minimum=1, fixed=True)
    d_head: int = option(8, "Width of each head.", minimum=1, fixed=True)
    d_inner: int = option(32, "Width of the feed-forward layer.", minimum=1, fixed=True)
    ff_activation: str = option(
        "relu",
        "Feed-forward activation. gelu is the tanh form, as in the releases.",
        choices=("relu", "gelu", "gelu_exact"),
        fixed=True,
    )
    untie_r: bool = option(False, "Give each layer its own attention biases.", fixed=True)
    n_token: int = option(32000, "Size of the vocabulary.", minimum=1, fixed=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.d_model % 2:
            raise XLNetError(f"d_model must be even, not {self.d_model}.")


@dataclass(frozen=True)
class WeightOptions(Options):
    """How weights start, and how they are regularised in training."""

    section = "New weights and dropout"

    dropout: float = option(0.1, "Dropout rate of hidden states.", minimum=0, maximum=0.99)
    dropatt: float = option(0.1, "Dropout rate of attention weights.", minimum=0, maximum=0.99)
    init: str = option("normal", "Distribution of new weights.", choices=("normal", "uniform"))
    init_std: float = option(0.02, "Standard deviation for --init=normal.", minimum=0)
    init_range: float = option(0.1, "Half the range for --init=uniform.", minimum=0)
    seed: int = option(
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
