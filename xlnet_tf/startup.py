"""Imports TensorFlow and Keras, which is most of the time that a short job takes."""

import contextlib
import gc
import importlib
import sys
from collections.abc import Iterator, Sequence
from types import ModuleType

KERAS_EXTRAS = ("jax", "matplotlib", "pandas", "sklearn", "torch")
"""Keras imports each that is installed, for features that no command uses."""


def import_tensorflow(hidden: Sequence[str] = ()) -> ModuleType:
    """Keras takes the `hidden` packages to be absent. They can still be imported afterwards."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(_without_collections())
        for name in {*hidden} - sys.modules.keys():
            sys.modules[name] = None  # type: ignore[assignment]
            stack.callback(sys.modules.pop, name)
        importlib.import_module("keras")
        return importlib.import_module("tensorflow")


@contextlib.contextmanager
def _without_collections() -> Iterator[None]:
    """The import leaves no garbage, and looking for some would take a fifth of its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
