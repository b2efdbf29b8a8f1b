"""ONNX Runtime and LiteRT, each as a `Runner` of an export's file."""

import abc
import importlib
import os
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from xlnet_tf import files
from xlnet_tf.data.rows import Axes, Batch, Padding, Row, bucket
from xlnet_tf.errors import XLNetError
from xlnet_tf.inference.batching import Outputs, Runner
from xlnet_tf.inference.export_folder import MODEL_FILES

_TOKENS_A_BATCH = 256
"""For each core. More rows than that are no quicker on a CPU, and leave its caches."""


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
        with files.reading(path):  # Names a Git LFS pointer.
            pass
        try:
            self._open(files.read_bytes(path) if files.is_remote(path) else path)
        except XLNetError:
            raise
        except Exception as error:  # ONNX Runtime's errors have no common base.
            reason = str(error).partition("\n")[0]
            raise XLNetError(f"{path} is cut off or damaged; copy it again. ({reason})") from None

    @abc.abstractmethod
    def signatures(self) -> dict[str, Any]:
        """Returns them as `export.json` lists them."""

    @abc.abstractmethod
    def _open(self, model: str | bytes) -> None:
        """Takes a local file's path, or a file's content."""


class OnnxRunner(PortableRunner):
    def _open(self, model: str | bytes) -> None:
        runtime = imported("onnxruntime", "onnx")
        self._session = runtime.InferenceSession(model, providers=["CPUExecutionProvider"])
        self._outputs = [output.name for output in self._session.get_outputs()]
        self._tokens_a_batch = _TOKENS_A_BATCH * _cores()

    def signatures(self) -> dict[str, Any]:
        def listed(values: Sequence[Any]) -> dict[str, Any]:
            return {
                value.name: {
                    "dtype": value.type[len("tensor(") : -1].replace("float", "float32"),
                    "shape": [size if isinstance(size, int) else None for size in value.shape],
                }
                for value in values
            }

        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        return {"main": {"inputs": listed(inputs), "outputs": listed(outputs)}}

    def rows_a_batch(self, longest: Row) -> int:
        return max(1, min(self.batch_size, self._tokens_a_batch // longest["token_ids"].size))

    def padding(self, rows: Sequence[Row]) -> Padding:
        return Padding(self._axes, max_length=0)

    def run_batch(self, batch: Batch) -> Outputs:
        return dict(zip(self._outputs, self._session.run(None, batch), strict=True))


class LiteRTRunner(PortableRunner):
    """A signature takes one row of one length. The options of a question go through it in turn."""

    def _open(self, model: str | bytes) -> None:
        runtime = imported("ai_edge_litert.interpreter", "litert")
        named = {"model_path" if isinstance(model, str) else "model_content": model}
        self._interpreter = runtime.Interpreter(**named, num_threads=_cores())
        names = self._interpreter.get_signature_list()
        self._runners = {name: self._interpreter.get_signature_runner(name) for name in names}
        self._longest = max(int(name.rpartition("_")[2]) for name in names)

    def signatures(self) -> dict[str, Any]:
        def listed(details: dict[str, Any]) -> dict[str, Any]:
            return {
                name: {"dtype": np.dtype(value["dtype"]).name, "shape": value["shape"].tolist()}
                for name, value in details.items()
            }

        return {
            name: {
                "inputs": listed(runner.get_input_details()),
                "outputs": listed(runner.get_output_details()),
            }
            for name, runner in self._runners.items()
        }

    def rows_a_batch(self, longest: Row) -> int:
        return 1

    def padding(self, rows: Sequence[Row]) -> Padding:
        return Padding(self._axes, self._longest, bucket)

    def run_batch(self, batch: Batch) -> Outputs:
        shape = batch["token_ids"].shape
        run = self._runners[litert_signature(shape[-1])]
        if len(shape) == 2:
            return run(**batch)
        options = [run(**{n: v[:, i : i + 1] for n, v in batch.items()}) for i in range(shape[1])]
        return {name: np.concatenate([own[name] for own in options], 1) for name in options[0]}


def litert_signature(length: int) -> str:
    return f"length_{length}"


def open_runner(version: str, format_name: str, axes: Axes, batch_size: int) -> PortableRunner:
    runner = {"onnx": OnnxRunner, "litert": LiteRTRunner}[format_name]
    return runner(files.join(version, MODEL_FILES[format_name]), axes, batch_size)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
