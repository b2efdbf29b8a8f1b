"""How a language model reads text, and how it picks new tokens."""

from collections.abc import Collection
from dataclasses import dataclass

from xlnet_tf.config.options import Options, option
from xlnet_tf.config.task import MAX_SEQ_LENGTH, TextSettings
from xlnet_tf.errors import XLNetError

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

    def check_used(self, given: Collection[str]) -> None:
        """Refuses a `given` option that would do nothing, being another sampler's."""
        for name in given:
            users = [sampler for sampler, names in _OPTIONS_OF_SAMPLER.items() if name in names]
            if users and self.sampler not in users:
                raise XLNetError(
                    f"{name} is for sampler={' or '.join(users)}, not for {self.sampler}."
                )


@dataclass(frozen=True)
class GenerateOptions(Options):
    mode: str = option("continue", "What to do.", choices=("continue", "fill", "score"))
    text: str | None = option(None, "One text, in place of --input_file.")
