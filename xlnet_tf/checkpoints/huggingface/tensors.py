"""The files in which transformers keeps weights."""

import os
from collections.abc import Mapping, Sequence

import numpy as np
import safetensors
import safetensors.numpy

from xlnet_tf import files
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.transformers_config import SAFETENSORS, WEIGHT_FILES
from xlnet_tf.errors import XLNetError
from xlnet_tf.files import tf

_FLOATS = {"F64": "float64", "F32": "float32", "F16": "float16", "BF16": "bfloat16"}
_FIRST_SAFE_TORCH = "2.10"  # Before it, a file could run code despite `weights_only`.


def find_weights(folder: str, names: Sequence[str] = WEIGHT_FILES) -> list[str]:
    """Returns the paths of the folder's weights: one file, its shards, or nothing."""
    for path in filter(files.exists, (files.join(folder, name) for name in names)):
        return [files.join(folder, s) for s in _shards(path)] if path.endswith(".json") else [path]
    return []


def tuned_owner(folder: files.Path) -> Checkpoint:
    """Stands for the folder's weights in `read_tuned` and `write_tuned`."""
    return Checkpoint(files.join(folder, "model"))


def read_tensors(folder: str, names: Sequence[str] = WEIGHT_FILES) -> dict[str, np.ndarray]:
    """Returns all of the folder's weights, as float32."""
    tensors = {}
    for path in find_weights(folder, names):
        tensors.update(_read_pickle(path) if path.endswith(".bin") else _read_safetensors(path))
    return tensors


def write_tensors(folder: files.Path, tensors: Mapping[str, np.ndarray]) -> None:
    contiguous = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    content = safetensors.numpy.save(contiguous, metadata={"format": "pt"})
    files.write_bytes(files.join(folder, SAFETENSORS), content)


def require_torch(to_read: str) -> None:
    """Refuses to go on without a PyTorch that reads a pickle and runs no code in it."""
    try:
        import torch
    except ImportError:
        torch = None
    if torch is None or torch.__version__ < _FIRST_SAFE_TORCH:  # It compares as a version.
        raise XLNetError(
            f"Reading {to_read} needs PyTorch {_FIRST_SAFE_TORCH} or later: "
            "pip install 'xlnet-tf[torch]'. Its CPU build is enough: see docs/guide/checkpoints.md."
        )


def _shards(path: str) -> list[str]:
    stored = files.read_json(path)
    places = stored.get("weight_map") if isinstance(stored, dict) else None
    names = list(places.values()) if isinstance(places, dict) else []
    if not names or not all(isinstance(n, str) and n == os.path.basename(n) for n in names):
        raise XLNetError(f'{path} is damaged: its "weight_map" must name files beside it.')
    return sorted(set(names))


def _read_safetensors(path: str) -> dict[str, np.ndarray]:
    try:
        stored = safetensors.deserialize(files.read_bytes(path))
    except safetensors.SafetensorError as error:
        raise XLNetError(f"{path} is cut off or damaged; copy it again. ({error})") from None
    tensors = {}
    for name, tensor in stored:
        if tensor["dtype"] not in _FLOATS:
            raise _quantized(path, name, tensor["dtype"])
        dtype = tf.as_dtype(_FLOATS[tensor["dtype"]]).as_numpy_dtype
        values = np.frombuffer(tensor["data"], dtype)
        tensors[name] = values.reshape(tensor["shape"]).astype(np.float32, copy=False)
    return tensors


def _read_pickle(path: str) -> dict[str, np.ndarray]:
    require_torch(path)
    import torch

    with files.reading(path) as stream:
        try:
            stored = torch.load(stream, map_location="cpu", weights_only=True)
        except Exception as error:  # An unpickler fails in every way that Python has.
            raise XLNetError(f"{path} is cut off, damaged, or holds more than weights.") from error
    if not isinstance(stored, Mapping) or not all(map(torch.is_tensor, stored.values())):
        raise XLNetError(f"{path} is not a model's weights by name (a state_dict).")
    for name, tensor in stored.items():
        if tensor.is_meta or tensor.layout != torch.strided:
            raise XLNetError(f"{path}: {name} is sparse, or was saved without its values.")
        if not tensor.is_floating_point():
            raise _quantized(path, name, tensor.dtype)
    return {str(name): tensor.detach().float().numpy() for name, tensor in stored.items()}


def _quantized(path: str, name: str, dtype: object) -> XLNetError:
    return XLNetError(f"{path}: {name} is of type {dtype}, and only float weights can be read.")
