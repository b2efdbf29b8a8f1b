"""Which of a model's vectors are wanted, and how texts are read for them."""

from dataclasses import dataclass

from xlnet_tf.config.options import Options, option
from xlnet_tf.config.task import MAX_SEQ_LENGTH, MemorySettings, TextSettings
from xlnet_tf.errors import XLNetError


@dataclass(frozen=True)
class VectorSettings(MemorySettings, TextSettings):
    section = "Vectors"

    layers: tuple[int, ...] = option(
        (), "The layers whose outputs are joined. 0 is the embeddings; -1, the default, the last."
    )
    pooling: str = option(
        "mean", "A text's one vector: the mean of its tokens', or <cls>'s.", choices=("mean", "cls")
    )
    pretokenized: bool = option(False, "Split words at whitespace only, and not at punctuation.")
    max_seq_length: int = option(
        512,
        "Most tokens in a row. A longer text is truncated, unless --mem_len is set.",
        minimum=3,
        maximum=MAX_SEQ_LENGTH,
    )
    batch_size: int = option(32, "Texts in a step.", minimum=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            layers = tuple(int(str(layer)) for layer in self.layers)  # A flag gives strings.
        except ValueError:
            shown = ",".join(map(str, self.layers))
            raise XLNetError(f"layers must be whole numbers, as in -2,-1, not {shown}.") from None
        object.__setattr__(self, "layers", layers or (-1,))

    def layer_numbers(self, n_layer: int) -> list[int]:
        """Returns `layers` counted from the bottom, in a model of `n_layer` layers."""
        for layer in self.layers:
            if not -n_layer - 1 <= layer <= n_layer:
                raise XLNetError(
                    f"There is no layer {layer}: this model's go from 0, the embeddings, "
                    f"to {n_layer}."
                )
        return [layer % (n_layer + 1) for layer in self.layers]


@dataclass(frozen=True)
class LevelOptions(Options):
    section = "Vectors"

    level: str = option(
        "pooled",
        "One vector for each text, each word, or each token.",
        choices=("pooled", "word", "token"),
    )
