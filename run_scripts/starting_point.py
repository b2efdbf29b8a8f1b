"""The model that a fine-tuning job begins with, and what that model has already settled."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from run_scripts.job import Job
from xlnet_tf import files
from xlnet_tf.checkpoints import folder
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.config.model import ModelConfig
from xlnet_tf.config.task import TextSettings
from xlnet_tf.errors import XLNetError
from xlnet_tf.inference.loading import open_tokenizer
from xlnet_tf.tasks.multitask import MultiTask, chosen
from xlnet_tf.text.tokenizer import XLNetTokenizer


@dataclasses.dataclass(frozen=True)
class StartingPoint:
    checkpoint: Checkpoint | None
    """None to train from new weights."""
    config: ModelConfig
    vocabulary_path: files.Path
    settings: Mapping[str, Any]
    """All of a trained model's, or an initial one's casing."""

    @classmethod
    def find(cls, job: Job, kind: str, trained: Checkpoint | None) -> "StartingPoint":
        """Begins with `trained`, which must be of this `kind`, or else with the initial model."""
        paths, checkpoint = job.paths, trained or job.initial
        if checkpoint is None:
            if not (paths.model_config_path and paths.spiece_model_file):
                raise XLNetError(
                    "Missing --init_checkpoint, the model to start from. For new weights, give "
                    "--model_config_path and --spiece_model_file."
                )
            return cls(
                None, folder.read_config(paths.model_config_path), paths.spiece_model_file, {}
            )
        source = job.source(checkpoint)
        settings = dict(source.task.settings) if source.task else {}
        if source.task and trained:
            settings = dict(_trained_task(job, kind, source.task, trained.folder).settings)
        else:
            settings = {name: settings[name] for name in TextSettings.rules() if name in settings}
        return cls(checkpoint, source.config, source.vocabulary_path, settings)

    def open_tokenizer(self, settings: TextSettings) -> XLNetTokenizer:
        return open_tokenizer(self.vocabulary_path, settings, self.config)

    def check_agrees(self, stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
        """Refuses a trained model whose `stored` settings are not those that the job needs."""
        for name, value in wanted.items():
            if self.checkpoint and stored.get(name) is not None:
                old, new = _as_json(stored[name]), _as_json(value)
                if old != new:
                    why = f"its {name} is {old!r:.200}, not {new!r:.200}"
                    raise _another_task(self.checkpoint.folder, why)


def _trained_task(job: Job, kind: str, stored: folder.StoredTask, path: str) -> folder.StoredTask:
    """A model of several tasks can be scored and run as one of them, but not resumed."""
    typed = job.flags.typed
    if not job.trains and kind != MultiTask.kind and stored.kind in (kind, MultiTask.kind):
        borrows_head = stored.kind == kind and typed.get("cls_scope")  # For another data set.
        stored = stored if borrows_head else chosen(stored, typed.get("task_name"))
    if stored.kind != kind:
        raise _another_task(path, stored.kind)
    return stored


def _another_task(path: str, why: str) -> XLNetError:
    return XLNetError(
        f"{path} holds a model of another task: {why}. To fine-tune it for this one, give it as "
        "--init_checkpoint, with --do_train and a new --model_dir."
    )


def _as_json(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value
