"""A checkpoint's backbone and tokenizer, whatever it was trained for."""

from collections.abc import Mapping
from typing import Any, TypeVar

from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.config.task import TextSettings
from xlnet_tf.errors import XLNetError, needs_from_checkpoint
from xlnet_tf.inference.loading import open_tokenizer
from xlnet_tf.text.tokenizer import XLNetTokenizer

Settings = TypeVar("Settings", bound=TextSettings)


def text_handling(
    source: ModelSource, settings_type: type[Settings], given: Mapping[str, Any]
) -> tuple[Settings, XLNetTokenizer]:
    """Returns the `given` settings with the model's own casing, and the tokenizer that follows."""
    if not isinstance(source, ModelSource):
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
