"""The endpoint of every task in `tasks/catalog.py`."""

from collections.abc import Mapping

from xlnet_tf.serving.endpoints.classification import ClassificationEndpoint, LogitsEndpoint
from xlnet_tf.serving.endpoints.endpoint import TaskEndpoint
from xlnet_tf.serving.endpoints.race import RaceEndpoint
from xlnet_tf.serving.endpoints.squad import SquadEndpoint
from xlnet_tf.serving.endpoints.tagging import TaggingEndpoint

ENDPOINTS: Mapping[str, type[TaskEndpoint]] = {
    "classification": ClassificationEndpoint,
    "squad": SquadEndpoint,
    "race": RaceEndpoint,
    "tagging": TaggingEndpoint,
    "ranking": LogitsEndpoint,
}
