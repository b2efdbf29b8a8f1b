"""A TensorFlow 1 checkpoint: arrays by name, in an `.index` file and `.data-*` files."""

import functools
import hashlib
import os
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from xlnet_tf import files
from xlnet_tf.errors import XLNetError
from xlnet_tf.files import tf

GLOBAL_STEP = "global_step"
TRAINING_STATE = "training/"
"""The prefix of all that this project adds to a checkpoint in order to resume from it."""
BASE_HASH = TRAINING_STATE + "base_sha256"
"""Marks a checkpoint that holds only what was trained: see `partial.py`."""

_DATA = r"data-\d+-of-\d+"
_UNFINISHED = rf"(index|{_DATA})\.tempstate\d+"
_OPTIMIZER_NAME = re.compile(r"(.*/)?(Adam|Adam_1|adam_m|adam_v|beta[12]_power)")


def is_weight(name: str) -> bool:
    """Whether `name` is part of the model, and not of the state of its training."""
    return not (
        name == GLOBAL_STEP or name.startswith(TRAINING_STATE) or _OPTIMIZER_NAME.fullmatch(name)
    )


def require_finite(weight: np.ndarray, name: str, model: str) -> None:
    """Such a model would still answer, with its first label."""
    if weight.dtype.kind == "f" and not np.isfinite(weight).all():
        raise XLNetError(
            f"{model} has NaN or infinity in its weight {name}. Its training diverged, or it is "
            "damaged. Use an earlier checkpoint, or another copy."
        )


class Checkpoint:
    """The files that start with `prefix`, such as `run/model.ckpt-300`."""

    def __init__(self, prefix: files.Path) -> None:
        self.prefix = os.fspath(prefix)
        self.folder = os.path.dirname(self.prefix) or "."
        self.tuned_path = self.prefix + ".tuned.json"
        """Settings that hold for these weights alone, such as a tuned threshold."""

    def __repr__(self) -> str:
        return f"Checkpoint({self.prefix!r})"

    @classmethod
    def write(cls, prefix: files.Path, arrays: Mapping[str, ArrayLike]) -> "Checkpoint":
        """Saves arrays or tensors. The index appears last, so where there is one, all is whole."""
        checkpoint = cls(prefix)
        files.make_folder(checkpoint.folder)
        files.remove(checkpoint.tuned_path)
        try:
            with files.reporting("write", prefix), tf.device("CPU:0"):
                tf.raw_ops.SaveV2(
                    prefix=checkpoint.prefix,
                    tensor_names=list(arrays),
                    shape_and_slices=[""] * len(arrays),
                    tensors=[tf.convert_to_tensor(array) for array in arrays.values()],
                )
        except XLNetError:  # What TensorFlow leaves behind would keep a full disk full.
            has_index = files.exists(f"{checkpoint.prefix}.index")
            for path in checkpoint._paths(_UNFINISHED if has_index else f"{_UNFINISHED}|{_DATA}"):
                files.remove(path)
            raise
        return checkpoint

    @functools.cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of every array, by name."""
        stored = self._reader.get_variable_to_shape_map()
        return {name: tuple(stored[name]) for name in sorted(stored)}

    @property
    def step(self) -> int:
        return int(self.read(GLOBAL_STEP)) if GLOBAL_STEP in self.shapes else 0

    @property
    def has_slots(self) -> bool:
        """Whether it holds an optimizer's state."""
        return any(map(_OPTIMIZER_NAME.fullmatch, self.shapes))

    def read(self, name: str) -> np.ndarray:
        if name not in self.shapes:
            raise XLNetError(f"{self.prefix} has no variable {name}.")
        array = self._read(name)
        if is_weight(name):
            require_finite(array, name, self.prefix)
        return array

    def unmerged(self) -> "Checkpoint":
        """Returns this with any adapters apart from their kernels, as they are trained."""
        return self

    def paths(self) -> list[str]:
        """Returns this checkpoint's files, the index first."""
        return self._paths("index") + self._paths(rf"meta|{_DATA}|tuned\.json")

    def remove(self) -> None:
        for path in self.paths():
            files.remove(path)

    def _read(self, name: str) -> np.ndarray:
        try:
            return self._reader.get_tensor(name)
        except (tf.errors.OpError, IndexError) as error:
            raise self._damaged(error) from None

    def _paths(self, ending: str) -> list[str]:
        own = re.compile(rf"{re.escape(os.path.basename(self.prefix))}\.({ending})")
        names = filter(own.fullmatch, files.list_folder(self.folder))
        return [files.join(self.folder, name) for name in names]

    @functools.cached_property
    def _reader(self) -> Any:
        try:
            return tf.compat.v1.train.NewCheckpointReader(self.prefix)
        except (tf.errors.OpError, ValueError) as error:
            raise self._damaged(error) from None

    def _damaged(self, error: Exception) -> XLNetError:
        paths = self.paths()
        for path in paths:
            with files.reading(path):  # Names a Git LFS pointer.
                pass
        if not any(".data-" in os.path.basename(path) for path in paths):
            return XLNetError(f"{self.prefix}.data-* is missing: the index holds no weights.")
        if "[" in self.prefix and not files.glob(paths[0]):
            return XLNetError(f"TensorFlow takes the [ in {self.prefix} for a pattern. Rename it.")
        reason = getattr(error, "message", str(error)).splitlines()[0]
        return XLNetError(f"{self.prefix} is cut off or damaged; copy it again. ({reason})")


def fingerprint_of(checkpoint: Checkpoint | None) -> str | None:
    """The index has a checksum of every weight, so it stands for the whole checkpoint."""
    if checkpoint is None:
        return None
    return hashlib.sha256(files.read_bytes(checkpoint.prefix + ".index")).hexdigest()
