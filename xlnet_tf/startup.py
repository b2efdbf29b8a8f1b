"""Imports TensorFlow and Keras, which is most of the time that a short job takes."""

import contextlib
import contextvars
import gc
import importlib
import logging
import os
import sys
import tempfile
import threading
from collections.abc import Iterator
from types import ModuleType

from xlnet_tf.errors import XLNetError

_KERAS_EXTRAS = ("jax", "matplotlib", "pandas", "sklearn", "torch")
"""Keras imports each that is installed, for features that no command uses."""
_IS_VERBOSE = contextvars.ContextVar[bool | None]("is_verbose", default=None)
"""None outside a command."""


@contextlib.contextmanager
def as_command(verbose: bool) -> Iterator[None]:
    """A command has its process to itself, so TensorFlow may load less, and in silence."""
    token = _IS_VERBOSE.set(verbose)
    try:
        yield
    finally:
        _IS_VERBOSE.reset(token)


def import_tensorflow() -> ModuleType:
    verbose = _IS_VERBOSE.get()
    is_quiet = verbose is False and "tensorflow" not in sys.modules
    with contextlib.ExitStack() as stack:
        stack.enter_context(_without_collections())
        if verbose is not None:
            os.environ["KERAS_BACKEND"] = "tensorflow"
            for name in {*_KERAS_EXTRAS} - sys.modules.keys():  # They can be imported afterwards.
                sys.modules[name] = None  # type: ignore[assignment]
                stack.callback(sys.modules.pop, name)
        if is_quiet:
            os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
            stack.enter_context(native_stderr_hidden())
        tensorflow = importlib.import_module("tensorflow")
        importlib.import_module("keras")
        if is_quiet:
            tensorflow.config.list_physical_devices()
            tensorflow.get_logger().setLevel(logging.ERROR)
    return tensorflow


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
    global _forked_from_running, _stderr_lock
    _stderr_lock = threading.RLock()
    eager = sys.modules.get("tensorflow.python.eager.context")
    _forked_from_running = bool(eager and getattr(eager.context_safe(), "_initialized", False))


_forked_from_running = False
_stderr_lock = threading.RLock()
if hasattr(os, "register_at_fork"):  # Windows cannot fork.
    os.register_at_fork(after_in_child=_note_fork)


@contextlib.contextmanager
def _without_collections() -> Iterator[None]:
    """The import leaves no garbage, and looking for some would take a fifth of its time."""
    was_on, is_first = gc.isenabled(), "keras" not in sys.modules
    gc.disable()
    try:
        yield
    finally:
        if is_first and not gc.get_freeze_count():  # Makes all old, without a look at any.
            gc.freeze()
            gc.unfreeze()
        if was_on:
            gc.enable()


@contextlib.contextmanager
def native_stderr_hidden() -> Iterator[None]:
    """Hides what a library's C++ prints as it starts, unless the block fails without our words."""
    with _stderr_lock, tempfile.TemporaryFile() as hidden:
        original = os.dup(2)
        os.dup2(hidden.fileno(), 2)
        try:
            yield
        except XLNetError:
            raise
        except BaseException:
            hidden.seek(0)
            os.write(original, hidden.read())
            raise
        finally:
            os.dup2(original, 2)
            os.close(original)
