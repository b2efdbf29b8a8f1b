"""Continues a text, fills in its hidden words, or scores its likelihood.

    xlnet-tf generate --model_dir=xlnet-base-cased --text="It was a dark night, and"
    xlnet-tf generate --model_dir=xlnet-base-cased --mode=fill --text="She opened the <mask>."
    xlnet-tf generate --model_dir=xlnet-base-cased --mode=score --input_file=texts.txt

Results are printed. --output_file gets them in full, as .csv, .tsv, .json, or else JSON Lines.
"""

import sys

from xlnet_tf.cli.command import Command
from xlnet_tf.jobs.texts import GenerationOptions, generate
from xlnet_tf.options import Values, flags_of
from xlnet_tf.task import Prediction


def run(given: Values) -> None:
    for record in generate(given):
        print(_shown(record), flush=True)


def _shown(record: Prediction) -> str:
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


main = Command(__doc__, run, flags_of(GenerationOptions))

if __name__ == "__main__":
    sys.exit(main())
