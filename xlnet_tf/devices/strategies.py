"""From options and `TF_CONFIG` to a `tf.distribute` strategy."""

import functools
import logging
import os
import shutil

import tensorflow as tf

from xlnet_tf.devices.options import DeviceOptions
from xlnet_tf.devices.replicas import Replicas
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.startup import refuse_after_fork

_log = logging.getLogger(__name__)

_Communication = tf.distribute.experimental.CommunicationImplementation
_NVIDIA_DRIVER = "/proc/driver/nvidia/version"
_FOR_A_POD = f"the install for TPUs here, and TensorFlow {tf.__version__} on the pod's workers"


def connect(options: DeviceOptions) -> Replicas:
    """Sets up the devices. Call it before anything makes a tensor, as TensorFlow requires."""
    refuse_after_fork()
    if options.use_tpu:
        pod = options.tpu if options.is_pod else None
        strategy, kind = _tpu(pod, options.tpu_zone, options.gcp_project), "TPU"
    else:
        kind = "CPU" if options.cpu_devices or not tf.config.get_visible_devices("GPU") else "GPU"
        strategy = (_as_worker if _names_several_workers() else _local)(kind, options)
        if kind == "CPU" and not options.cpu_devices and (advice := unseen_gpu()):
            _log.warning("%s", advice)
    replicas = Replicas(strategy, kind, options)
    _log.info("Running on %s.", replicas)
    return replicas


def unseen_gpu() -> str | None:
    """Returns advice if there is an NVIDIA driver, and TensorFlow sees no GPU."""
    are_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if are_hidden or tf.config.list_physical_devices("GPU") or not _has_nvidia_driver():
        return None
    return (
        "This machine has an NVIDIA driver, but TensorFlow sees no GPU, so this runs on the CPU. "
        "On Linux, pip install 'xlnet-tf[gpu]' brings the CUDA libraries. To choose the CPU, set "
        "CUDA_VISIBLE_DEVICES=-1."
    )


def _has_nvidia_driver() -> bool:
    return os.path.exists(_NVIDIA_DRIVER) or shutil.which("nvidia-smi") is not None


def _usable(present: int, options: DeviceOptions) -> int:
    """Returns the most devices that can stand in, in equal shares, for those that are asked for."""
    asked = options.num_core_per_host or present
    return max(count for count in range(1, max(present, 1) + 1) if asked % count == 0)


def _local(kind: str, options: DeviceOptions) -> tf.distribute.Strategy:
    if options.cpu_devices > 1:
        _split_cpu(options.cpu_devices)
    present = len(tf.config.list_logical_devices("GPU")) if kind == "GPU" else options.cpu_devices
    if (count := _usable(present, options)) > 1:
        return _mirrored(kind, count)
    if kind == "CPU" and tf.config.get_visible_devices("GPU"):
        return tf.distribute.OneDeviceStrategy("/CPU:0")
    return tf.distribute.get_strategy()


def _as_worker(kind: str, options: DeviceOptions) -> tf.distribute.Strategy:
    """A worker uses every GPU that it sees, or else one CPU."""
    if options.cpu_devices > 1:
        raise XLNetError(
            f"{flag('cpu_devices')} splits one process. With TF_CONFIG, start more workers."
        )
    gpus = tf.config.get_visible_devices("GPU")
    if (count := _usable(len(gpus), options) if kind == "GPU" else 0) < len(gpus):
        tf.config.set_visible_devices(gpus[:count], "GPU")
    return _workers(kind)


@functools.cache  # Two strategies on the same devices would mix up their collective operations.
def _mirrored(kind: str, count: int) -> tf.distribute.Strategy:
    return tf.distribute.MirroredStrategy([f"/{kind}:{index}" for index in range(count)])


def _split_cpu(count: int) -> None:
    [cpu] = tf.config.list_physical_devices("CPU")
    if len(tf.config.get_logical_device_configuration(cpu) or ()) < count:
        try:
            shares = [tf.config.LogicalDeviceConfiguration()] * count
            tf.config.set_logical_device_configuration(cpu, shares)
        except RuntimeError:
            raise XLNetError(
                f"{flag('cpu_devices', count)} comes too late: TensorFlow has already set up its "
                "devices. Restart Python, and give it before anything makes a tensor."
            ) from None


def _names_several_workers() -> bool:
    if not os.environ.get("TF_CONFIG"):
        return False
    try:
        cluster = tf.distribute.cluster_resolver.TFConfigClusterResolver().cluster_spec().as_dict()
    except (ValueError, TypeError, AttributeError) as error:
        raise XLNetError(f"TF_CONFIG is not a cluster's description: {error}") from None
    return len(cluster.get("chief", [])) + len(cluster.get("worker", [])) > 1


@functools.cache  # A process can join a cluster only once.
def _workers(kind: str) -> tf.distribute.Strategy:
    """Unless they are told to use NCCL, GPUs too would send their gradients over gRPC."""
    library = _Communication.NCCL if kind == "GPU" else _Communication.AUTO
    options = tf.distribute.experimental.CommunicationOptions(implementation=library)
    _log.info("Waiting for the other workers in TF_CONFIG.")
    try:
        return tf.distribute.MultiWorkerMirroredStrategy(communication_options=options)
    except ValueError as error:
        raise XLNetError(f"Cannot join the cluster in TF_CONFIG: {error}") from None


@functools.cache  # Initialising a TPU again would wipe its variables.
def _tpu(name: str | None, zone: str | None, project: str | None) -> tf.distribute.Strategy:
    try:
        resolver = tf.distribute.cluster_resolver.TPUClusterResolver(name or "local", zone, project)
        if name:
            # Or every op would run there, and a checkpoint would be written late, to its disk.
            tf.config.experimental_connect_to_cluster(resolver, make_master_device_default=False)
        tf.tpu.experimental.initialize_tpu_system(resolver)
        return tf.distribute.TPUStrategy(resolver)
    except (tf.errors.OpError, ValueError, RuntimeError, ImportError) as error:
        reason = (str(error).strip() or type(error).__name__).splitlines()[0]
        needs = _FOR_A_POD if name else "the TPU build of TensorFlow, tensorflow-tpu"
        raise XLNetError(
            f"Cannot start the TPU: {reason} It needs {needs}: see docs/guide/gpus-and-tpus.md."
        ) from None
