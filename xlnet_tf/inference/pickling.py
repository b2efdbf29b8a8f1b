"""A loaded model is pickled as the call that loads it, so that other processes can open their own.

Unpickling does no work and cannot fail. The model is loaded when it is first used, because a
`multiprocessing.Pool` waits forever for a task that its worker could not unpickle.
"""

import functools
import os
import pickle
import pkgutil
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from xlnet_tf import files, onednn
from xlnet_tf.checkpoints.bundle import fingerprint_of
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.errors import XLNetError
from xlnet_tf.inference.export_folder import PortableExport

_MODELS_KEPT = 4
"""A pool sends its function anew with each task, so a worker keeps the models that it loaded."""


class _Call(NamedTuple):
    load: Callable[..., "Picklable"]
    path: str
    options: Mapping[str, object]
    content: str
    """Changes with the model. `datasets` finds the cached results of a `map` by the pickle."""


class Picklable:
    """The base of every loaded model."""

    _call: _Call

    def pickle_as(
        self,
        load: Callable[..., "Picklable"],
        source: ModelSource | PortableExport,
        options: Mapping[str, object],
    ) -> None:
        """Notes that `load(path, **options)` gives this model, for the path of `source`."""
        if isinstance(source, PortableExport):
            path, content = source.folder, repr(source.description)
        else:
            path = source.checkpoint.prefix  # Its folder may come to stand for another.
            content = repr((fingerprint_of(source.checkpoint), source.settings))
        path = path if files.is_remote(path) else os.path.abspath(path)
        self._call = _Call(load, path, dict(options), content)

    def __reduce__(self) -> tuple:
        return _not_yet_loaded, (f"{type(self).__module__}:{type(self).__name__}", self._pickled())

    def _pickled(self) -> bytes:
        return vars(self).get("_to_load") or pickle.dumps(self._call)

    if not TYPE_CHECKING:  # Or any misspelt attribute would pass.

        def __getattr__(self, name: str) -> object:
            if not name.startswith("__") and (call := vars(self).get("_to_load")):
                vars(self).update(vars(_loaded(call)), _to_load=None)
            return object.__getattribute__(self, name)


def _not_yet_loaded(class_name: str, call: bytes) -> Picklable:
    onednn.turn_on()  # Before the class's module imports TensorFlow.
    model = object.__new__(pkgutil.resolve_name(class_name))
    model._to_load = call
    return model


@functools.lru_cache(_MODELS_KEPT)
def _loaded(pickled: bytes) -> Picklable:
    call = pickle.loads(pickled)
    model = call.load(call.path, **call.options)
    if model._call.content != call.content:
        raise XLNetError(
            f"{call.path} has changed since it was loaded and pickled, and a pickle holds only its "
            "model's path. Load the model again."
        )
    return model
