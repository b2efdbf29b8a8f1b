"""From a model on disk to its endpoint, on the CPU and in float32."""

from collections.abc import Collection, Mapping
from typing import Any

import tensorflow as tf

from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.checkpoints.weights import OUTPUT_SCOPE
from xlnet_tf.devices.options import DeviceOptions
from xlnet_tf.devices.replicas import Replicas
from xlnet_tf.errors import XLNetError
from xlnet_tf.exports.backbone import BackboneEndpoint
from xlnet_tf.exports.endpoint import Endpoint
from xlnet_tf.exports.fill_mask import FillMaskEndpoint
from xlnet_tf.exports.options import ExportOptions
from xlnet_tf.exports.portable.subjects import Subject, TaskSubject, VectorSubject
from xlnet_tf.inference.keras_predictor import KerasPredictor
from xlnet_tf.inference.loading import build_model, text_handling, trained_model
from xlnet_tf.inference.options import FillOptions, GeneratorSettings, VectorSettings
from xlnet_tf.model.language_model import XLNetLanguageModel
from xlnet_tf.task import Task

_BATCH_SIZE = 8
_MOST_KEPT_KEYS = 128
"""Their positions add 2% to the size of an export of Base."""
_FILL_SETTINGS = ("preamble", "num_candidates")


def load_endpoint(
    source: ModelSource, task: Task | None, options: ExportOptions, given: Mapping[str, Any]
) -> Endpoint:
    """Returns the endpoint of a model, with the `given` settings changed."""
    replicas = _as_in_the_server()
    if not task:
        return _backbone(source, replicas, options, given)
    model = trained_model(task, source, replicas)
    with replicas.scope():
        model.backbone.positions.keep(min(task.options.max_seq_length, _MOST_KEPT_KEYS))
    endpoint_type = task.endpoint_type()
    assert endpoint_type
    return endpoint_type(KerasPredictor(task, model, replicas, _BATCH_SIZE), options)


def load_subject(
    source: ModelSource, task: Task | None, options: ExportOptions, given: Mapping[str, Any]
) -> Subject:
    """The same, for an export in ONNX or LiteRT."""
    if task:
        return TaskSubject(source, _as_in_the_server(), task)
    _refuse_others(given, {*VectorSettings.rules(), "normalize"}, f"vectors in {options.format}")
    return VectorSubject(source, _as_in_the_server(), given)


def _as_in_the_server() -> Replicas:
    return Replicas(tf.distribute.OneDeviceStrategy("/CPU:0"), "CPU", DeviceOptions(use_xla=False))


def _backbone(
    source: ModelSource, replicas: Replicas, options: ExportOptions, given: Mapping[str, Any]
) -> Endpoint:
    of_vectors = VectorSettings.rules()
    _refuse_others(given, {*of_vectors, "normalize", *_FILL_SETTINGS}, "a backbone without a head")
    own = {name: value for name, value in given.items() if name in of_vectors}
    settings, tokenizer = text_handling(source, VectorSettings, own)
    config, checkpoint, stored = source.config, source.checkpoint, source.backbone_options()
    normalize = given.get("normalize", False)

    predicts_tokens = stored["query_stream"] and f"{OUTPUT_SCOPE}/bias" in checkpoint.shapes
    if options.backbone_only or options.ids_only or not predicts_tokens:
        without = "an export without fill_mask, which needs a language model's head and text"
        _refuse_others(given, {*of_vectors, "normalize"}, without)
        stored["query_stream"] = False
        backbone = build_model(config, replicas, checkpoint=checkpoint, **stored)
        return BackboneEndpoint(backbone, tokenizer, settings, options, normalize)

    model = build_model(config, replicas, XLNetLanguageModel, checkpoint, **stored)
    reading = GeneratorSettings.from_dict({**given, "max_seq_length": settings.max_seq_length})
    num_candidates = FillOptions.from_dict(given).num_candidates
    fill_mask = FillMaskEndpoint(model, tokenizer, reading, num_candidates, options)
    return BackboneEndpoint(model.backbone, tokenizer, settings, options, normalize, fill_mask)


def _refuse_others(given: Mapping[str, Any], known: Collection[str], model: str) -> None:
    for name in given:
        if name not in known:
            raise XLNetError(f"--{name} does not apply to {model}.")
