"""From a model on disk to its endpoint."""

from collections.abc import Collection, Mapping
from typing import Any

from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.checkpoints.weights import OUTPUT_SCOPE
from xlnet_tf.config.catalog import PRETRAINING, task_kind
from xlnet_tf.config.classification import HeadOptions
from xlnet_tf.config.generation import FillOptions, GeneratorSettings
from xlnet_tf.config.vectors import VectorSettings
from xlnet_tf.errors import XLNetError
from xlnet_tf.exports.backbone import BackboneEndpoint
from xlnet_tf.exports.endpoint import Endpoint
from xlnet_tf.exports.fill_mask import FillMaskEndpoint
from xlnet_tf.exports.options import ExportOptions
from xlnet_tf.exports.original_runs import has_head, task_from_flags
from xlnet_tf.inference.export_folder import SAVED_MODEL
from xlnet_tf.inference.loading import stored_task, text_handling
from xlnet_tf.task import Task
from xlnet_tf.tasks.multitask import chosen

_FILL_SETTINGS = ("preamble", "num_candidates")


def open_source(options: ExportOptions) -> ModelSource:
    return ModelSource.open(options.model_dir, options.model_config_path, options.spiece_model_file)


def load_endpoint(
    source: ModelSource, options: ExportOptions, given: Mapping[str, Any]
) -> Endpoint:
    """Returns the endpoint of a model, with the `given` settings changed."""
    if task := _task(source, options, given):
        return task_kind(task.kind).imported("endpoint")(task, source, options)
    return _backbone(source, options, given)


def _task(source: ModelSource, options: ExportOptions, given: Mapping[str, Any]) -> Task | None:
    """Returns None for an export without a head."""
    has_task = source.task is not None and source.task.kind != PRETRAINING
    if options.backbone_only or not (has_task or has_head(source) or "task_name" in given):
        return None
    task = stored_task(source, given) if has_task else task_from_flags(source, given)
    _check_given(given, task, source)
    return task


def _backbone(source: ModelSource, options: ExportOptions, given: Mapping[str, Any]) -> Endpoint:
    of_vectors = VectorSettings.rules()
    _refuse_others(given, {*of_vectors, "normalize", *_FILL_SETTINGS}, "a backbone without a head")
    own = {name: value for name, value in given.items() if name in of_vectors}
    settings, tokenizer = text_handling(source, VectorSettings, own)

    has_bias = f"{OUTPUT_SCOPE}/bias" in source.checkpoint.shapes
    serves_text = options.format == SAVED_MODEL and not (options.backbone_only or options.ids_only)
    fill_mask = None
    if serves_text and has_bias and source.backbone_options()["query_stream"]:
        reading = GeneratorSettings.from_dict({**given, "max_seq_length": settings.max_seq_length})
        num_candidates = FillOptions.from_dict(given).num_candidates
        fill_mask = FillMaskEndpoint(source, options, tokenizer, reading, num_candidates)
    else:
        without = "an export without fill_mask, which needs a language model's head and text"
        _refuse_others(given, {*of_vectors, "normalize"}, without)
    normalize = given.get("normalize", False)
    return BackboneEndpoint(source, options, tokenizer, settings, normalize, fill_mask)


def _check_given(given: Mapping[str, Any], task: Task, source: ModelSource) -> None:
    settings = task.settings.to_dict()
    head_flags = HeadOptions.rules() if "pair" in settings else ()
    _refuse_others(given, {*settings, "task_name", *head_flags}, f"a {task.kind} model")
    stored = chosen(source.task, given.get("task_name")).settings if source.task else {}
    known = {
        "pair": stored.get("pair"),
        "is_regression": settings.get("labels") == (),
        "cls_scope": settings["head_scope"].partition("_")[2] if settings.get("labels") else None,
    }
    for name, value in known.items():
        if value is not None and given.get(name, value) != value:
            raise XLNetError(f"--{name}={given[name]} contradicts the model, with {name}={value}.")


def _refuse_others(given: Mapping[str, Any], known: Collection[str], model: str) -> None:
    for name in given:
        if name not in known:
            raise XLNetError(f"--{name} does not apply to {model}.")
