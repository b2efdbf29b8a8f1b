"""Jobs that run a model without a task over raw text: vectors, and generation."""

import functools
import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from xlnet_tf.checkpoints.source import ModelSource, SourceOptions
from xlnet_tf.data.options import OutputOptions, TableOptions
from xlnet_tf.data.replacing import check_replaceable, has_only_columns
from xlnet_tf.data.text_file import TextFile
from xlnet_tf.data.vector_files import (
    Described,
    check_replaceable_vectors,
    write_as_array,
    write_as_text,
)
from xlnet_tf.data.writing import write_records
from xlnet_tf.devices.environment import prepare, start_tensorflow
from xlnet_tf.devices.options import DeviceOptions
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.inference.export_folder import PortableExport
from xlnet_tf.inference.generator import XLNetGenerator
from xlnet_tf.inference.options import (
    MASK,
    FillOptions,
    GeneratorSettings,
    SamplingOptions,
    VectorSettings,
)
from xlnet_tf.inference.vectorizer import XLNetVectorizer
from xlnet_tf.jobs import outputs
from xlnet_tf.options import Options, Values, option, resolve
from xlnet_tf.progress import progress_bar
from xlnet_tf.task import Prediction

_log = logging.getLogger(__name__)

_SHORT_PROMPT = 32
_MARK_OF_MODE = "ended|candidates|token_log_probs"
_GENERATED_COLUMNS = (
    *("text", "continuation", "ids", "ended", "candidates"),
    *("log_prob", "perplexity", "tokens", "token_log_probs"),
)


@dataclass(frozen=True)
class TextJobOptions(OutputOptions, TableOptions, SourceOptions):
    section = TableOptions.section

    input_file: str = option("", "The texts: one a line, or a column of a table.")
    text_column: str = option("text", "Where a table, or each JSON object, has the text.")
    output_file: str = option("", "Where to write. Its ending chooses the format.")


@dataclass(frozen=True)
class ExtractionOptions(DeviceOptions, VectorSettings, TextJobOptions):
    section = VectorSettings.section

    level: str = option(
        "pooled",
        "One vector for each text, each word, or each token.",
        choices=("pooled", "word", "token"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("model_dir", "input_file", "output_file")
        for name, level in (("pooling", "pooled"), ("pretokenized", "word")):
            if getattr(self, name) and self.level != level:
                self.refuse([name], f"is only for {flag('level', level)}")


@dataclass(frozen=True)
class GenerationOptions(FillOptions, SamplingOptions, GeneratorSettings, TextJobOptions):
    mode: str = option("continue", "What to do.", choices=("continue", "fill", "score"))
    text: str | None = option(None, "One text, in place of --input_file.")

    def __post_init__(self) -> None:
        self.require("model_dir")
        if (self.text is None) == (not self.input_file):
            raise XLNetError(f"Give either {flag('text')} or {flag('input_file')}.")
        for mode, group in (("continue", SamplingOptions), ("fill", FillOptions)):
            if mode != self.mode:
                self.refuse(
                    group.rules(), f"is for {flag('mode', mode)}, and the mode is {self.mode}"
                )
        if "mode" not in self.given and MASK in (self.text or ""):
            raise XLNetError(
                f"To fill in {MASK}, give {flag('mode', 'fill')}. "
                f"{flag('mode', 'continue')} reads it as text."
            )
        super().__post_init__()


def extract_features(given: Values) -> None:
    """Writes `output_file`: a `.npy` array with an index beside it, or else JSON Lines."""
    options = resolve(ExtractionOptions, given)
    path, level = options.output_file, options.level
    index_path = f"{path[:-4]}.index.jsonl" if path.lower().endswith(".npy") else ""
    for output in filter(None, (path, index_path)):
        outputs.check_file(output, given)
    prepare(options)
    check_replaceable_vectors(path, index_path, options.overwrite)
    texts = _open_texts(options, every_row=True)
    model = XLNetVectorizer(_open_model(options), **_among(given, VectorSettings, DeviceOptions))
    count = len(texts)
    if level != "pooled":
        count = sum(texts.map(lambda text: len(model.units(text, level))))
    vectors = progress_bar("Extracting", _described(model, texts, level), total=count)
    if not model.is_chief:
        for _ in vectors:  # This worker still has to compute its share.
            pass
        return
    if index_path:
        write_as_array(path, index_path, vectors, (count, model.width))
    else:
        write_as_text(path, vectors)
    index = index_path and f", and their index to {index_path}"
    _log.info("Wrote %d vectors of width %d to %s%s.", count, model.width, path, index)


def generate(given: Values) -> Iterable[Prediction]:
    """Writes each text with its answer to `output_file`; without one, returns them as they come."""
    options = resolve(GenerationOptions, given)
    if path := options.output_file:
        outputs.check_file(path, given)
        is_ours = functools.partial(has_only_columns, path, _MARK_OF_MODE, _GENERATED_COLUMNS)
        check_replaceable(path, options.overwrite, is_ours)
    file = _open_texts(options) if options.text is None else None
    model = XLNetGenerator(_open_model(options), **_among(given, GeneratorSettings))
    encode, answer = _method(model, options)

    def texts() -> Iterable[str]:
        return (line.text for line in file) if file else [options.text or ""]

    # A first pass, so that a bad text is refused before any long work.
    shortest = min(len(p.whole) for p in (file.map(encode) if file else map(encode, texts())))
    if shortest < _SHORT_PROMPT and options.mode == "continue":
        _log.info("The released models continue short texts badly. A %s helps.", flag("preamble"))

    answers = zip(texts(), answer(map(encode, texts())), strict=True)
    records = ({"text": text, **found} for text, found in answers)
    if not path:
        return records
    write_records(path, progress_bar("Working", records, total=len(file) if file else 1))
    _log.info("Wrote %s.", path)
    return ()


def _among(given: Values, *groups: type[Options]) -> Values:
    return {name: given[name] for group in groups for name in given.keys() & group.rules()}


def _open_texts(options: TextJobOptions, every_row: bool = False) -> TextFile:
    return TextFile(options.input_file, options.text_column, options, every_row)


def _open_model(options: TextJobOptions) -> ModelSource | PortableExport:
    if export := PortableExport.find(options.model_dir):
        export.refuse_fixed(dict.fromkeys(options.given & SourceOptions.rules().keys()))
        return export
    start_tensorflow()
    return ModelSource.open(options.model_dir, options.model_config_path, options.spiece_model_file)


def _described(model: XLNetVectorizer, texts: TextFile, level: str) -> Iterator[Described]:
    results = model.stream((line.text for line in texts), level)
    for index, ((units, parts), line) in enumerate(zip(results, texts, strict=False)):
        vectors = (vector for part in parts for vector in part)
        origin = {"index": index, "line": line.number, "truncated": units.truncated}
        if level == "pooled":
            yield {**origin, "text": line.text}, next(vectors)
            continue
        for name, span, vector in zip(model.names(units, level), units.spans, vectors, strict=True):
            yield {**origin, level: name, "start": int(span[0]), "end": int(span[1])}, vector


def _method(model: XLNetGenerator, options: GenerationOptions) -> tuple[Callable, Callable]:
    """Returns what turns a text into a prompt, and what turns a stream of those into answers."""
    if options.mode == "score":
        return model.prompts.to_score, model.scores
    if options.mode == "fill":
        return model.prompts.to_fill, functools.partial(model.candidates, options=options)
    return model.prompts.to_continue, functools.partial(model.continuations, options=options)
