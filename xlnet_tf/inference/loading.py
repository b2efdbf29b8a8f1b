"""From a model on disk to its tokenizer and its Keras model."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from xlnet_tf import files
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.checkpoints.weights import OUTPUT_SCOPE, StoredValues, named_weights
from xlnet_tf.errors import XLNetError, needs_from_checkpoint
from xlnet_tf.inference.export_folder import PortableExport
from xlnet_tf.options import Values, checked_given, resolve
from xlnet_tf.task import Task
from xlnet_tf.text.options import TextSettings
from xlnet_tf.text.tokenizer import XLNetTokenizer

if TYPE_CHECKING:
    import keras

    from xlnet_tf.devices.replicas import Replicas
    from xlnet_tf.model.backbone import XLNetBackbone

Settings = TypeVar("Settings", bound=TextSettings)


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


def trained_model(
    task: Task, source: ModelSource, replicas: Replicas, **options: object
) -> keras.Model:
    """Returns a task's model with its weights. `options` replace the task's for the backbone."""
    own = task.backbone_options() | replicas.options_for_rows(task.options.max_seq_length)
    return build_model(
        source.config, replicas, task.build_model, source.checkpoint, **own | options
    )


def text_handling(
    source: ModelSource | PortableExport, settings_type: type[Settings], given: Values
) -> tuple[Settings, XLNetTokenizer]:
    """Returns the `given` settings with the model's own casing, and the tokenizer that follows."""
    if not isinstance(source, ModelSource | PortableExport):
        raise needs_from_checkpoint(source)
    stored = {
        name: value for name, value in source.settings.items() if name in TextSettings.rules()
    }
    settings = resolve(settings_type, checked_given(given, settings_type.rules()), stored)
    return settings, open_tokenizer(source.vocabulary_path, settings, source.config)


def is_language_model(source: ModelSource) -> bool:
    has_bias = f"{OUTPUT_SCOPE}/bias" in source.checkpoint.shapes
    return has_bias and bool(source.backbone_options()["query_stream"])


def check_language_model(source: ModelSource) -> None:
    if not source.backbone_options()["query_stream"]:
        raise XLNetError(
            f"{source.checkpoint.prefix} is not a language model: fine-tuning drops the "
            "weights that predict tokens. Use a release, or a model from run_pretraining."
        )
