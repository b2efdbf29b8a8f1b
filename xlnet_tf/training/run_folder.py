"""The folder of a training run: its options, its checkpoints and its best model."""

import dataclasses
import logging
import os
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from xlnet_tf import files
from xlnet_tf.checkpoints import folder
from xlnet_tf.checkpoints.about import About, Fingerprint, read_about, write_about
from xlnet_tf.checkpoints.bundle import (
    BASE_HASH,
    GLOBAL_STEP,
    TRAINING_STATE,
    Checkpoint,
    fingerprint_of,
    is_weight,
)
from xlnet_tf.checkpoints.huggingface.tensors import find_weights
from xlnet_tf.checkpoints.locate import whole_checkpoints
from xlnet_tf.checkpoints.partial import Base, read_base, write_base
from xlnet_tf.config.model import ModelConfig
from xlnet_tf.errors import XLNetError

_log = logging.getLogger(__name__)

RUN_FILE = "run.json"
RUN_FORMAT = 1
BEST_FOLDER = "best"
RESULT_FILES = {"dev": "eval_results.json", "test": "test_results.json"}

_INTERIM = TRAINING_STATE + "interim"
_SCORE = TRAINING_STATE + "score/"
_NUMBERED = re.compile(r"(^|[/\\])model\.ckpt-\d+$")
_UNFINISHED = re.compile(r"model\.ckpt-\d+\..*\.tempstate\d+|\..*\.[0-9a-f]{8}\.partial")


@dataclasses.dataclass(frozen=True)
class Description:
    """What makes a folder of checkpoints a model."""

    config: ModelConfig
    vocabulary: bytes | None
    task: folder.StoredTask | None
    about: About = dataclasses.field(default_factory=About)
    base: Base | None = None
    """Where the frozen weights are, which the checkpoints then leave out."""

    def write(self, path: str) -> None:
        folder.write_description(path, self.config, self.vocabulary, self.task)
        write_base(path, self.base)


