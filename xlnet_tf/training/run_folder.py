"""The folder of a training run: its options, its checkpoints and its best model."""

import dataclasses
import itertools
import logging
import os
import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from xlnet_tf import files
from xlnet_tf.checkpoints import folder
from xlnet_tf.checkpoints.about import ABOUT_FILE, About, Fingerprint, read_about, write_about
from xlnet_tf.checkpoints.bundle import (
    BASE_HASH,
    GLOBAL_STEP,
    TRAINING_STATE,
    Checkpoint,
    fingerprint_of,
    is_weight,
)
from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.checkpoints.folder import BEST_FOLDER, RUN_FILE
from xlnet_tf.checkpoints.huggingface.tensors import find_weights
from xlnet_tf.checkpoints.locate import locate, model_of
from xlnet_tf.checkpoints.partial import BASE_FOLDER, Base, keep_base, read_base, write_base
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.metrics.scores import Goal, Scores
from xlnet_tf.options import Values

_log = logging.getLogger(__name__)

RUN_FORMAT = 1
RESULT_FILES = {"dev": "eval_results.json", "test": "test_results.json"}

State = Mapping[str, Any]
"""The content of a checkpoint: arrays or tensors by name."""
Fingerprints = Mapping[str, Fingerprint]

_NEW_WEIGHTS = "new weights"
_DESCRIPTION = (folder.CONFIG_FILES[0], folder.VOCABULARY_FILE, folder.TASK_FILE, folder.BASE_FILE)
_OUR_NAMES = (*_DESCRIPTION, RUN_FILE, ABOUT_FILE, "checkpoint", *RESULT_FILES.values())
_OUR_FILES = re.compile("|".join([*map(re.escape, _OUR_NAMES), r"events\.out\.tfevents\..*"]))
_OUR_FOLDERS = re.compile(rf"{BEST_FOLDER}(-\d+\+*)?|{BASE_FOLDER}")
_OLD_FEATURES = re.compile(r"\w+\.v1\.[0-9a-f]{20}\.tfrecord")
_INTERIM = TRAINING_STATE + "interim"
_SCORE = TRAINING_STATE + "score/"
_LOWER_IS_BETTER = TRAINING_STATE + "lower_is_better"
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
    results: Collection[str] = ()
    """The names of the files of predictions that its task may write."""


