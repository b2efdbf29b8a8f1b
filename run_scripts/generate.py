"""Continues a text, fills in its hidden words, or scores its likelihood.

    xlnet-tf generate --model_dir=xlnet-base-cased --text="It was a dark night, and"
    xlnet-tf generate --model_dir=xlnet-base-cased --mode=fill --text="She opened the <mask>."
    xlnet-tf generate --model_dir=xlnet-base-cased --mode=score --input_file=texts.txt

Results are printed. --output_file gets them in full, as .csv, .tsv, .json, or else JSON Lines.
"""

import logging
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from run_scripts import text_job
from xlnet_tf.cli.command import Command
from xlnet_tf.cli.flags import Flags
from xlnet_tf.config.generation import MASK, FillOptions, GeneratorSettings, SamplingOptions
from xlnet_tf.config.options import Options, option
from xlnet_tf.errors import XLNetError
from xlnet_tf.progress import progress_bar

if TYPE_CHECKING:
    from xlnet_tf.inference.generator import XLNetGenerator

_log = logging.getLogger(__name__)

_OPTIONS_OF_MODE = {"continue": SamplingOptions, "fill": FillOptions}
_SHORT_PROMPT = 32


@dataclass(frozen=True)
class GenerateOptions(Options):
    mode: str = option("continue", "What to do.", choices=("continue", "fill", "score"))
    text: str | None = option(None, "One text, in place of --input_file.")


def check(flags: Flags) -> None:
    text_job.check(flags)
    options = flags.get(GenerateOptions)
    if (options.text is None) == (not flags.typed.get("input_file")):
        raise XLNetError("Give either --text or --input_file.")
    for mode, group in _OPTIONS_OF_MODE.items():
        if mode != options.mode and (unused := list(flags.given(group))):
            raise XLNetError(f"--{unused[0]} is for --mode={mode}, and the mode is {options.mode}.")
    if "mode" not in flags.typed and MASK in (options.text or ""):
        raise XLNetError(f"To fill in {MASK}, give --mode=fill. --mode=continue reads it as text.")
    flags.get(SamplingOptions).check_used(flags.typed)


def run(flags: Flags) -> None:
    from xlnet_tf.data.tables import write_records
    from xlnet_tf.inference.generator import XLNetGenerator

    options = flags.get(GenerateOptions)
    file = text_job.open_texts(flags) if options.text is None else None
    model = XLNetGenerator(text_job.open_model(flags), **flags.given(GeneratorSettings))
    encode, answer = _method(model, options.mode, flags)

    def texts() -> Iterable[str]:
        return (line.text for line in file) if file else [options.text or ""]

    # A first pass, so that a bad text is refused before any long work.
    shortest = min(len(p.whole) for p in (file.map(encode) if file else map(encode, texts())))
    if shortest < _SHORT_PROMPT and options.mode == "continue":
        _log.info("The released models continue short texts badly. A --preamble helps.")

    answers = zip(texts(), answer(map(encode, texts())), strict=True)
    records = ({"text": text, **found} for text, found in answers)
    if path := flags.typed.get("output_file"):
        write_records(path, progress_bar("Working", records, total=len(file) if file else 1))
        _log.info("Wrote %s.", path)
    else:
        for record in records:
            print(_shown(record), flush=True)


def _method(model: "XLNetGenerator", mode: str, flags: Flags) -> tuple[Callable, Callable]:
    """Returns what turns a text into a prompt, and what turns a stream of those into answers."""
    if mode == "score":
        return model.prompts.to_score, model.scores
    if mode == "fill":
        return model.prompts.to_fill, partial(model.fillings, options=flags.get(FillOptions))
    sampling = flags.get(SamplingOptions)
    return model.prompts.to_continue, partial(model.continuations, options=sampling)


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
    [GenerateOptions, *text_job.GROUPS, GeneratorSettings, SamplingOptions, FillOptions],
    check=check,
)

if __name__ == "__main__":
    sys.exit(main())
