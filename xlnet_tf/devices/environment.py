"""What a job needs of its process before TensorFlow starts. Importing this does not start it."""

import importlib.util
import logging
import os
import sys
from typing import TYPE_CHECKING

from xlnet_tf import onednn
from xlnet_tf.devices.options import DeviceOptions
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.startup import import_tensorflow

if TYPE_CHECKING:
    from xlnet_tf.devices.replicas import Replicas

_log = logging.getLogger(__name__)

_THREADS = "TF_NUM_INTEROP_THREADS"
_BUCKET_CACHE = {"GCS_READ_CACHE_MAX_SIZE_MB": "2048", "GCS_READ_CACHE_BLOCK_SIZE_MB": "16"}
"""The TPU build would keep up to 160 GiB of what it has read. This is a block for 128 files."""


def prepare(options: DeviceOptions, is_seeded: bool = False) -> None:
    """Sets the variables that TensorFlow reads only once, or says that it is too late for them."""
    onednn.turn_on()
    if options.use_tpu:
        _reach_tpu(options.is_pod)
    if is_seeded and _THREADS not in os.environ:
        _run_ops_one_at_a_time()


def start_tensorflow() -> None:
    """Imports TensorFlow, with Keras on top of it."""
    onednn.turn_on()
    if "keras" not in sys.modules:
        os.environ.setdefault("KERAS_BACKEND", "tensorflow")
    import_tensorflow()
    if (backend := sys.modules["keras"].backend.backend()) != "tensorflow":
        raise XLNetError(
            f"Jobs run on TensorFlow, and Keras runs on {backend}. Restart Python with "
            "KERAS_BACKEND=tensorflow."
        )


def start_devices(options: DeviceOptions, is_seeded: bool = False) -> "Replicas":
    """Starts TensorFlow and its devices. Call `prepare` first, before anything imports it."""
    start_tensorflow()
    from xlnet_tf.devices.strategies import connect

    replicas = connect(options)
    if is_seeded and replicas.kind == "GPU":
        import_tensorflow().config.experimental.enable_op_determinism()
    return replicas


def tpu_variables(is_pod: bool) -> dict[str, str]:
    """Returns the environment in which TensorFlow reaches this VM's TPU, or a pod."""
    if is_pod:
        return {"TPU_LOAD_LIBRARY": "0"}  # The pod's own workers hold the chips.
    libtpu = importlib.util.find_spec("libtpu")
    if libtpu is None or not libtpu.origin:
        raise XLNetError(
            f"{flag('use_tpu')} needs the TPU build of TensorFlow, tensorflow-tpu, and it is not "
            "installed. See docs/guide/gpus-and-tpus.md, or leave the option out to run on "
            "this machine."
        )
    library = os.path.join(os.path.dirname(libtpu.origin), "libtpu.so")
    return {
        "PJRT_DEVICE": "TPU",
        "NEXT_PLUGGABLE_DEVICE_USE_C_API": "true",
        "TF_PLUGGABLE_DEVICE_LIBRARY_PATH": library,
    }


def _reach_tpu(is_pod: bool) -> None:
    unset = {name: value for name, value in tpu_variables(is_pod).items() if name not in os.environ}
    if unset and "tensorflow" in sys.modules:
        variables = " ".join(f"{name}={value}" for name, value in unset.items())
        raise XLNetError(
            f"{flag('use_tpu')} comes too late: TensorFlow is already imported. Restart Python, "
            "and make this call before anything imports TensorFlow or Keras, or first set "
            f"{variables}"
        )
    os.environ.update(unset)
    for name, value in _BUCKET_CACHE.items():
        os.environ.setdefault(name, value)


def _run_ops_one_at_a_time() -> None:
    """With ops side by side, the order of a sum's terms depends on which finishes first."""
    if "tensorflow" not in sys.modules:
        os.environ[_THREADS] = "1"
        return
    try:
        sys.modules["tensorflow"].config.threading.set_inter_op_parallelism_threads(1)
    except RuntimeError:
        _log.warning(
            "TensorFlow is already running, so runs with one seed may differ in their last "
            "digits. To repeat them exactly, set %s=1 before it starts.",
            _THREADS,
        )
