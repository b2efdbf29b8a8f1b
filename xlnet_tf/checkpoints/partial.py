"""Checkpoints that hold only what was trained. The frozen weights stay in their *base*.

The folder's `base.json` says where the base is, and each checkpoint holds the base's hash.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence

import numpy as np

from xlnet_tf import files
from xlnet_tf.checkpoints.bundle import BASE_HASH, Checkpoint, fingerprint_of
from xlnet_tf.checkpoints.folder import BASE_FILE, read_versioned
from xlnet_tf.checkpoints.views import with_layers
from xlnet_tf.checkpoints.weights import adapter_names, is_adapter, merged
from xlnet_tf.errors import XLNetError

BASE_FORMAT = 1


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
        names = (name for name in sorted(shapes) if not (self._merges and is_adapter(name)))
        return {name: shapes[name] for name in names}

    def _read(self, name: str) -> np.ndarray:
        if name in self._own.shapes:
            return self._own.read(name)
        value, (a, b) = self._base[0].read(name), adapter_names(name)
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
            base = self._locate(named.path)
        except XLNetError as error:
            raise XLNetError(f"{needs}. {error} {advice}") from None
        if (found := fingerprint_of(base)) != wanted:
            raise XLNetError(f"{needs}, but {named.path} is another model ({found:.12}). {advice}")
        return with_layers(base, named.layers), named.weights
