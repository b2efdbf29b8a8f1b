"""What an export records of the model that it was made of. No server needs it."""

import dataclasses
from typing import Any

from xlnet_tf.checkpoints.about import read_about
from xlnet_tf.checkpoints.bundle import GLOBAL_STEP, fingerprint_of
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.inference.export_folder import ExportDescription
from xlnet_tf.version import __version__


def describe_export(source: ModelSource, **own: Any) -> ExportDescription:
    """`own` are the fields that depend on the export, and not only on its source."""
    checkpoint = source.checkpoint
    trained = dataclasses.asdict(read_about(checkpoint.folder))
    scores = trained.pop("scores")
    return ExportDescription(
        version=__version__,
        config=source.config.to_dict(),
        source={
            "name": checkpoint.prefix,
            "sha256": fingerprint_of(checkpoint),
            GLOBAL_STEP: checkpoint.step,
        },
        trained=trained,
        scores={split: s for split, s in scores.items() if s.get(GLOBAL_STEP) == checkpoint.step},
        **own,
    )
