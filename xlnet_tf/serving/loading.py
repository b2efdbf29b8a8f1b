"""From a model on disk to its endpoint, on the CPU and in float32."""

from collections.abc import Collection, Mapping
from typing import Any

import tensorflow as tf

from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.config.catalog import PRETRAINING, task_kind
from xlnet_tf.config.classification import HeadOptions
from xlnet_tf.config.devices import DeviceOptions
from xlnet_tf.config.export import ExportOptions
from xlnet_tf.config.vectors import VectorSettings
from xlnet_tf.devices.replicas import Replicas
from xlnet_tf.errors import XLNetError
from xlnet_tf.inference.loading import build_model, stored_task, text_handling, trained_model
from xlnet_tf.inference.predictor import Predictor
from xlnet_tf.serving.endpoints.backbone import BackboneEndpoint
from xlnet_tf.serving.endpoints.endpoint import Endpoint
from xlnet_tf.serving.original_runs import has_head, task_from_flags
from xlnet_tf.tasks.multitask import chosen
from xlnet_tf.tasks.task import Task

_BATCH_SIZE = 8
_MOST_KEPT_KEYS = 128
"""Their positions add 2% to the size of an export of Base."""


def load_endpoint(options: ExportOptions, given: Mapping[str, Any]) -> Endpoint:
    """Returns the endpoint of `options.model_dir`, with the `given` settings changed."""
    source = ModelSource.open(
        options.model_dir, options.model_config_path, options.spiece_model_file
    )
    as_in_the_server = DeviceOptions(use_xla=False)
    replicas = Replicas(tf.distribute.OneDeviceStrategy("/CPU:0"), "CPU", as_in_the_server)
    has_task = source.task is not None and source.task.kind != PRETRAINING
    if options.backbone_only or not (has_task or has_head(source) or "task_name" in given):
        return _backbone(source, replicas, given)

    task = stored_task(source, given) if has_task else task_from_flags(source, given)
    _check_given(given, task, source)
    model = trained_model(task, source, replicas)
    with replicas.scope():
        model.backbone.positions.keep(min(task.settings.max_seq_length, _MOST_KEPT_KEYS))
    endpoint_type = task_kind(task.kind).imported("endpoint")
    return endpoint_type(Predictor(task, model, replicas, _BATCH_SIZE), options)


def _backbone(source: ModelSource, replicas: Replicas, given: Mapping[str, Any]) -> Endpoint:
    _refuse_others(given, VectorSettings.rules(), "a backbone without a head")
    settings, tokenizer = text_handling(source, VectorSettings, given)
    options: dict[str, Any] = source.backbone_options() | {"query_stream": False}
    backbone = build_model(source.config, replicas, checkpoint=source.checkpoint, **options)
    return BackboneEndpoint(backbone, tokenizer, settings.max_seq_length, settings.mem_len)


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
