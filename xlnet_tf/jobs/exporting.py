"""A model folder to a new version of an export, in any format."""

import dataclasses
import logging
from collections.abc import Sequence

from xlnet_tf.checkpoints.folder import PRETRAINING, StoredTask
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.data.json_fields import checked
from xlnet_tf.data.options import TableOptions, TextColumns
from xlnet_tf.data.sources import cells_of
from xlnet_tf.data.text_file import TextFile
from xlnet_tf.devices.environment import start_tensorflow
from xlnet_tf.errors import XLNetError, flag, unknown
from xlnet_tf.exports.options import ExportOptions, PortableOptions
from xlnet_tf.inference.export_folder import SAVED_MODEL
from xlnet_tf.inference.options import FillOptions, GeneratorSettings
from xlnet_tf.jobs import outputs
from xlnet_tf.jobs.loading import setting_flags, task_from, task_of_2019_run
from xlnet_tf.jobs.reading import READING_FLAGS, labelled_examples
from xlnet_tf.options import InMemory, Options, Values, flags_of, option, resolve
from xlnet_tf.task import Task
from xlnet_tf.tasks import TASKS
from xlnet_tf.text.options import MAX_SEQ_LENGTH

_log = logging.getLogger(__name__)

_FOR_THE_SERVER = ("ids_only", "fixed_widths", "pad_requests", "max_windows")
_FOR_A_BACKBONE = ("normalize", "preamble", *FillOptions.rules())


@dataclasses.dataclass(frozen=True)
class _ModelChoices(Options):
    section = "The task"

    task_name: str | None = option(
        None,
        "One task of a multi-task model. Or what the 2019 code trained a checkpoint for: a kind "
        "of task, or a benchmark.",
    )
    cls_scope: str | None = option(None, "The name that the 2019 code gave the head.")
    pair: bool | None = option(None, "Take text_pair too, for a classifier that does not say.")
    mem_len: int | None = option(
        None,
        "Tokens of memory: what a backbone returns and takes, or what a classifier reads long "
        "texts through.",
        minimum=0,
        maximum=MAX_SEQ_LENGTH,
    )
    normalize: bool | None = option(
        None, "Scale the vectors of a backbone's pooled signature to length 1."
    )


_OF_THE_MODEL = (
    setting_flags()
    | flags_of(_ModelChoices, FillOptions)
    | {"preamble": GeneratorSettings.rules()["preamble"]}
)
"""The settings that an export may change, or that a checkpoint of the 2019 code lacks."""
FLAGS = flags_of(ExportOptions, PortableOptions) | _OF_THE_MODEL | READING_FLAGS


def export(given: Values, task_type: type[Task] | None = None) -> str:
    """Returns the new version's folder."""
    options, portable = resolve(ExportOptions, given), resolve(PortableOptions, given)
    changed = {name: value for name, value in given.items() if name in _OF_THE_MODEL}
    reading = {name: value for name, value in given.items() if name in READING_FLAGS}
    _check(options, portable, reading)
    start_tensorflow()
    from xlnet_tf.exports.loading import load_endpoint

    source = ModelSource.open(
        options.model_dir, options.model_config_path, options.spiece_model_file
    )
    task = None if options.backbone_only else task_to_export(source, changed, task_type)
    endpoint = load_endpoint(source, task, options, changed)
    if options.format == SAVED_MODEL:
        from xlnet_tf.exports.saved_model import export

        return export(endpoint)

    from xlnet_tf.exports.portable.export import export_portable

    examples = _examples(task, portable.check_file, reading) if portable.check_file else []
    return export_portable(endpoint, portable, examples)


def _check(options: ExportOptions, portable: PortableOptions, reading: Values) -> None:
    def only_for(name: str, *values: object) -> str:
        return f"is only for an export with {' or '.join(flag(name, v) for v in values or [None])}"

    options.require("model_dir", "export_dir")
    outputs.check_model_folder(options.export_dir)
    if options.format == SAVED_MODEL:
        portable.refuse(portable.given, only_for("format", "onnx", "litert"))
    else:
        options.refuse(_FOR_THE_SERVER, only_for("format", SAVED_MODEL))
    if not portable.quantize:
        portable.refuse(["float_matrices", "max_output_error"], only_for("quantize", "int8"))
    if not portable.check_file and (idle := {*reading, *portable.given & {"max_score_drop"}}):
        raise XLNetError(f"{flag(min(idle))} {only_for('check_file')}.")


def task_to_export(
    source: ModelSource, given: Values, task_type: type[Task] | None = None
) -> Task | None:
    """Returns None for a model without a head."""

    def task_of(stored: StoredTask) -> Task:
        for name in sorted(given.keys() & _FOR_A_BACKBONE):
            raise XLNetError(f"{flag(name)} does not apply to a {stored.kind} model.")
        settings = {name: value for name, value in given.items() if name != "cls_scope"}
        return task_from(source, stored, settings, task_type)

    if source.task and source.task.kind != PRETRAINING:
        task = task_of(source.task)
        scope = str(task.settings.get("head_scope")).partition("_")[2]
        if given.get("cls_scope", scope) != scope:
            raise XLNetError(
                f"{flag('cls_scope', given['cls_scope'])} contradicts the model, with "
                f"cls_scope={scope}."
            )
        return task
    if stored := task_of_2019_run(source, given):
        task = task_of(stored)
        _log.info(
            "No task.json: taking this for %s with uncased=%s and max_seq_length=%d.",
            given.get("task_name", task.kind),
            task.options.uncased,
            task.options.max_seq_length,
        )
        return task
    if "task_name" in given:
        benchmarks = (name for task in TASKS.values() for name in task.benchmarks)
        raise unknown("task", str(given["task_name"]), [*TASKS, *benchmarks])
    if any(name.endswith("/logit/kernel") for name in source.checkpoint.shapes):
        raise XLNetError(
            f"{source.checkpoint.prefix} has a head, and no task.json to describe it. Give the "
            f"{flag('task_name')} and the other flags that it was trained with, or "
            f"{flag('backbone_only', True)}."
        )
    return None


def _examples(task: Task | None, data: str | InMemory, reading: Values) -> Sequence[object]:
    """Returns those of `check_file`: a task's with their labels, or texts for vectors."""
    if task:
        return labelled_examples(task, data, reading)
    if idle := reading.keys() - {*TableOptions.rules(), "text_column"}:
        raise XLNetError(f"{flag(min(idle))} is only for an export with a model with a head.")
    column = str(reading.get("text_column", TextColumns.text_column))
    if isinstance(data, InMemory):
        return [checked(text, str, column) for [text] in cells_of(data.rows, data.name, [[column]])]
    return [line.text for line in TextFile(data, column, resolve(TableOptions, reading))]
