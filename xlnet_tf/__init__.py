"""XLNet for Keras 3 and TensorFlow.

>>> import xlnet_tf
>>> run = xlnet_tf.fine_tune("classification", train="train.csv", dev="dev.csv",
...                          init_checkpoint="xlnet-base-cased", model_dir="runs/topics")
>>> run.load().predict(["A fine film."])
>>> xlnet_tf.export(run, "exports/topics")

The names below load on first use, so that commands can read their flags before TensorFlow starts.
"""

import importlib
from typing import TYPE_CHECKING, Any

import wrapt

# `tasks` makes their heads known to every reader, and `startup` must see every fork.
from xlnet_tf import onednn, startup, tasks  # noqa: F401
from xlnet_tf.errors import XLNetError
from xlnet_tf.version import __version__

if TYPE_CHECKING:
    from xlnet_tf.api import evaluate, export, fine_tune, pretrain
    from xlnet_tf.inference.generator import XLNetGenerator
    from xlnet_tf.inference.vectorizer import XLNetVectorizer
    from xlnet_tf.jobs.conversion import convert
    from xlnet_tf.jobs.description import describe
    from xlnet_tf.jobs.loading import load
    from xlnet_tf.jobs.reading import read
    from xlnet_tf.model.backbone import XLNetBackbone
    from xlnet_tf.saving import save
    from xlnet_tf.task import Task
    from xlnet_tf.tasks.classification.model import XLNetClassifier
    from xlnet_tf.text.tokenizer import XLNetTokenizer

__all__ = [
    "Task",
    "XLNetBackbone",
    "XLNetClassifier",
    "XLNetError",
    "XLNetGenerator",
    "XLNetTokenizer",
    "XLNetVectorizer",
    "__version__",
    "convert",
    "describe",
    "evaluate",
    "export",
    "fine_tune",
    "load",
    "pretrain",
    "read",
    "save",
]

_KERAS_MODELS = {
    "LongTextClassifier": "tasks.classification.long_text",
    "XLNetBackbone": "model.backbone",
    "XLNetClassifier": "tasks.classification.model",
    "XLNetLanguageModel": "model.language_model",
    "XLNetMultipleChoice": "tasks.race.model",
    "XLNetSpanFinder": "tasks.squad.model",
    "XLNetTagger": "tasks.tagging.model",
}
_MODULES = {
    **_KERAS_MODELS,
    "Task": "task",
    "XLNetGenerator": "inference.generator",
    "XLNetTokenizer": "text.tokenizer",
    "XLNetVectorizer": "inference.vectorizer",
    **dict.fromkeys(("evaluate", "export", "fine_tune", "pretrain"), "api"),
    "convert": "jobs.conversion",
    "describe": "jobs.description",
    "load": "jobs.loading",
    "read": "jobs.reading",
    "save": "saving",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    onednn.turn_on()
    return _imported(name)


def __dir__() -> list[str]:
    return __all__


def _imported(name: str) -> Any:
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


class _NotYetImported:
    """Stands for one of our models in Keras's registry, until its module registers the real one."""

    def __init__(self, name: str) -> None:
        self._name = name

    def from_config(self, config: dict[str, Any]) -> Any:
        return _imported(self._name).from_config(config)


@wrapt.when_imported("keras")
def _let_keras_load_our_models(keras: Any) -> None:
    for name in _KERAS_MODELS:
        keras.saving.get_custom_objects().setdefault(f"{__name__}>{name}", _NotYetImported(name))
