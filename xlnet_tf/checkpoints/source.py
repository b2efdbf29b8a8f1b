"""A checkpoint together with all that describes it."""

import contextlib
import dataclasses
import functools
import itertools
from typing import Any

import sentencepiece

from xlnet_tf import files
from xlnet_tf.checkpoints import folder
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.checkpoints.vocabulary import stated_casing
from xlnet_tf.checkpoints.weights import BACKBONE_SCOPE
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.options import Options, option


@dataclasses.dataclass(frozen=True)
class SourceOptions(Options):
    """Where a model is read from."""

    section = "The model"

    model_dir: str = option("", "The model: a folder, a zip, a checkpoint, or xlnet-base-cased.")
    model_config_path: str | None = option(None, "The config, if not beside the checkpoint.")
    spiece_model_file: str = option("", "The vocabulary, if not beside the checkpoint.")


@dataclasses.dataclass(frozen=True)
class ModelSource:
    """A model on disk. Its config and vocabulary lie beside its checkpoint, unless named."""

    checkpoint: Checkpoint
    model_config_path: files.Path | None = None
    spiece_model_file: files.Path | None = None
    other_folders: tuple[str, ...] = ()
    """Where else to look for those two: the 2019 code left neither in a training folder."""

    @classmethod
    def open(
        cls,
        path: files.Path,
        model_config_path: files.Path | None = None,
        spiece_model_file: files.Path | None = None,
    ) -> "ModelSource":
        # Not at the top: a loaded export needs this module, and not HDF5 or HTTP.
        from xlnet_tf.checkpoints.locate import locate

        return cls(locate(path), model_config_path, spiece_model_file)

    @functools.cached_property
    def config(self) -> ModelConfig:
        config = folder.read_config(self.model_config_path or folder.find_config(*self._folders))
        folder.check_config(config, self.checkpoint)
        return config

    @property
    def own_vocabulary_path(self) -> str | None:
        """The vocabulary that lies with the model, if one does."""
        with contextlib.suppress(XLNetError):
            return folder.find_vocabulary(*self._folders)
        return None

    @property
    def vocabulary_path(self) -> files.Path:
        if self.spiece_model_file:
            if own := self.own_vocabulary_path:
                check_same_pieces(self.spiece_model_file, own, "the model's")
            return self.spiece_model_file
        folder.refuse_lacking(self.checkpoint.folder, "vocabulary")
        return folder.find_vocabulary(*self._folders)

    @functools.cached_property
    def task(self) -> folder.StoredTask | None:
        return folder.read_task(self.checkpoint.folder)

    @property
    def settings(self) -> dict[str, Any]:
        """The stored task's settings, with any that were tuned for this checkpoint."""
        own = self.task.settings if self.task else self._stated_casing
        return {**own, **folder.read_tuned(self.checkpoint)}

    @functools.cached_property
    def _stated_casing(self) -> dict[str, bool]:
        path = self.own_vocabulary_path or self.spiece_model_file
        return stated_casing(files.read_bytes(path)) if path else {}

    def require_head(self) -> folder.StoredTask:
        """Returns the task that the model was trained for, and refuses one without a head."""
        folder.refuse_lacking(self.checkpoint.folder, "head")
        if self.task is None or self.task.kind == folder.PRETRAINING:
            raise XLNetError(
                f"{self.checkpoint.prefix} has no head to predict with, or no task.json to "
                "describe it. Fine-tune it first; if the 2019 code did, predict with that task's "
                "own command."
            )
        return self.task

    def backbone_options(self) -> dict[str, Any]:
        """Returns the options of a backbone that has just the weights of this checkpoint."""
        return {
            "segments": f"{BACKBONE_SCOPE}/seg_embed" in self.checkpoint.shapes,
            "query_stream": f"{BACKBONE_SCOPE}/mask_emb/mask_emb" in self.checkpoint.shapes,
            "clamp_len": self.settings.get("clamp_len", -1),
        }

    @property
    def _folders(self) -> tuple[str, ...]:
        return (self.checkpoint.folder, *self.other_folders)


def check_same_pieces(path: files.Path, own: files.Path, owner: str) -> None:
    """Refuses a vocabulary whose ids mean other pieces than those of the owner's own."""
    try:
        named, right = map(_pieces, (path, own))
    except RuntimeError:  # The tokenizer names a damaged one.
        return
    if other := sum(a != b for a, b in itertools.zip_longest(named, right)):
        raise XLNetError(
            f"{path} has {len(named)} pieces, and is not {owner} vocabulary, {own}, which has "
            f"{len(right)}: {other} ids mean other pieces. A model and its records must share one "
            f"vocabulary, and {flag('spiece_model_file')} is only for those that lack it."
        )


def _pieces(path: files.Path) -> list[str]:
    processor = sentencepiece.SentencePieceProcessor()
    processor.load_from_serialized_proto(files.read_bytes(path))
    return processor.id_to_piece(list(range(processor.get_piece_size())))
