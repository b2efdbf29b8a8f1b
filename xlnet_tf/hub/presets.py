"""Makes keras-nlp's `from_preset` open a model folder, which is not in a preset's format.

keras-nlp has no way to register another format, so its own methods are wrapped. Whatever is not a
folder or a checkpoint of ours goes to them unchanged.
"""

import os
from collections.abc import Callable

import keras
import keras_nlp
import wrapt

from xlnet_tf import files
from xlnet_tf.checkpoints.folder import list_checkpoints
from xlnet_tf.checkpoints.transformers_config import CONFIG_FILE
from xlnet_tf.hub.backbone import XLNetBackbone
from xlnet_tf.hub.classifier import XLNetTextClassifier
from xlnet_tf.hub.preprocessor import XLNetTextClassifierPreprocessor
from xlnet_tf.hub.tokenizer import XLNetTokenizer

_OURS: dict[type, type[keras.Layer]] = {
    keras_nlp.models.Backbone: XLNetBackbone,
    keras_nlp.models.Task: XLNetTextClassifier,
    keras_nlp.models.Preprocessor: XLNetTextClassifierPreprocessor,
    keras_nlp.tokenizers.Tokenizer: XLNetTokenizer,
}
"""By the class in which keras-nlp defines their `from_preset`."""


def open_model_folders() -> None:
    for base in _OURS:
        wrapt.wrap_function_wrapper(base, "from_preset", _from_preset)


def _from_preset(
    theirs: Callable, asked: type[keras.Layer], args: tuple, kwargs: dict
) -> keras.Layer:
    options = dict(zip(("preset", "load_weights"), args, strict=False)) | kwargs
    ours = next(own for base, own in _OURS.items() if issubclass(asked, base))
    cls = ours if issubclass(ours, asked) else asked
    if not (issubclass(cls, ours) and _is_ours(path := options.pop("preset", None))):
        return theirs(*args, **kwargs)
    load_weights = options.pop("load_weights", True)
    layer = cls.from_checkpoint(path, **options)
    if load_weights or not layer.weights:
        return layer
    # A config holds no vocabulary.
    kept = {"preprocessor": layer.preprocessor} if ours is XLNetTextClassifier else {}
    return cls.from_config(layer.get_config() | kept)


def _is_ours(path: object) -> bool:
    if not isinstance(path, str | os.PathLike):
        return False
    path = os.path.expanduser(path)
    if path.startswith(("hf://", "kaggle://", "modelscope://")):
        return False
    is_latest = os.path.basename(path) == "latest" and not files.exists(path)
    folder = os.path.dirname(path) if is_latest else path
    if not files.is_folder(folder):
        return files.exists(f"{path}.index")
    return bool(list_checkpoints(folder)) or _is_transformers_xlnet(folder)


def _is_transformers_xlnet(folder: str) -> bool:
    """keras-nlp has no reader of its own for these."""
    path = files.join(folder, CONFIG_FILE)
    return files.exists(path) and files.read_json_object(path).get("model_type") == "xlnet"
