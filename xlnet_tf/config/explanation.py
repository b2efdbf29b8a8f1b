"""What is explained, and with how much work."""

from dataclasses import dataclass

from xlnet_tf.config.options import Options, option


@dataclass(frozen=True)
class ExplanationOptions(Options):
    section = "Explaining"

    target_label: str | None = option(
        None, "The class whose logit is explained; by default, the predicted one."
    )
    max_steps: int = option(
        256, "Most deletions for a text. Past that, words are deleted in runs.", minimum=32
    )


@dataclass(frozen=True)
class ExplanationChoice(Options):
    section = "Explaining"

    explain: bool = option(
        False,
        "Add each word's weight for the prediction, found by deleting it. An --output_file "
        "that ends in .html shows them as coloured text.",
    )
