"""Continues a text, fills in its hidden words, or scores its likelihood.

    xlnet-tf generate --model_dir=xlnet-base-cased --text="It was a dark night, and"
    xlnet-tf generate --model_dir=xlnet-base-cased --mode=fill --text="She opened the <mask>."
    xlnet-tf generate --model_dir=xlnet-base-cased --mode=score --input_file=texts.txt

Results are printed. --output_file gets them in full, as .csv, .tsv, .json, or else JSON Lines.
"""

import sys
from collections.abc import Mapping
from typing import Any

from xlnet_tf.cli.command import Command
from xlnet_tf.config.generation import (
    MASK,
    FillOptions,
    GenerateOptions,
    GeneratorSettings,
    SamplingOptions,
)
from xlnet_tf.config.given import Given
from xlnet_tf.config.jobs import TextJobOptions
from xlnet_tf.data.options import OutputOptions, TableOptions
from xlnet_tf.errors import XLNetError
from xlnet_tf.jobs import outputs

_OPTIONS_OF_MODE = {"continue": SamplingOptions, "fill": FillOptions}


def check(given: Given) -> None:
    given.require("model_dir")
    given.get(TableOptions)
    if path := given.get(TextJobOptions).output_file:
        outputs.check_file(path, given)
    options = given.get(GenerateOptions)
    if (options.text is None) == (not given.values.get("input_file")):
        raise XLNetError("Give either --text or --input_file.")
    for mode, group in _OPTIONS_OF_MODE.items():
        if mode != options.mode and (unused := list(given.among(group))):
            raise XLNetError(f"--{unused[0]} is for --mode={mode}, and the mode is {options.mode}.")
    if "mode" not in given and MASK in (options.text or ""):
        raise XLNetError(f"To fill in {MASK}, give --mode=fill. --mode=continue reads it as text.")
    given.get(SamplingOptions).check_used(given.values)


def run(given: Given) -> None:
    from xlnet_tf.jobs.texts import generate

    for record in generate(given):
        print(_shown(record), flush=True)


def _shown(record: Mapping[str, Any]) -> str:
    text = record["text"]
    if "continuation" in record:
        return text.rstrip() + record["continuation"]
    if "candidates" in record:
        gaps = (
            ", ".join(f"{c['word']!r} {c['probability']:.3f}" for c in candidates)
            for candidates in record["candidates"]
        )
        return "\n".join([text, *(f"  {number}: {gap}" for number, gap in enumerate(gaps, 1))])
    perplexity = f", perplexity {record['perplexity']:.1f}" if record["tokens"] else ""
    return f"{text}\n  log-probability {record['log_prob']:.2f}{perplexity}"


main = Command(
    __doc__,
    run,
    [
        GenerateOptions,
        TextJobOptions,
        OutputOptions,
        TableOptions,
        GeneratorSettings,
        SamplingOptions,
        FillOptions,
    ],
    check=check,
)

if __name__ == "__main__":
    sys.exit(main())
