"""What an export records of its model. An export is made to be handed on, so it holds no path."""

import dataclasses
from typing import Any

from sentencepiece import sentencepiece_model_pb2

from xlnet_tf.checkpoints.about import last_name, read_about
from xlnet_tf.checkpoints.bundle import GLOBAL_STEP, fingerprint_of
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.inference.export_folder import ExportDescription
from xlnet_tf.version import __version__


def describe_export(source: ModelSource, **own: Any) -> ExportDescription:
    """`own` are the fields that depend on the export, and not only on its source."""
    checkpoint = source.checkpoint
    trained = dataclasses.asdict(read_about(checkpoint.folder).without_paths())
    scores = trained.pop("scores")
    return ExportDescription(
        version=__version__,
        config=source.config.to_dict(),
        source={
            "name": last_name(checkpoint.prefix),
            "sha256": fingerprint_of(checkpoint),
            GLOBAL_STEP: checkpoint.step,
        },
        trained=trained,
        scores={split: s for split, s in scores.items() if s.get(GLOBAL_STEP) == checkpoint.step},
        **own,
    )


def without_paths(vocabulary: bytes) -> bytes:
    """SentencePiece's trainer records the files that it read and wrote in a `spiece.model`."""
    model = sentencepiece_model_pb2.ModelProto.FromString(vocabulary)
    if model.HasField("trainer_spec"):
        model.trainer_spec.ClearField("input")
        model.trainer_spec.ClearField("model_prefix")
    for spec in (model.normalizer_spec, model.denormalizer_spec):
        if spec.normalization_rule_tsv:
            spec.ClearField("normalization_rule_tsv")
    return model.SerializeToString()
