"""The settings of a model that ranks candidates for a query."""

from dataclasses import dataclass

from xlnet_tf.config.options import option
from xlnet_tf.config.task import SummarySettings
from xlnet_tf.data.options import TextColumns
from xlnet_tf.errors import XLNetError


@dataclass(frozen=True)
class RankingSettings(TextColumns, SummarySettings):
    section = "The task"

    text_column: str = option("query", "The column of the query.")
    text_pair_column: str = option("candidate", "The column of the candidate.")
    label_column: str = option("label", "The column of the relevance: 0 for none, more for more.")
    head_scope: str = "ranking"
    """In a checkpoint, the last layer is `model/<head_scope>/logit`."""
    ranking_loss: str = option(
        "pointwise",
        "Whether a row of training is one candidate, or a list of a query's candidates.",
        choices=("pointwise", "listwise"),
    )
    list_size: int = option(8, "Most candidates in a list of the listwise loss.", minimum=2)
    ndcg_cutoff: int = option(10, "The k of NDCG@k.", minimum=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.text_pair_column:
            raise XLNetError("--text_pair_column must name the column of the candidate.")
