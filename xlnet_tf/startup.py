"""Imports TensorFlow and Keras, which is most of the time that a short job takes."""

import contextlib
import gc
import importlib
import os
import sys
from collections.abc import Iterator, Sequence
from types import ModuleType

from xlnet_tf.errors import XLNetError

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


def refuse_after_fork() -> None:
    """A fork does not inherit TensorFlow's threads, and the first op would wait for them."""
    if _forked_from_running:
        raise XLNetError(
            "TensorFlow cannot run in a fork of a process that has used it. Start the workers "
            'with multiprocessing.get_context("spawn"), or for Dataset.map, call '
            'multiprocess.set_start_method("spawn", force=True) first. Threads can share a model, '
            "and an export in ONNX or LiteRT also runs in a fork."
        )


def _note_fork() -> None:
    global _forked_from_running
    eager = sys.modules.get("tensorflow.python.eager.context")
    _forked_from_running = bool(eager and getattr(eager.context_safe(), "_initialized", False))


_forked_from_running = False
if hasattr(os, "register_at_fork"):  # Windows cannot fork.
    os.register_at_fork(after_in_child=_note_fork)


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
