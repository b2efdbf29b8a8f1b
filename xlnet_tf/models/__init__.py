"""The backbone, and the heads that sit on it.

Each loads on first use, as `models.XLNetTagger`, since Keras brings TensorFlow with it. So a task
can name its model, and still decode the answers of an ONNX export without either.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from xlnet_tf.models.backbone import XLNetBackbone as XLNetBackbone
    from xlnet_tf.models.choice import XLNetMultipleChoice as XLNetMultipleChoice
    from xlnet_tf.models.classifier import XLNetClassifier as XLNetClassifier
    from xlnet_tf.models.language_model import XLNetLanguageModel as XLNetLanguageModel
    from xlnet_tf.models.long_text import LongTextClassifier as LongTextClassifier
    from xlnet_tf.models.span import XLNetSpanFinder as XLNetSpanFinder
    from xlnet_tf.models.tagger import XLNetTagger as XLNetTagger

MODULES = {
    "LongTextClassifier": "long_text",
    "XLNetBackbone": "backbone",
    "XLNetClassifier": "classifier",
    "XLNetLanguageModel": "language_model",
    "XLNetMultipleChoice": "choice",
    "XLNetSpanFinder": "span",
    "XLNetTagger": "tagger",
}


def __getattr__(name: str) -> Any:
    if name not in MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{MODULES[name]}"), name)
