"""The options of a model that ranks candidates for a query."""

from dataclasses import dataclass

from xlnet_tf.data.options import RankingTableOptions, TextColumns
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.model.options import SummaryOptions
from xlnet_tf.options import setting
from xlnet_tf.task_options import TaskOptions
from xlnet_tf.training.options import LossOptions


@dataclass(frozen=True)
class RankingOptions(LossOptions, SummaryOptions, TextColumns, TaskOptions, RankingTableOptions):
    section = TextColumns.section

    text_column: str = setting("query", "The column of the query.", decides_weights=False)
    text_pair_column: str = setting(
        "candidate", "The column of the candidate.", decides_weights=False
    )
    label_column: str = setting(
        "label", "The column of the relevance: 0 for none, more for more.", decides_weights=False
    )
    head_scope: str = setting("ranking")
    """In a checkpoint, the last layer is `model/<head_scope>/logit`."""
    ranking_loss: str = setting(
        "pointwise",
        "Whether a row of training is one candidate, or a list of a query's candidates.",
        section=LossOptions.section,
        choices=("pointwise", "listwise"),
    )
    list_size: int = setting(
        8, "Most candidates in a list of the listwise loss.", section=LossOptions.section, minimum=2
    )
    ndcg_cutoff: int = setting(
        10, "The k of NDCG@k.", section=TaskOptions.section, minimum=1, decides_weights=False
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.text_pair_column:
            raise XLNetError(f"{flag('text_pair_column')} must name the column of the candidate.")
