"""ONNX Runtime and LiteRT, each as a `Runner` of an export's file."""

import abc
import contextlib
import ctypes
import importlib
import math
import os
import queue
import re
import sys
import threading
import weakref
from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Any

import joblib
import numpy as np

from xlnet_tf import files
from xlnet_tf.data.rows import Axes, Batch, Padding, Row, longest
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.inference.batching import Outputs, Runner
from xlnet_tf.inference.export_folder import MODEL_FILES, Signature, TensorTypes, format_of
from xlnet_tf.startup import native_stderr_hidden

_TOKENS_A_BATCH = 256
"""For each core. More rows than that are no quicker on a CPU, and leave its caches."""
_SHORTEST_SHARE, _LONGEST_SHARE = 96, 512
"""Tokens for a core to itself. Fewer do not repay reading the weights; more take much memory."""
_NO_MEMORY = re.compile(
    r"bad_alloc|failed to (allocate|reshape runtime|map segment)|not enough memory", re.IGNORECASE
)
"""Neither runtime has an error of its own for that."""
_ONLY_FATAL_ERRORS = 4
_WEIGHT_CACHE = ":memory" if sys.platform == "linux" else ""
"""Without one, LiteRT packs the weights anew for each signature. Only Linux has it in memory."""


def imported(module: str, extra: str) -> ModuleType:
    """Imports a module that needs one of this package's extras."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise XLNetError(
            f"This format needs the module {error.name}, which is not installed. In the "
            f"project's folder, run: pip install '.[{extra}]'"
        ) from None


class PortableRunner(Runner):
    """Runs the model file of a version, on the CPU."""

    def __init__(self, path: str, axes: Axes, batch_size: int) -> None:
        self._axes, self.batch_size = axes, batch_size
        self._path = path if files.is_remote(path) else os.path.abspath(path)
        # Within the process's affinity and its container's quota, which a runtime would ignore.
        self._threads: int = joblib.cpu_count(only_physical_cores=True)
        self._lock = threading.Lock()
        self._opened = self._checked_open()
        _RUNNERS.add(self)

    @abc.abstractmethod
    def signatures(self) -> dict[str, Signature]:
        """Returns them as `export.json` lists them."""

    @abc.abstractmethod
    def _open(self, model: str | bytes) -> Any:
        """Takes a local file's path, or a file's content."""

    def _model(self) -> Any:
        if self._opened is None:
            self._opened = self._checked_open()
        return self._opened

    def after_fork(self) -> None:
        """Leaves the parent's model alone, since using or freeing it would wait for its threads."""
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._opened))
        self._opened, self._lock = None, threading.Lock()

    def _checked_open(self) -> Any:
        path = self._path
        with files.reading(path):  # Names a Git LFS pointer.
            pass
        try:
            with _plain_memory_error():
                return self._open(files.read_bytes(path) if files.is_remote(path) else path)
        except XLNetError:
            raise
        except Exception as error:
            reason = str(error).partition("\n")[0]
            raise XLNetError(f"{path} is cut off or damaged; copy it again. ({reason})") from None


def _after_fork() -> None:
    for runner in _RUNNERS:
        runner.after_fork()


_RUNNERS = weakref.WeakSet[PortableRunner]()
if hasattr(os, "register_at_fork"):  # Windows cannot fork.
    os.register_at_fork(after_in_child=_after_fork)


