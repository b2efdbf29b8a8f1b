"""The multiple-choice head as transformers and the 2019 code store it."""

from xlnet_tf.checkpoints.heads import SummaryHead
from xlnet_tf.options import Values


class RaceHead(SummaryHead):
    architecture = "XLNetForMultipleChoice"
    our_mark = "logits/dense/bias"

    def last_layer(self, settings: Values) -> tuple[str, int]:
        return "logits/dense", 1
