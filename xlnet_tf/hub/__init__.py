"""XLNet as keras-nlp's `Backbone`, `Tokenizer` and `TextClassifier`.

Importing this package registers the classes, after which keras-nlp's `from_preset` finds them,
and also opens model folders.
"""

from xlnet_tf.hub import presets
from xlnet_tf.hub.backbone import XLNetBackbone
from xlnet_tf.hub.classifier import XLNetTextClassifier
from xlnet_tf.hub.preprocessor import XLNetTextClassifierPreprocessor
from xlnet_tf.hub.tokenizer import XLNetTokenizer

__all__ = [
    "XLNetBackbone",
    "XLNetTextClassifier",
    "XLNetTextClassifierPreprocessor",
    "XLNetTokenizer",
]

presets.open_model_folders()
