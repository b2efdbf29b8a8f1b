"""The multiple-choice head as transformers and the 2019 code store it."""

from xlnet_tf.checkpoints.heads import SummaryHead
from xlnet_tf.options import Values


class RaceHead(SummaryHead):
    architecture = "XLNetForMultipleChoice"
    our_mark = "logits/dense/bias"
    pipeline = ""

    def snippet(self, settings: Values) -> str:
        return self.direct_snippet(
            'options = [f"{question} {option}" for option in ("A ferry.", "A bus.")]\n'
            'rows = tokenizer([passage] * 2, options, padding=True, return_tensors="pt")\n'
            "print(model(**{name: row[None] for name, row in rows.items()}).logits)"
        )

    def last_layer(self, settings: Values) -> tuple[str, int]:
        return "logits/dense", 1