class OnnxRunner(PortableRunner):
    """Threads may call one session together."""

    def _open(self, model: str | bytes) -> Any:
        runtime = imported("onnxruntime", "onnx")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = self._threads
        options.log_severity_level = _ONLY_FATAL_ERRORS  # It raises the others too.
        return runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def signatures(self) -> dict[str, Signature]:
        def listed(values: Sequence) -> TensorTypes:
            return {
                value.name: {
                    "dtype": value.type[len("tensor(") : -1].replace("float", "float32"),
                    "shape": [size if isinstance(size, int) else None for size in value.shape],
                }
                for value in values
            }

        inputs, outputs = self._model().get_inputs(), self._model().get_outputs()
        return {"main": {"inputs": listed(inputs), "outputs": listed(outputs)}}

    def rows_a_batch(self, first: Row) -> int:
        size = first["token_ids"].size
        a_core = size if _TOKENS_A_BATCH < size <= _LONGEST_SHARE else _TOKENS_A_BATCH
        return max(1, min(self.batch_size, a_core * self._threads // size))

    def padding(self, rows: Sequence[Row]) -> Padding:
        return Padding(self._axes, max_length=0)

    def run_batch(self, batch: Batch) -> Outputs:
        """Cores that each take some rows never wait for one another, nor share their caches."""
        ids = batch["token_ids"]
        count = min(self._threads, len(ids), ids.size // _SHORTEST_SHARE)
        if count < 2:
            return self.run(batch)
        shares = [
            {name: x[rows] for name, x in batch.items()}
            for rows in np.array_split(np.arange(len(ids)), count)
        ]
        results = self._side_by_side(shares)
        return {name: np.concatenate([own[name] for own in results]) for name in results[0]}

    def run(self, inputs: Batch) -> Outputs:
        """Makes one call of the graph, on all cores."""
        session = self._model()
        try:
            with _plain_memory_error():
                return _named(session, session.run(None, _read_by(session, inputs)))
        except XLNetError:
            self._opened = None  # The session would keep all the memory that it did get.
            raise

    def _side_by_side(self, shares: Sequence[Batch]) -> list[Outputs]:
        """Runs the first in this thread, and the others in the session's own."""
        session, started = self._model(), []
        feeds = [_read_by(session, share) for share in shares[1:]]  # It reads them in place.
        try:
            for feed in feeds:
                # A callback in Python could be paused for good by the freeing of the session.
                session.run_async(None, feed, (result := queue.SimpleQueue[list]()).put, None)
                started.append(result)
            first = self.run(shares[0])
        finally:
            others = [result.get() for result in started]
        pairs = zip(others, shares[1:], strict=True)  # One that failed is run again, for its error.
        return [first, *(_named(session, got) if got else self.run(share) for got, share in pairs)]


def _read_by(session: Any, inputs: Batch) -> Batch:
    return {value.name: inputs[value.name] for value in session.get_inputs()}


def _named(session: Any, outputs: Sequence[np.ndarray]) -> Outputs:
    return dict(zip((value.name for value in session.get_outputs()), outputs, strict=True))


class LiteRTRunner(PortableRunner):
    """A signature takes one row of one length. The options of a question go through it in turn.

    A model holds its working memory, so threads take turns.
    """

    def __init__(self, path: str, axes: Axes, batch_size: int) -> None:
        super().__init__(path, axes, batch_size)
        names = self._model().get_signature_list()  # Asking for their outputs would allocate all.
        self._lengths = sorted(int(name.rpartition("_")[2]) for name in names)
        inputs = self._model().get_input_tensor_details(litert_signature(self._lengths[-1]))
        self._widths = {
            axis: int(width)
            for name, details in inputs.items()
            for axis, width in zip(axes[name], details["shape"][1:], strict=True)
            if axis != "O"
        }

    def _open(self, model: str | bytes) -> Any:
        runtime = imported("ai_edge_litert.compiled_model", "litert")
        on_cpu = runtime.CpuOptions(self._threads, xnnpack_weight_cache_path=_WEIGHT_CACHE)
        options = runtime.Options(runtime.HardwareAccelerator.CPU, cpu_options=on_cpu)
        self._outputs: dict[str, dict] = {}  # The details of the signatures that have run.
        compiled, self._source = runtime.CompiledModel, model  # It reads bytes in place.
        with native_stderr_hidden():  # It lists the accelerators that it has looked for.
            load = compiled.from_file if isinstance(model, str) else compiled.from_buffer
            opened = load(model, options=options)
            signature, names = next(iter(opened.get_signature_list().items()))
            name = names["inputs"][0]  # It looks for them again when it first writes an input.
            details = opened.get_input_tensor_details(signature)[name]
            zeros = np.zeros(details["shape"], details["dtype"])
            opened.create_input_buffer_by_name(signature, name).write(zeros)
        return opened

    def signatures(self) -> dict[str, Signature]:
        def listed(details: dict[str, dict]) -> TensorTypes:
            return {
                n: {"dtype": x["dtype"], "shape": x["shape"]} for n, x in sorted(details.items())
            }

        model = self._model()
        return {
            name: {
                "inputs": listed(model.get_input_tensor_details(name)),
                "outputs": listed(model.get_output_tensor_details(name)),
            }
            for name in sorted(model.get_signature_list(), key=lambda name: (len(name), name))
        }

    def rows_a_batch(self, first: Row) -> int:
        return 1

    def padding(self, rows: Sequence[Row]) -> Padding:
        for axis, width in longest(rows, self._axes, {}).items():
            if width > self._widths.get(axis, width):
                raise XLNetError(
                    f"An input is {width} wide along the axis {axis} of its rows, and this export "
                    f"takes at most {self._widths[axis]}. One in ONNX takes any width."
                )
        fixed = {axis: width for axis, width in self._widths.items() if axis != "T"}
        return Padding(self._axes, self._lengths[-1], self._rounded_up, fixed)

    def run_batch(self, batch: Batch) -> Outputs:
        if not self._axes["token_ids"].startswith("O"):
            return self._run(batch)
        options = [
            self._run({n: x[:, [i]] if "O" in self._axes[n] else x for n, x in batch.items()})
            for i in range(batch["token_ids"].shape[1])
        ]
        return {name: np.concatenate([own[name] for own in options], 1) for name in options[0]}

    def _rounded_up(self, length: int) -> int:
        return next(own for own in self._lengths if own >= length)

    def _run(self, row: Batch) -> Outputs:
        signature = litert_signature(row["token_ids"].shape[-1])
        with self._lock:
            model = self._model()
            # A first run allocates, and LiteRT would print a lack of memory in several lines.
            is_first = signature not in self._outputs
            quietly = native_stderr_hidden() if is_first else contextlib.nullcontext()
            with quietly, _plain_memory_error():
                try:
                    return self._run_signature(model, signature, row)
                except RuntimeError:
                    self._opened = None  # Another call of this signature would crash.
                    raise

    def _run_signature(self, model: Any, signature: str, row: Batch) -> Outputs:
        if signature not in self._outputs:
            self._outputs[signature] = model.get_output_tensor_details(signature)
        shapes = self._outputs[signature]
        inputs = {name: model.create_input_buffer_by_name(signature, name) for name in row}
        for name, buffer in inputs.items():
            buffer.write(row[name])
        outputs = {name: model.create_output_buffer_by_name(signature, name) for name in shapes}
        model.run_by_name(signature, inputs, outputs)
        return {
            name: outputs[name].read(math.prod(x["shape"]), x["dtype"]).reshape(x["shape"])
            for name, x in shapes.items()
        }


def litert_signature(length: int) -> str:
    return f"length_{length}"


def open_runner(version: str, axes: Axes, batch_size: int) -> PortableRunner:
    is_onnx = format_of(version) == "onnx"
    path = files.join(version, MODEL_FILES["onnx" if is_onnx else "litert"])
    return (OnnxRunner if is_onnx else LiteRTRunner)(path, axes, batch_size)


@contextlib.contextmanager
def _plain_memory_error() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # ONNX Runtime's errors have no common base.
        if not (isinstance(error, MemoryError) or _NO_MEMORY.search(str(error))):
            raise
        raise XLNetError(
            f"The device ran out of memory. Lower {flag('max_seq_length')}, or use a machine with "
            "more."
        ) from None
