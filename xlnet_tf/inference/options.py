"""The options of a loaded model: for generation, for vectors and for explanations."""

from dataclasses import dataclass

from xlnet_tf.errors import XLNetError
from xlnet_tf.options import Options, option
from xlnet_tf.text.options import MAX_SEQ_LENGTH, MemoryOptions, TextSettings

MASK = "<mask>"
"""What stands for a hidden piece in a text to fill in."""

_OPTIONS_OF_SAMPLER = {
    "greedy": (),
    "top_k": ("top_k", "temperature"),
    "top_p": ("top_p", "temperature"),
    "beam": ("num_beams", "temperature"),
}


@dataclass(frozen=True)
class GeneratorSettings(TextSettings):
    preamble: str = option(
        "",
        "A paragraph to read before each text, as a document of its own. "
        "The released models need one before short texts.",
    )
    max_seq_length: int = option(
        1024,
        "Most tokens in a text, with its preamble. A longer one is refused.",
        minimum=1,
        maximum=MAX_SEQ_LENGTH,
    )
    batch_size: int = option(8, "Texts in a step.", minimum=1)


@dataclass(frozen=True)
class FillOptions(Options):
    section = "Sampling"

    num_candidates: int = option(5, f"Pieces to list for each {MASK}.", minimum=1)


@dataclass(frozen=True)
class SamplingOptions(Options):
    section = "Sampling"

    max_new_tokens: int = option(64, "Most tokens to add.", minimum=1, maximum=MAX_SEQ_LENGTH)
    sampler: str = option("top_k", "How to pick a token.", choices=tuple(_OPTIONS_OF_SAMPLER))
    top_k: int = option(40, "For top_k: draw from this many of the likeliest.", minimum=1)
    top_p: float = option(
        0.9, "For top_p: draw from the likeliest, up to this probability.", minimum=0, maximum=1
    )
    num_beams: int = option(4, "For beam: continuations to keep.", minimum=1, maximum=256)
    temperature: float = option(1.0, "Divides the logits. Lower is more cautious.", minimum=0.01)
    seed: int | None = option(
        None, "Seed of the draws; by default, a new one each time.", minimum=0, maximum=2**31 - 1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in sorted(self.given):  # Another sampler's option would do nothing.
            users = [sampler for sampler, names in _OPTIONS_OF_SAMPLER.items() if name in names]
            if users and self.sampler not in users:
                raise XLNetError(
                    f"{name} is for sampler={' or '.join(users)}, not for {self.sampler}."
                )


@dataclass(frozen=True)
class VectorSettings(MemoryOptions, TextSettings):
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
        self._set("layers", layers or (-1,))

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
class ExplanationOptions(Options):
    section = "Explaining"

    target_label: str | None = option(
        None, "The class whose logit is explained; by default, the predicted one."
    )
    max_steps: int = option(
        256, "Most deletions for a text. Past that, words are deleted in runs.", minimum=32
    )
