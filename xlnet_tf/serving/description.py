"""`assets.extra/export.json`: what a version is, and where it came from. No server needs it."""

import dataclasses
import typing
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from xlnet_tf import files
from xlnet_tf.checkpoints.about import read_about
from xlnet_tf.checkpoints.bundle import GLOBAL_STEP
from xlnet_tf.checkpoints.folder import VOCABULARY_FILE, read_versioned
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.errors import XLNetError
from xlnet_tf.training.run_folder import fingerprint_of
from xlnet_tf.version import __version__

if TYPE_CHECKING:  # Reading a description needs no model.
    from xlnet_tf.serving.endpoints.endpoint import Endpoint

EXTRAS = "assets.extra"
DESCRIPTION_FILE = f"{EXTRAS}/export.json"
DESCRIPTION_FORMAT = 1


@dataclasses.dataclass(frozen=True)
class ExportDescription:
    format: str
    version: str
    """Of the package that made the export."""
    task: str | None
    labels: list
    """In the order of the logits."""
    settings: dict
    limits: dict
    signatures: dict
    """By name: the `dtype` and `shape` of each of its `inputs` and `outputs`."""
    config: dict
    source: dict
    """The checkpoint's `name`, `sha256` and `global_step`."""
    trained: dict
    """The `options`, `data` and `version` of the source's `about.json`."""
    scores: dict
    """By split, those that were taken of this very checkpoint."""


def write_description(
    version: files.Path,
    endpoint: "Endpoint",
    source: ModelSource,
    format_name: str,
    signatures: Mapping[str, Any],
) -> None:
    """Also writes the vocabulary where clients must tokenize for themselves."""
    checkpoint, options = source.checkpoint, endpoint.options
    trained = dataclasses.asdict(read_about(checkpoint.folder))
    scores = trained.pop("scores")
    chosen = {name: getattr(options, name) for name in ("ids_only", "fixed_widths", "max_windows")}
    description = ExportDescription(
        format=format_name,
        version=__version__,
        task=endpoint.kind,
        labels=list(endpoint.labels),
        settings={**endpoint.settings, **chosen},
        limits=dataclasses.asdict(endpoint.limits),
        signatures=dict(signatures),
        config=source.config.to_dict(),
        source={
            "name": checkpoint.prefix,
            "sha256": fingerprint_of(checkpoint),
            GLOBAL_STEP: checkpoint.step,
        },
        trained=trained,
        scores={s: own for s, own in scores.items() if own.get(GLOBAL_STEP) == checkpoint.step},
    )
    content = {"format_version": DESCRIPTION_FORMAT, **dataclasses.asdict(description)}
    files.write_json(files.join(version, DESCRIPTION_FILE), content)
    if options.ids_only:
        vocabulary = files.join(version, EXTRAS, VOCABULARY_FILE)
        files.write_bytes(vocabulary, endpoint.tokenizer.vocabulary)


def read_description(version: files.Path) -> ExportDescription:
    path = files.join(version, DESCRIPTION_FILE)
    if not files.exists(path):
        raise XLNetError(
            f"{version} is an export without {DESCRIPTION_FILE}. Export its model again, or "
            "describe that model's own folder."
        )
    stored = read_versioned(path, DESCRIPTION_FORMAT)
    kinds = typing.get_type_hints(ExportDescription)
    for name, kind in kinds.items():
        if name not in stored or not isinstance(stored[name], kind):
            raise XLNetError(f"{path} is damaged: it lacks {name}. Export the model again.")
    return ExportDescription(**{name: stored[name] for name in kinds})
