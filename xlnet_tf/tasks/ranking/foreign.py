"""A ranker's head as transformers stores it: a regression with one output."""

from xlnet_tf.checkpoints.heads import SummaryHead, label_tables
from xlnet_tf.options import Values


class RankingHead(SummaryHead):
    architecture = "XLNetForSequenceClassification"

    def snippet(self, settings: Values) -> str:
        return super().snippet({**settings, "pair": True})

    def to_theirs(self, settings: Values) -> dict[str, object]:
        return (
            super().to_theirs(settings) | label_tables(["score"]) | {"problem_type": "regression"}
        )
