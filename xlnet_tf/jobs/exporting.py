"""A model folder to a new version of an export, in any format."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from xlnet_tf.config.given import Given
from xlnet_tf.config.options import InMemory
from xlnet_tf.data.json_fields import checked
from xlnet_tf.data.options import TableOptions, TextColumns
from xlnet_tf.data.sources import cells_of
from xlnet_tf.data.text_file import TextFile
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.exports.options import CHECK_READING, MODEL_SETTINGS, ExportOptions, PortableOptions
from xlnet_tf.inference.export_folder import SAVED_MODEL
from xlnet_tf.jobs import outputs
from xlnet_tf.jobs.reading import labelled_examples

if TYPE_CHECKING:
    from xlnet_tf.task import Task

OPTIONS = (ExportOptions, PortableOptions, *MODEL_SETTINGS, *CHECK_READING)

_FOR_THE_SERVER = ("ids_only", "fixed_widths", "pad_requests", "max_windows")


def check_export(given: Given) -> None:
    given.require("model_dir", "export_dir")
    options = given.get(ExportOptions)
    outputs.check_model_folder(options.export_dir)
    if options.format == SAVED_MODEL:
        _refuse(
            given,
            PortableOptions.rules(),
            f"{flag('format', 'onnx')} or {flag('format', 'litert')}",
        )
    else:
        _refuse(given, _FOR_THE_SERVER, flag("format", SAVED_MODEL))
    if "quantize" not in given:
        _refuse(given, ["float_matrices"], flag("quantize", "int8"))
    if "check_file" not in given:
        _refuse(given, ["max_score_drop", *given.among(*CHECK_READING)], flag("check_file"))


def run_export(given: Given) -> str:
    """Returns the new version's folder."""
    from xlnet_tf.exports.loading import load_endpoint, open_source

    options, changed = given.get(ExportOptions), given.among(*MODEL_SETTINGS)
    endpoint = load_endpoint(open_source(options), options, changed)
    if options.format == SAVED_MODEL:
        from xlnet_tf.exports.saved_model import export

        return export(endpoint)

    from xlnet_tf.exports.portable.export import export_portable

    portable = given.get(PortableOptions)
    examples = _examples(endpoint.task, given) if portable.check_file else []
    return export_portable(endpoint, portable, examples)


def _examples(task: "Task | None", given: Given) -> Sequence[Any]:
    """Returns those of `check_file`: a task's with their labels, or texts for vectors."""
    data, reading = given.get(PortableOptions).check_file, given.among(*CHECK_READING)
    if task:
        return labelled_examples(task, data, reading)
    _refuse(given, reading.keys() - {*TableOptions.rules(), "text_column"}, "a model with a head")
    column = reading.get("text_column", TextColumns.text_column)
    if isinstance(data, InMemory):
        return [checked(text, str, column) for [text] in cells_of(data.rows, data.name, [[column]])]
    return [line.text for line in TextFile(data, column, given.get(TableOptions))]


def _refuse(given: Given, names: Iterable[str], needed: str) -> None:
    for name in sorted(given.values.keys() & set(names)):
        raise XLNetError(f"{flag(name)} is only for an export with {needed}.")
