"""The shape of a model."""

from dataclasses import dataclass

from xlnet_tf.errors import XLNetError
from xlnet_tf.options import Options, option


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
