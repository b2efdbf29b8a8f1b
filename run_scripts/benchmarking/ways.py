"""The ways to run one classifier: ours, from raw text, and transformers' in three runtimes."""

import dataclasses
import importlib.util
import pkgutil
import sys
import time
from collections.abc import Callable

from run_scripts.benchmarking.workloads import Setup, Work

SHAPES = ((1, 32), (8, 128), (2, 512))

WorkOfShape = Callable[[int, int], Work]


@dataclasses.dataclass(frozen=True)
class Way:
    title: str
    opener: str
    """A function in `runtimes`, which loads the model at a path."""
    model: str
    """Its name in the scratch folder."""
    needs: tuple[str, ...] = ()
    """Modules."""
    bfloat16: bool = False

    @property
    def is_peer(self) -> bool:
        return self.model.startswith("peer")

    @property
    def is_installed(self) -> bool:
        return all(map(importlib.util.find_spec, self.needs))

    def path(self, setup: Setup) -> str:
        return f"{setup.scratch}/{self.model}"

    def open(self, setup: Setup) -> WorkOfShape:
        opener = pkgutil.resolve_name(f"{__package__}.runtimes:{self.opener}")
        return opener(setup, self.path(setup), self.bfloat16)


_ONNX, _TORCH = ("tf2onnx", "onnxruntime"), ("torch", "transformers")
_ORT, _OPENVINO = (*_TORCH, "onnx", "onnxruntime"), (*_TORCH, "onnx", "openvino")
WAYS = (
    Way("xlnet-tf, ONNX int8", "ours", "onnx-int8", _ONNX),
    Way("xlnet-tf, LiteRT int8", "ours", "litert-int8", ("ai_edge_litert",)),
    Way("xlnet-tf, ONNX float32", "ours", "onnx", _ONNX),
    Way("xlnet-tf, TensorFlow float32", "ours_in_tensorflow", "classifier"),
    Way("xlnet-tf, TensorFlow bfloat16", "ours_in_tensorflow", "classifier", bfloat16=True),
    Way("transformers, PyTorch float32", "pytorch", "peer-classifier", _TORCH),
    Way("transformers, ONNX Runtime float32", "onnx_runtime", "peer.onnx", _ORT),
    Way("transformers, ONNX Runtime int8", "onnx_runtime", "peer-int8.onnx", _ORT),
    Way("transformers, OpenVINO float32", "openvino", "peer.onnx", _OPENVINO),
    Way("transformers, OpenVINO bfloat16", "openvino", "peer.onnx", _OPENVINO, bfloat16=True),
)

if __name__ == "__main__":  # A first answer, from the start of a process.
    number, *paths = sys.argv[1:]
    WAYS[int(number)].open(Setup(*paths))(*SHAPES[0])()
    print(time.time())
