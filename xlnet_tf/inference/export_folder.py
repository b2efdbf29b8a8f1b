"""An export's numbered versions, and what `assets.extra/export.json` says of each."""

import dataclasses
import functools
import os
import typing
from collections.abc import Mapping
from typing import Any

from xlnet_tf import files
from xlnet_tf.checkpoints import folder
from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.devices.options import DeviceOptions
from xlnet_tf.errors import XLNetError, flag

SAVED_MODEL = "saved_model"
MODEL_FILES = {SAVED_MODEL: "saved_model.pb", "onnx": "model.onnx", "litert": "model.tflite"}
"""For each format, the file without which nothing of a version loads."""
GENERATOR = "generator"
GENERATOR_FILE = f"{GENERATOR}.onnx"
"""Beside the vectors of a language model in ONNX."""
VOCABULARY_FILE = f"assets.extra/{folder.VOCABULARY_FILE}"
DESCRIPTION_FILE = "assets.extra/export.json"
DESCRIPTION_FORMAT = 1

TensorTypes = dict[str, dict[str, object]]
"""The `dtype` and the `shape` of each tensor, by its name."""
Signature = dict[str, TensorTypes]
"""Its `inputs` and its `outputs`."""

_IN_THE_GRAPH = (
    *("clamp_len", "mem_len", "summary_type", "use_summ_proj"),
    *("start_n_top", "end_n_top", "layers", "pooling"),
)
_FOR_CHECKPOINTS = (*DeviceOptions.rules(), "model_config_path", "spiece_model_file")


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
    """Each `Signature`, by its name."""
    config: dict
    source: dict
    """The checkpoint's `name`, `sha256` and `global_step`."""
    trained: dict
    """The `options`, `data` and `version` of the source's `about.json`."""
    scores: dict
    """By split, those that were taken of this very checkpoint."""
    check: dict = dataclasses.field(default_factory=dict)
    """How it compared with its source: in int8 its `output_error`, and any scores on a file."""


@dataclasses.dataclass(frozen=True)
class PortableExport:
    """A version in ONNX or LiteRT. Like a `ModelSource`, it says how its model reads text."""

    folder: str
    description: ExportDescription

    @classmethod
    def find(cls, path: files.Path) -> "PortableExport | None":
        """Returns the version that `path` names; None if it names a model of another kind."""
        if not (version := exported_version(path)):
            return None
        if format_of(version) == SAVED_MODEL:
            raise XLNetError(
                f"{version} is a SavedModel, for TensorFlow Serving or tf.saved_model.load. Name "
                f"the model's own folder, or export that with {flag('format', 'onnx')}."
            )
        return cls(version, read_description(version))

    @functools.cached_property
    def config(self) -> ModelConfig:
        return ModelConfig.from_dict(self.description.config)

    @property
    def settings(self) -> dict[str, Any]:
        return self.description.settings

    @property
    def vocabulary_path(self) -> str:
        return files.join(self.folder, VOCABULARY_FILE)

    def refuse_fixed(self, given: Mapping[str, object]) -> None:
        """Refuses options that an export cannot follow, since its graph was made without them."""
        stored, longest = self.settings, self.description.limits.get("max_length")
        for name, value in given.items():
            if name in _FOR_CHECKPOINTS:
                raise XLNetError(
                    f"{flag(name)} does not apply to {self.folder}, an export in "
                    f"{self.description.format}. Leave it out, or name the model's own folder."
                )
            if name in _IN_THE_GRAPH and name in stored and _listed(value) != _listed(stored[name]):
                raise XLNetError(
                    f"{self.folder} was exported with {name}={stored[name]}, which cannot be "
                    f"changed. Leave {flag(name)} out, or name the model's own folder."
                )
            if name == "max_seq_length" and longest and isinstance(value, int) and value > longest:
                raise XLNetError(
                    f"{self.folder} takes at most {longest} tokens. For more, export the model "
                    f"again with {flag(name, value)}."
                )


def format_of(version: files.Path) -> str | None:
    """Returns None for a folder that is no version."""
    there = (name for name, file in MODEL_FILES.items() if files.exists(files.join(version, file)))
    return next(there, None)


def version_numbers(export_dir: files.Path) -> list[str]:
    return sorted(filter(str.isdecimal, files.list_folder(export_dir)), key=int)


def exported_version(path: files.Path) -> str | None:
    """Returns the version that `path` is, holds as its newest, or is the model file of.

    A folder that also holds a model's checkpoints or config stands for that model.
    """
    if not isinstance(path, str | os.PathLike) or os.fspath(path).startswith(
        ("hf://", "http://", "https://")
    ):
        return None  # `locate` says what those are.
    path = os.path.expanduser(path)
    if os.path.basename(path) in (*MODEL_FILES.values(), GENERATOR_FILE) and files.exists(path):
        return os.path.dirname(path) or "."
    if folder.list_checkpoints(path) or {*folder.CONFIG_FILES} & {*files.list_folder(path)}:
        return None
    numbered = [files.join(path, name) for name in reversed(version_numbers(path))]
    return next(filter(format_of, [path, *numbered]), None) if files.is_folder(path) else None


def read_description(version: files.Path) -> ExportDescription:
    path = files.join(version, DESCRIPTION_FILE)
    if not files.exists(path):
        raise XLNetError(
            f"{version} is an export without {DESCRIPTION_FILE}. Export its model again, or "
            "name that model's own folder."
        )
    stored: dict[str, Any] = {"check": {}} | folder.read_versioned(path, DESCRIPTION_FORMAT)
    kinds = typing.get_type_hints(ExportDescription)
    for name, kind in kinds.items():
        if name not in stored or not isinstance(stored[name], kind):
            raise XLNetError(f"{path} is damaged: it lacks {name}. Export the model again.")
    return ExportDescription(**{name: stored[name] for name in kinds})


def write_description(version: files.Path, description: ExportDescription) -> None:
    content = {"format_version": DESCRIPTION_FORMAT, **dataclasses.asdict(description)}
    files.write_json(files.join(version, DESCRIPTION_FILE), content)


def _listed(value: object) -> list[str]:
    return [str(part) for part in (value if isinstance(value, list | tuple) else [value])]