class RunFolder:
    """A `model_dir`. Only the chief calls the methods that write."""

    def __init__(self, path: files.Path) -> None:
        self.path = os.fspath(path)
        self._best_path = files.join(self.path, BEST_FOLDER)

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> "RunFolder":
        """Returns a checkpoint's run: its own folder, or for a best model the one above."""
        above, name = os.path.split(checkpoint.folder)
        is_best = name == BEST_FOLDER and files.exists(files.join(above, RUN_FILE))
        return cls(above or "." if is_best else checkpoint.folder)

    def newest(self) -> Checkpoint | None:
        return model_of(self.path, latest=True)

    def best(self) -> Checkpoint | None:
        return model_of(self._best_path)

    def holds(self, checkpoint: Checkpoint) -> bool:
        """Whether a checkpoint is one of this run's, or its best, and the run is one of ours."""
        return bool(self.path) and self._is_inside(checkpoint) and self._has(folder.TASK_FILE)

    def stored_options(self) -> dict[str, object]:
        """Returns the options of the run to resume; none if there is none, or it is not ours."""
        path = files.join(self.path, RUN_FILE)
        if self.newest() is None or not files.exists(path):
            return {}
        options = folder.read_versioned(path, RUN_FORMAT).get("options")
        if not isinstance(options, dict) or not isinstance(options.get("global_batch_size"), int):
            raise XLNetError(f'{path} is damaged: it needs "options" with a global_batch_size.')
        return options

    def began_from(self, initial: Checkpoint) -> bool:
        """Whether nothing says that the run began from another model than `initial`."""
        # An earlier release began from a folder's last model, also where it had a best one.
        candidates = initial, RunFolder.of(initial).newest() or initial
        origin = self.stored_options().get("origin")
        return self._is_inside(initial) or origin in (None, *map(fingerprint_of, candidates))

    def difference(self, description: Description) -> str | None:
        """Returns what the folder holds, if that is another model than the one described."""
        if not self.newest() and self._has(RUN_FILE):
            return None  # A run that ended before its first checkpoint has nothing to lose.
        task, stored = description.task, folder.read_task(self.path)
        if task and stored and task.kind != stored.kind:
            return f"a run of another task, {stored.kind}"
        config = files.join(self.path, folder.CONFIG_FILES[0])
        if files.exists(config) and folder.read_config(config) != description.config:
            return "a model of another shape"
        vocabulary = files.join(self.path, folder.VOCABULARY_FILE)
        if description.vocabulary and files.exists(vocabulary):
            is_same = description.vocabulary == files.read_bytes(vocabulary)
            return None if is_same else "a model with another vocabulary"
        return None

    def check_can_train(self, overwrite: bool, initial: Checkpoint | None) -> None:
        """Refuses a release, and refuses to delete the model that a new run starts from."""
        newest = self.newest()
        is_release = newest and not os.path.basename(newest.prefix).startswith("model.ckpt")
        advice = f"Train into another {flag('model_dir')}."
        if is_release or (not newest and find_weights(self.path)):
            raise XLNetError(
                f"{self.path} holds a release, which training never writes into. {advice}"
            )
        if overwrite and initial and self._is_inside(initial):
            raise XLNetError(
                f"{flag('overwrite')} would delete {initial.prefix}, which the run starts from. "
                f"{advice}"
            )

    def check_best(self, goal: Goal) -> None:
        """Refuses a folder `best` whose model was chosen in another way, and would be replaced."""
        for checkpoint in folder.list_checkpoints(self._best_path):
            if not _was_chosen_by(checkpoint, goal):
                raise XLNetError(
                    f"{checkpoint.prefix} was not chosen by {goal}. Give the {flag('best_metric')} "
                    f"and {flag('greater_is_better')} that chose it, or to train anew, "
                    f"{flag('overwrite', True)}."
                )

    def note_early_stop(self, step: int, rule: str) -> None:
        """Records that a caller's `rule` has ended the run. Training further forgets it."""
        path = files.join(self.path, RUN_FILE)
        files.write_json(path, {**files.read_json_object(path), "early_stops": {rule: step}})

    def early_stop(self, rule: str) -> int | None:
        """Returns the step at which this `rule` ended the run, if it did."""
        if not (rule and self._has(RUN_FILE)):
            return None
        return (
            files.read_json_object(files.join(self.path, RUN_FILE)).get("early_stops", {}).get(rule)
        )

    def clear(self, results: Collection[str] = ()) -> None:
        """Deletes all that training wrote here, with these `results`, and nothing else."""
        for name in filter(_OUR_FOLDERS.fullmatch, files.list_folder(self.path)):
            RunFolder(inner := files.join(self.path, name)).clear()
            files.remove_if_empty(inner)
        for split in RESULT_FILES:  # TensorBoard's curves.
            for path in files.glob(files.join(self.path, split, "events.out.tfevents.*")):
                files.remove(path)
            files.remove_if_empty(files.join(self.path, split))
        for checkpoint in folder.list_checkpoints(self.path):
            checkpoint.remove()
        for name in (*filter(_OUR_FILES.fullmatch, files.list_folder(self.path)), *results):
            files.remove(files.join(self.path, name))

    def begin(self, description: Description, options: Values, initial: Checkpoint | None) -> None:
        """Describes the run, and clears away what a killed one left unfinished."""
        for path in (self.path, self._best_path):
            for name in filter(_UNFINISHED.fullmatch, files.list_folder(path)):
                files.remove(files.join(path, name))
        origin = fingerprint_of(initial) or _NEW_WEIGHTS
        kept = {"origin": self.stored_options().get("origin") if self.newest() else origin}
        content = {"format_version": RUN_FORMAT, "options": {**options, **kept}}
        files.write_json(files.join(self.path, RUN_FILE), content)
        folder.write_description(self.path, description.config, description.vocabulary, None)
        self.write_task(description.task)
        write_base(self.path, description.base)
        keep_base(self.path, self.path, locate)
        write_about(self.path, description.about)

    def write_task(self, task: folder.StoredTask | None) -> None:
        """Gives the run, and its best model too, these settings."""
        for path in (self.path, *([self._best_path] if self.best() else [])):
            if task:
                folder.write_task(path, task)

    def remove_features(self) -> None:
        """Earlier releases cached the training text here, where it would be handed on."""
        path = files.join(self.path, "features")
        for name in filter(_OLD_FEATURES.fullmatch, files.list_folder(path)):
            files.remove(files.join(path, name))
        files.remove_if_empty(path)

    def save(self, state: State, interim: bool, max_save: int) -> None:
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

    def keep_best(self, state: State, goal: Goal, split: str, about: About) -> None:
        """Makes `state` the model in the folder `best`. `about` has its scores on the split.

        One that was chosen on other data, or by another goal, has not been beaten at what it
        was kept for, so it is set aside.
        """
        path, best = self._best_path, self.best()
        if best and (not _was_chosen_by(best, goal) or _has_other_data(path, split, about)):
            self.set_best_aside()
        earlier = folder.list_checkpoints(path)
        for name in filter(self._has, _DESCRIPTION):
            files.write_bytes(files.join(path, name), files.read_bytes(files.join(self.path, name)))
        weights = {name: value for name, value in state.items() if is_weight(name)}
        step, score = int(state[GLOBAL_STEP]), np.float64(goal.score(about.scores[split]))
        choice = {_SCORE + goal.metric: score, _LOWER_IS_BETTER: np.int64(goal.lower_is_better)}
        prefix = folder.step_prefix(path, step)
        _write(prefix, {**weights, GLOBAL_STEP: np.int64(step), **choice})
        write_about(path, about)
        for checkpoint in earlier:
            if checkpoint.prefix != prefix:
                checkpoint.remove()
        folder.write_checkpoint_list(path)
        _log.info("This is %s so far. The model is in %s.", goal, path)

    def keep_checkpoint(
        self, checkpoint: Checkpoint, goal: Goal, split: str, scores: Scores, data: Fingerprints
    ) -> None:
        """Like `keep_best`, for one of the run's checkpoints."""
        own = Checkpoint(checkpoint.prefix)  # Without any base.
        state = {name: own.read(name) for name in own.shapes if is_weight(name)}
        about = dataclasses.replace(read_about(self.path), scores={}).scored(split, scores, data)
        self.keep_best(state | {GLOBAL_STEP: np.int64(own.step)}, goal, split, about)
        if files.exists(own.tuned_path):
            files.link(own.tuned_path, self._best_path)

    def set_best_aside(self) -> None:
        """Moves the best model into a folder of its own, so that the run stands for its last."""
        if not (best := self.best()):
            return
        name = f"{BEST_FOLDER}-{best.step}"
        while self._has(name):
            name += "+"
        paths = (files.join(self._best_path, entry) for entry in files.list_folder(self._best_path))
        for path in itertools.filterfalse(files.is_folder, paths):
            files.link(path, files.join(self.path, name))
        RunFolder(self._best_path).clear()
        files.remove_if_empty(self._best_path)
        _log.info("The model that was kept as the best is now in %s.", files.join(self.path, name))

    def _has(self, name: str) -> bool:
        return files.exists(files.join(self.path, name))

    def _is_inside(self, checkpoint: Checkpoint) -> bool:
        """Whether a checkpoint lies in this folder, or in one that training made there."""
        own, other = (os.path.realpath(path) for path in (self.path, checkpoint.folder))
        above, name = os.path.split(other)
        return own == other or (own == above and bool(_OUR_FOLDERS.fullmatch(name)))


