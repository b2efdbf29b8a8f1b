"""From a model on disk to its task, its tokenizer and what runs it.

TensorFlow loads only for a checkpoint, and not for an export in ONNX or LiteRT.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from xlnet_tf import files
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.folder import StoredTask, read_tuned
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.checkpoints.weights import StoredValues, named_weights
from xlnet_tf.config.catalog import PRETRAINING, task_kind
from xlnet_tf.config.devices import DeviceOptions
from xlnet_tf.config.given import Given
from xlnet_tf.config.keywords import as_keywords
from xlnet_tf.config.model import ModelConfig
from xlnet_tf.config.options import plain
from xlnet_tf.config.task import TextSettings
from xlnet_tf.errors import XLNetError, needs_from_checkpoint, unknown
from xlnet_tf.inference.export_folder import PortableExport
from xlnet_tf.inference.predictor import Predictor
from xlnet_tf.inference.runtimes import open_runner
from xlnet_tf.startup import import_tensorflow
from xlnet_tf.task import Task
from xlnet_tf.tasks.multitask import chosen
from xlnet_tf.text.tokenizer import XLNetTokenizer

if TYPE_CHECKING:
    import keras

    from xlnet_tf.devices.replicas import Replicas
    from xlnet_tf.model.backbone import XLNetBackbone

Settings = TypeVar("Settings", bound=TextSettings)

_MISSING_FILES = ("model_config_path", "spiece_model_file")


@as_keywords()
def load(path: files.Path, batch_size: int = 32, **options: Any) -> Any:
    """Loads a trained model of any task.

    >>> model = xlnet_tf.load("runs/sst-2", use_bfloat16=True)
    >>> model.labels, model.predict(["A fine film."])

    Args:
        path: A model folder, one of its checkpoints, or any other name of a model. Or an export in
            ONNX or LiteRT, which needs no TensorFlow and takes no device options.
        batch_size: Rows in a step.
        **options: Settings to change, such as `max_seq_length`, and device options, such as
            `use_bfloat16`, named as their flags are. Of several tasks, `task_name` chooses one.
            `model_config_path` and `spiece_model_file` name files that the model lacks.

    Returns:
        A `Predictor`, with its `labels` and `predict`. For an export of vectors, an
        `XLNetVectorizer`.
    """
    if (export := PortableExport.find(path)) and not export.description.task:
        from xlnet_tf.inference.vectorizer import XLNetVectorizer

        return XLNetVectorizer(export, batch_size=batch_size, **options)
    return open_predictor(path, batch_size, Given(options))


def open_predictor(path: files.Path, batch_size: int, given: Given) -> Predictor:
    if not isinstance(batch_size := plain(batch_size), int) or batch_size < 1:
        raise XLNetError(f"batch_size must be at least 1, not {batch_size!r}.")
    if export := PortableExport.find(path):
        return _export_predictor(export, batch_size, given.values)
    return _keras_predictor(path, batch_size, given)


def _export_predictor(
    export: PortableExport, batch_size: int, options: Mapping[str, Any]
) -> Predictor:
    if not (kind := export.description.task):
        raise XLNetError(f"{export.folder} gives vectors, not answers. Use extract_features.")
    export.refuse_fixed(options)
    task = _task(export, StoredTask(kind, export.settings), {}, options)
    _refuse_unknown(options, task)
    predictor = Predictor(task, open_runner(export.folder, task.axes, batch_size))
    predictor.pickle_as(load, export, {**options, "batch_size": batch_size})
    return predictor


def _keras_predictor(path: files.Path, batch_size: int, given: Given) -> Predictor:
    import_tensorflow()
    from xlnet_tf.devices.strategies import connect
    from xlnet_tf.inference.runner import KerasPredictor, freeze

    replicas, options = connect(given.get(DeviceOptions)), dict(given.values)
    source = ModelSource.open(path, *(options.pop(name, None) for name in _MISSING_FILES))
    task = stored_task(source, options)
    _refuse_unknown(options, task)
    model = trained_model(task, source, replicas)
    freeze(model, replicas, task.settings.max_seq_length)
    predictor = KerasPredictor(task, model, replicas, batch_size)
    predictor.pickle_as(load, source, {**given.values, "batch_size": batch_size})
    return predictor


def _refuse_unknown(options: Mapping[str, Any], task: Task) -> None:
    known = [*task.settings.to_dict(), "task_name", *DeviceOptions.rules()]
    for name in options:
        if name not in known:
            raise unknown("option", name, known)


def stored_task(source: ModelSource, given: Mapping[str, Any]) -> Task:
    """Returns the task that a model was trained for, with any `given` settings changed."""
    if source.task is None or source.task.kind == PRETRAINING:
        raise XLNetError(
            f"{source.checkpoint.prefix} has no head to predict with, or no task.json to describe "
            "it. Fine-tune it first; if the 2019 code did, predict with that task's own command."
        )
    return _task(source, source.task, read_tuned(source.checkpoint), given)


def _task(
    source: ModelSource | PortableExport,
    stored: StoredTask,
    tuned: Mapping[str, Any],
    given: Mapping[str, Any],
) -> Task:
    given = dict(given)
    stored = chosen(stored, given.pop("task_name", None))
    kind = task_kind(stored.kind).imported("task")
    settings = kind.settings_type.merge(given, {**stored.settings, **tuned})
    return kind(settings, open_tokenizer(source.vocabulary_path, settings, source.config))


def open_tokenizer(path: files.Path, settings: TextSettings, config: ModelConfig) -> XLNetTokenizer:
    """Reads a vocabulary, and refuses it unless it fits the model."""
    tokenizer = XLNetTokenizer.from_file(path, settings.uncased, settings.keep_accents)
    tokenizer.check_fits(config.n_token)
    return tokenizer


def build_model(
    config: ModelConfig,
    replicas: Replicas,
    add_head: Callable[[XLNetBackbone], keras.Model] = lambda backbone: backbone,
    checkpoint: Checkpoint | None = None,
    **options: Any,
) -> keras.Model:
    """Returns a model on every replica, with a checkpoint's weights or else with new ones.

    Every job builds its model here. `options` are the backbone's.
    """
    from xlnet_tf.model.backbone import XLNetBackbone

    stored = StoredValues(checkpoint) if checkpoint else None
    options = {**replicas.backbone_options(), "stored": stored, **options}
    with replicas.scope():
        model = add_head(XLNetBackbone(config, **options))
    if stored:
        stored.finish(named_weights(model))
    return model


def trained_model(task: Task, source: ModelSource, replicas: Replicas) -> keras.Model:
    options = task.backbone_options() | replicas.options_for_rows(task.settings.max_seq_length)
    return build_model(source.config, replicas, task.build_model, source.checkpoint, **options)


def text_handling(
    source: ModelSource | PortableExport, settings_type: type[Settings], given: Mapping[str, Any]
) -> tuple[Settings, XLNetTokenizer]:
    """Returns the `given` settings with the model's own casing, and the tokenizer that follows."""
    if not isinstance(source, ModelSource | PortableExport):
        raise needs_from_checkpoint(source)
    settings_type.from_keywords(given)
    stored = {
        name: value for name, value in source.settings.items() if name in TextSettings.rules()
    }
    settings = settings_type.merge(given, stored)
    return settings, open_tokenizer(source.vocabulary_path, settings, source.config)


def check_language_model(source: ModelSource) -> None:
    if not source.backbone_options()["query_stream"]:
        raise XLNetError(
            f"{source.checkpoint.prefix} is not a language model: fine-tuning drops the "
            "weights that predict tokens. Use a release, or a model from run_pretraining."
        )