class RunFolder:
    """A `model_dir`. Only the chief calls the methods that write."""

    def __init__(self, path: files.Path) -> None:
        self.path = os.fspath(path)

    def newest(self) -> Checkpoint | None:
        return _newest_in(self.path)

    def best(self) -> Checkpoint | None:
        return _newest_in(files.join(self.path, BEST_FOLDER))

    def stored_options(self) -> dict[str, Any]:
        """Returns the options of the run to resume; none if there is none, or it is not ours."""
        path = files.join(self.path, RUN_FILE)
        if self.newest() is None or not files.exists(path):
            return {}
        options = folder.read_versioned(path, RUN_FORMAT).get("options")
        if not isinstance(options, dict) or not isinstance(options.get("global_batch_size"), int):
            raise XLNetError(f'{path} is damaged: it needs "options" with a global_batch_size.')
        return options

    def check_can_hold(self, description: Description, initial: Checkpoint | None) -> None:
        """Refuses a folder that holds a release, or a run of another task or model."""
        if difference := self._difference(description, initial):
            raise XLNetError(f"{self.path} holds {difference}. Train into another --model_dir.")

    def check_best(self, metric: str) -> None:
        """Refuses a folder `best` whose model was chosen in another way, and would be replaced."""
        for checkpoint in folder.list_checkpoints(files.join(self.path, BEST_FOLDER)):
            if _SCORE + metric not in checkpoint.shapes:
                raise XLNetError(
                    f"{checkpoint.prefix} was not chosen by {metric}. Give the --best_metric that "
                    "chose it, or move it away."
                )

    def begin(
        self, description: Description, options: Mapping[str, Any], initial: Checkpoint | None
    ) -> None:
        """Describes the run, and clears away what a killed one left unfinished."""
        for path in (self.path, files.join(self.path, BEST_FOLDER)):
            for name in filter(_UNFINISHED.fullmatch, files.list_folder(path)):
                files.remove(files.join(path, name))
        origin = fingerprint_of(initial) if self.newest() is None else self._origin()
        content = {"format_version": RUN_FORMAT, "options": {**options, "origin": origin}}
        files.write_json(files.join(self.path, RUN_FILE), content)
        description.write(self.path)
        write_about(self.path, description.about)

    def save(self, state: Mapping[str, Any], interim: bool, max_save: int) -> None:
        """Adds a checkpoint, then drops the interim ones before it and those beyond `max_save`."""
        earlier = folder.list_checkpoints(self.path)
        prefix = folder.step_prefix(self.path, int(state[GLOBAL_STEP]))
        _write(prefix, {**state, _INTERIM: np.True_} if interim else state)
        _log.info("Saved %s.", prefix)
        ours = [c for c in earlier if c.prefix != prefix and _NUMBERED.search(c.prefix)]
        if ours and _INTERIM in ours[-1].shapes:
            ours.pop().remove()
        if max_save:
            for checkpoint in ours[: max(0, len(ours) + (not interim) - max_save)]:
                checkpoint.remove()
        folder.write_checkpoint_list(self.path)

    def keep_best(
        self, state: Mapping[str, Any], description: Description, metric: str, score: float
    ) -> None:
        """Makes `state` the model in the folder `best`."""
        path = files.join(self.path, BEST_FOLDER)
        earlier, key = folder.list_checkpoints(path), _SCORE + metric
        description.write(path)
        weights = {name: value for name, value in state.items() if is_weight(name)}
        prefix = folder.step_prefix(path, int(state[GLOBAL_STEP]))
        _write(prefix, {**weights, GLOBAL_STEP: state[GLOBAL_STEP], key: np.float64(score)})
        write_about(path, description.about)
        for checkpoint in earlier:
            if checkpoint.prefix != prefix:
                checkpoint.remove()
        folder.write_checkpoint_list(path)
        _log.info("This is the best %s so far. The model is in %s.", metric, path)

    def _origin(self) -> str | None:
        return self.stored_options().get("origin")

    def _difference(self, description: Description, initial: Checkpoint | None) -> str | None:
        newest = self.newest()
        is_release = newest and not os.path.basename(newest.prefix).startswith("model.ckpt")
        if is_release or (not newest and find_weights(self.path)):
            return "a release, which training never writes into"
        if not newest and files.exists(files.join(self.path, RUN_FILE)):
            return None  # A run that ended before its first checkpoint has nothing to lose.
        task, stored = description.task, folder.read_task(self.path)
        if task and stored and task.kind != stored.kind:
            return f"a run of another task, {stored.kind}"
        config = files.join(self.path, folder.CONFIG_FILES[0])
        if files.exists(config) and folder.read_config(config) != description.config:
            return "a model of another shape"
        vocabulary = files.join(self.path, folder.VOCABULARY_FILE)
        if files.exists(vocabulary) and description.vocabulary not in (
            None,
            files.read_bytes(vocabulary),
        ):
            return "a model with another vocabulary"
        is_own = initial and os.path.abspath(initial.folder) == os.path.abspath(self.path)
        if initial and not is_own and self._origin() not in (None, fingerprint_of(initial)):
            return "a run that began from another --init_checkpoint"
        return None


def _newest_in(path: str) -> Checkpoint | None:
    return next(reversed(whole_checkpoints(path)), None)


def _write(prefix: str, arrays: Mapping[str, Any]) -> None:
    """Writes in the order of the names, as the 2019 code does, and as arrays are read."""
    if base := read_base(os.path.dirname(prefix)):
        arrays = {**arrays, BASE_HASH: np.frombuffer(base.sha256.encode(), np.uint8)}
    Checkpoint.write(prefix, {name: arrays[name] for name in sorted(arrays)})


def record_scores(
    path: str, split: str, scores: Mapping[str, float], data: Mapping[str, Fingerprint]
) -> None:
    """Adds a split's scores, and what they were taken on, to what a model folder says of itself."""
    write_about(path, read_about(path).scored(split, scores, data))
