"""Model folders for the tests of loading and converting."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import safetensors.numpy

from tests import support
from xlnet_tf.checkpoints.bundle import is_weight
from xlnet_tf.checkpoints.locate import locate

SQUARE = dataclasses.replace(support.TINY, n_head=4)
"""A shape that transformers accepts: its heads together are as wide as the model."""

WEIGHTS = "model.safetensors"
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 467001352\n"


def weights_of(path):
    checkpoint = locate(path)
    return {name: checkpoint.read(name) for name in checkpoint.shapes if is_weight(name)}


def assert_same_weights(path, expected_path):
    """Bit for bit."""
    found, expected = weights_of(path), weights_of(expected_path)
    assert found.keys() == expected.keys()
    for name, weight in expected.items():
        assert found[name].dtype == weight.dtype == np.float32, name
        assert found[name].shape == weight.shape, name
        assert found[name].tobytes() == weight.tobytes(), name


def change_config(hf_folder, **changes):
    path = hf_folder / "config.json"
    path.write_text(json.dumps(support.read_json(path) | changes))


def change_tensors(hf_folder, changes):
    """A value of None removes the tensor."""
    tensors = safetensors.numpy.load((hf_folder / WEIGHTS).read_bytes()) | changes
    kept = {name: np.asarray(value) for name, value in tensors.items() if value is not None}
    safetensors.numpy.save_file(kept, hf_folder / WEIGHTS)


def cut_off(path):
    content = Path(path).read_bytes()
    Path(path).write_bytes(content[: len(content) // 2])


def entries(cache):
    """The names of the cache's folders, finished or not."""
    return sorted(path.name for path in cache.glob("*/*") if path.is_dir())