def _write(prefix: str, arrays: State) -> None:
    """Writes in the order of the names, as the 2019 code does, and as arrays are read."""
    if base := read_base(os.path.dirname(prefix)):
        arrays = {**arrays, BASE_HASH: np.frombuffer(base.sha256.encode(), np.uint8)}
    Checkpoint.write(prefix, {name: arrays[name] for name in sorted(arrays)})


def record_scores(path: str, split: str, scores: Scores, data: Fingerprints) -> None:
    """Adds a split's scores, and what they were taken on, to what a model folder says of itself.

    A best model keeps those by which it was chosen.
    """
    about = read_about(path)
    scored = about.scored(split, scores, data)
    was_chosen_on_it = os.path.basename(path) == BEST_FOLDER and split == next(
        iter(about.scores), ""
    )
    if not (was_chosen_on_it and _has_other_data(path, split, scored)):
        write_about(path, scored)


def _was_chosen_by(best: Checkpoint, goal: Goal) -> bool:
    """Earlier releases did not record the direction."""
    is_other_way = (
        _LOWER_IS_BETTER in best.shapes and best.read(_LOWER_IS_BETTER) != goal.lower_is_better
    )
    return _SCORE + goal.metric in best.shapes and not is_other_way


def _has_other_data(path: str, split: str, about: About) -> bool:
    recorded = read_about(path)
    return bool(recorded.version) and recorded.entries(split) != about.entries(split)
