"""Whether a machine's devices compute what its CPU does, and can save what they have learned."""

import contextlib
import functools
import importlib.metadata
import platform
import tempfile
import uuid
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from xlnet_tf import files
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.devices.options import DeviceOptions
from xlnet_tf.devices.replicas import Replicas
from xlnet_tf.devices.strategies import connect, unseen_gpu
from xlnet_tf.inference.generator import XLNetGenerator
from xlnet_tf.setup_check.small_runs import ClassifierRun, LanguageModelRun, SmallRun
from xlnet_tf.text.symbols import MASK_ID
from xlnet_tf.version import __version__

_PACKAGES = ("tensorflow", "tensorflow-cpu", "tensorflow-tpu", "libtpu", "keras", "numpy")
_FLOAT32_TOLERANCE, _ROUNDED_TOLERANCE = 1e-3, 5e-2
"""As shares of the largest value. GPUs and TPUs round the factors of float32 products too."""

PROMPT = [
    int(piece_id)
    for piece_id in """
    67 2840 19 18 1484 20 965 29077 8719 1273 21 45 273 17 10 15048 28 27511 21 4185 11 41 2444 9 32
    1025 20 8719 26 23 673 966 19 29077 20643 27511 20822 20643 19 17 6616 17511 18 8978 20 18 777 9
    19233 1527 17669 19 24 673 17 28756 150 12943 4354 153 27 442 37 45 668 21 24 256 20 416 22 2771
    4901 9 12943 4354 153 51 24 3004 21 28142 23 65 20 18 416 34 24 2958 22947 9 1177 45 668 3097
    13768 23 103 28 441 148 48 20522 19 12943 4354 153 12860 34 18 326 27 17492 684 21 6709 9 8585
    123 266 19 12943 4354 153 6872 24 3004 20 18 9225 2198 19 12717 103 22 401 24 6348 9 12943 4354
    153 1068 2768 2286 19 33 104 19 176 24 9313 19 20086 28 45 10292 9 4 3
    """.split()  # noqa: SIM905
]
FIRST_TOKEN = 19
"""How the released Base model goes on from `PROMPT`, as transformers publishes it. Only this first
token is comparable: after it, transformers reads its own tokens again as context."""

_Outcome = tuple[bool, str]


class Finding(NamedTuple):
    subject: str
    passed: bool
    detail: str


def check_setup(devices: DeviceOptions, model_dir: str, release: str) -> Iterator[Finding]:
    """Yields each finding as it is made. Whatever goes wrong in a check is its finding."""
    yield Finding("versions", True, _versions())
    try:
        replicas = connect(devices)
    except Exception as error:
        yield Finding("devices", False, _described(error))
        return
    advice = unseen_gpu() if replicas.kind == "CPU" and not devices.cpu_devices else None
    yield Finding("devices", not advice, advice or str(replicas))

    # Made only inside a check, which then reports a failure to make one.
    run_of = functools.cache(lambda kind: kind(replicas, replicas.count))
    yield _checked("classifier", lambda: _agrees_with_the_cpu(run_of(ClassifierRun)))
    yield _checked("language model", lambda: _agrees_with_the_cpu(run_of(LanguageModelRun)))
    yield _checked("saving", lambda: _is_restored(run_of(LanguageModelRun), model_dir))
    if release:
        yield _checked("released Base", lambda: _goes_on_as_published(release))


def _checked(subject: str, check: Callable[[], _Outcome]) -> Finding:
    try:
        return Finding(subject, *check())
    except Exception as error:  # A broken install fails in any way, and the report must say how.
        return Finding(subject, False, _described(error))


def _described(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split()):.2000}"


def _versions() -> str:
    versions = {"xlnet-tf": __version__, "Python": platform.python_version()}
    for name in _PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    listed = ", ".join(f"{name} {version}" for name, version in versions.items())
    return f"{listed}, on {platform.system()} {platform.machine()}"


def _agrees_with_the_cpu(run: SmallRun) -> _Outcome:
    """The CPU takes the replicas' rows as parts, op by op, and so draws the same dropout masks."""
    plainly = DeviceOptions(use_xla=False, pad_to_max_length=True)
    cpu = Replicas(tf.distribute.OneDeviceStrategy("/CPU:0"), "CPU", plainly)
    actual, expected = run.results(), type(run)(cpu, run.replicas.count).results()
    differences = {
        name: np.abs(actual[name] - values).max() / np.abs(values).max()
        for name, values in expected.items()
    }
    is_exact = run.replicas.kind == "CPU" and run.replicas.options.dtype == "float32"
    limit = _FLOAT32_TOLERANCE if is_exact else _ROUNDED_TOLERANCE
    listed = ", ".join(f"{name} {difference:.0e}" for name, difference in differences.items())
    passed = all(difference <= limit for difference in differences.values())
    return passed, f"differs from the CPU's: {listed} (at most {limit:.0e})"


def _is_restored(run: SmallRun, model_dir: str) -> _Outcome:
    """Saves, trains on, restores, and expects what was saved."""

    def arrays() -> dict[str, np.ndarray]:
        tensors = {name: tf.convert_to_tensor(v) for name, v in run.trainer.state().items()}
        return run.replicas.fetch(tensors)

    saved = arrays()
    with tempfile.TemporaryDirectory() as temporary:
        # Hidden, so that a run in that folder does not take it for a checkpoint of its own.
        prefix = files.join(model_dir or temporary, f".check_setup-{uuid.uuid4().hex[:8]}")
        checkpoint = Checkpoint.write(prefix, run.trainer.state())
        try:
            run.train(1)
            run.trainer.restore(checkpoint)
        finally:
            checkpoint.remove()
    place, restored = model_dir or "a temporary folder", arrays()
    if changed := [name for name in saved if not np.array_equal(saved[name], restored[name])]:
        return False, f"{len(changed)} arrays came back changed from {place}, such as {changed[0]}"
    return True, f"{len(saved)} arrays came back the same from {place}"


def _goes_on_as_published(path: str) -> _Outcome:
    [filled] = XLNetGenerator.from_checkpoint(path).fill_in([[*PROMPT, MASK_ID]])
    first = filled["candidates"][0][0]["id"]
    return (
        first == FIRST_TOKEN,
        f"goes on with the id {first}; Base's published one is {FIRST_TOKEN}",
    )
