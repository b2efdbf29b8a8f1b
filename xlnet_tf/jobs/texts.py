"""Jobs that run a model without a task over raw text: vectors, and generation."""

import functools
import logging
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.config.devices import DeviceOptions
from xlnet_tf.config.generation import (
    FillOptions,
    GenerateOptions,
    GeneratorSettings,
    SamplingOptions,
)
from xlnet_tf.config.given import Given
from xlnet_tf.config.jobs import TextJobOptions
from xlnet_tf.config.vectors import LevelOptions, VectorSettings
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
from xlnet_tf.errors import flag
from xlnet_tf.inference.export_folder import PortableExport
from xlnet_tf.inference.vectorizer import XLNetVectorizer
from xlnet_tf.progress import progress_bar

if TYPE_CHECKING:  # Vectors may come from an export, without TensorFlow.
    from xlnet_tf.inference.generator import XLNetGenerator

_log = logging.getLogger(__name__)

_SHORT_PROMPT = 32
_MARK_OF_MODE = "ended|candidates|token_log_probs"
_GENERATED_COLUMNS = (
    *("text", "continuation", "ids", "ended", "candidates"),
    *("log_prob", "perplexity", "tokens", "token_log_probs"),
)


def extract_features(given: Given, index_path: str) -> None:
    """Writes `output_file`: an array with its index at `index_path`, or without one JSON Lines."""
    path, level = given.get(TextJobOptions).output_file, given.get(LevelOptions).level
    check_replaceable_vectors(path, index_path, given.get(OutputOptions).overwrite)
    texts = _open_texts(given, every_row=True)
    source = PortableExport.find(given.get(TextJobOptions).model_dir) or _open_model(given)
    model = XLNetVectorizer(source, **given.among(VectorSettings, DeviceOptions))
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


def generate(given: Given) -> Iterable[dict[str, Any]]:
    """Writes each text with its answer to `output_file`; without one, returns them as they come."""
    from xlnet_tf.inference.generator import XLNetGenerator

    options = given.get(GenerateOptions)
    if path := given.get(TextJobOptions).output_file:
        is_ours = functools.partial(has_only_columns, path, _MARK_OF_MODE, _GENERATED_COLUMNS)
        check_replaceable(path, given.get(OutputOptions).overwrite, is_ours)
    file = _open_texts(given) if options.text is None else None
    model = XLNetGenerator(_open_model(given), **given.among(GeneratorSettings))
    encode, answer = _method(model, options.mode, given)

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


def _open_texts(given: Given, every_row: bool = False) -> TextFile:
    options = given.get(TextJobOptions)
    return TextFile(options.input_file, options.text_column, given.get(TableOptions), every_row)


def _open_model(given: Given) -> ModelSource:
    options = given.get(TextJobOptions)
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


def _method(model: "XLNetGenerator", mode: str, given: Given) -> tuple[Callable, Callable]:
    """Returns what turns a text into a prompt, and what turns a stream of those into answers."""
    if mode == "score":
        return model.prompts.to_score, model.scores
    if mode == "fill":
        return model.prompts.to_fill, functools.partial(
            model.fillings, options=given.get(FillOptions)
        )
    sampling = given.get(SamplingOptions)
    return model.prompts.to_continue, functools.partial(model.continuations, options=sampling)
