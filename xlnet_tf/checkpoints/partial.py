"""Checkpoints that hold only what was trained. The frozen weights stay in their *base*.

The folder's `base.json` says where the base is, and each checkpoint holds the base's hash. A base
that a run could delete is also linked into the folder `base`.
"""

import dataclasses
import functools
import os
from collections.abc import Callable, Sequence

import numpy as np

from xlnet_tf import files
from xlnet_tf.checkpoints import cache
from xlnet_tf.checkpoints.bundle import BASE_HASH, Checkpoint, fingerprint_of
from xlnet_tf.checkpoints.folder import BASE_FILE, BEST_FOLDER, list_checkpoints, read_versioned
from xlnet_tf.checkpoints.views import with_layers
from xlnet_tf.checkpoints.weights import ADDED_ROWS, EMBEDDINGS, adapter_names, is_adapter, merged
from xlnet_tf.errors import XLNetError

BASE_FORMAT = 1
BASE_FOLDER = "base"


@dataclasses.dataclass(frozen=True)
class Base:
    """The content of `base.json`."""

    path: str
    """Any name of the model."""
    sha256: str
    layers: Sequence[int]
    """Those of its layers that the trained model has."""
    weights: Sequence[str]
    """The weights that come from it, by their names in the trained model."""


def read_base(folder: files.Path) -> Base | None:
    if not files.exists(path := files.join(folder, BASE_FILE)):
        return None
    stored = read_versioned(path, BASE_FORMAT)
    kinds = {"path": str, "sha256": str, "layers": list, "weights": list}
    for key, kind in kinds.items():
        if not isinstance(stored.get(key), kind):
            raise XLNetError(f'{path} is damaged: it needs "{key}".')
    return Base(**{key: stored[key] for key in kinds})


def write_base(folder: files.Path, base: Base | None) -> None:
    path = files.join(folder, BASE_FILE)
    if base:
        files.write_json(path, {"format_version": BASE_FORMAT, **dataclasses.asdict(base)})
    else:
        files.remove(path)  # Left by a run that ended before its first checkpoint.


def base_of(initial: Checkpoint, name: str, layers: Sequence[int], frozen: Sequence[str]) -> Base:
    """Describes the checkpoint that was found under `name`, as the base of a new run."""
    return Base(_lasting_name(initial, name), str(fingerprint_of(initial)), layers, sorted(frozen))


def follow_base(model_dir: str, initial: Checkpoint, name: str) -> None:
    """Notes where a run's base is now, if it has moved and `initial` is that very model."""
    for folder in (model_dir, files.join(model_dir, BEST_FOLDER)):
        base = read_base(folder)
        if base and base.sha256 == fingerprint_of(initial):
            moved = dataclasses.replace(base, path=_lasting_name(initial, name))
            if moved != base:
                write_base(folder, moved)


def keep_base(folder: str, original: str, locate: Callable[[str], Checkpoint]) -> None:
    """Links into `folder` the base of the folder `original`, if training could delete that."""
    target = files.join(folder, BASE_FOLDER)
    if not (named := read_base(original)) or _kept(named, [target]):
        return
    base = _kept(named, _places(original)) or locate(named.path)
    is_of_a_run = os.path.basename(base.prefix).startswith("model.ckpt")
    if is_of_a_run and not base.prefix.startswith(cache.entry_path("")):
        if files.exists(its_own := files.join(base.folder, BASE_FILE)):
            files.link(its_own, target)
            keep_base(target, base.folder, locate)
        for path in reversed(base.paths()):  # The index last, as it marks a whole checkpoint.
            files.link(path, target)


def _lasting_name(checkpoint: Checkpoint, name: str) -> str:
    """The model that a folder stands for may change, and the cache may be emptied."""
    if not checkpoint.prefix.startswith(cache.entry_path("")):
        return cache.absolute(checkpoint.prefix)
    return cache.absolute(name) if files.exists(name) else name


def _places(folder: str) -> list[str]:
    """Where a folder's base may be kept. A run's best model shares the run's."""
    parent = os.path.dirname(cache.absolute(folder).rstrip("/"))
    return [files.join(place, BASE_FOLDER) for place in (folder, parent)]


def _kept(named: Base, places: Sequence[str]) -> Checkpoint | None:
    found = (checkpoint for place in places for checkpoint in list_checkpoints(place))
    return next((base for base in found if fingerprint_of(base) == named.sha256), None)


class PartialCheckpoint(Checkpoint):
    """Reads as an ordinary checkpoint of the whole model, with any adapters merged.

    Args:
        prefix: That of the trained weights.
        locate: Finds the base from its name, when it is first needed.
        merges: If false, the adapters are arrays of their own, and the kernels are the base's.
    """

    def __init__(
        self, prefix: files.Path, locate: Callable[[str], Checkpoint], merges: bool = True
    ) -> None:
        super().__init__(prefix)
        self._own, self._locate, self._merges = Checkpoint(prefix), locate, merges

    def unmerged(self) -> Checkpoint:
        return PartialCheckpoint(self.prefix, self._locate, merges=False)

    @functools.cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        shapes = dict(self._own.shapes)
        if shapes.pop(BASE_HASH, None) is not None:  # Or it is whole, and was copied here.
            base, frozen = self._base
            shapes |= {name: base.shapes[name] for name in frozen if name in base.shapes}
        if ADDED_ROWS in shapes:
            shapes[EMBEDDINGS] = (
                shapes[EMBEDDINGS][0] + shapes[ADDED_ROWS][0],
                shapes[ADDED_ROWS][1],
            )
        names = (name for name in sorted(shapes) if not (self._merges and is_adapter(name)))
        return {name: shapes[name] for name in names}

    def _read(self, name: str) -> np.ndarray:
        if name in self._own.shapes:
            return self._own.read(name)
        value, (a, b) = self._base[0].read(name), adapter_names(name)
        if name == EMBEDDINGS and ADDED_ROWS in self._own.shapes:
            return np.concatenate([value, self._own.read(ADDED_ROWS)])
        if self._merges and name.endswith("/kernel") and a in self._own.shapes:
            return merged(value, self._own.read(a), self._own.read(b))
        return value

    @functools.cached_property
    def _base(self) -> tuple[Checkpoint, Sequence[str]]:
        """The base, and the names of the weights that come from it."""
        named, wanted = read_base(self.folder), bytes(self._own.read(BASE_HASH)).decode()
        assert named
        needs = (
            f"{self.prefix} holds only what was trained, and needs its base (sha256 {wanted:.12})"
        )
        advice = (
            f'Put the base back, or set "path" in {files.join(self.folder, BASE_FILE)} to where '
            "it is now."
        )
        try:
            kept = _kept(named, _places(self.folder))
            base = self._locate(kept.prefix if kept else named.path)
        except XLNetError as error:
            raise XLNetError(f"{needs}. {error} {advice}") from None
        if fingerprint_of(base) != wanted:  # An earlier conversion of it may be in the cache.
            entries = map(cache.entry_path, files.list_folder(cache.entry_path("")))
            base = _kept(named, [entry for entry in entries if os.path.isdir(entry)]) or base
        if (found := fingerprint_of(base)) != wanted:
            raise XLNetError(f"{needs}, but {named.path} is another model ({found:.12}). {advice}")
        return with_layers(base, named.layers), named.weights
