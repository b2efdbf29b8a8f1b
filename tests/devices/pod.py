"""Two stand-ins for a TPU. Neither makes a real resolver, or reaches beyond this machine."""

import contextlib
import socket
import subprocess
import sys
import types
from unittest import mock

import numpy as np
import tensorflow as tf

_SERVE = """
import sys, tensorflow as tf
config = tf.compat.v1.ConfigProto(device_count={"CPU": 2, "GPU": 0})
tf.distribute.Server({"worker": [sys.argv[1]]}, config=config).join()
"""


@contextlib.contextmanager
def worker(folder):
    """Yields the address and the process of a pod's worker, whose own disk is `folder`."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"localhost:{free.getsockname()[1]}"
    process = subprocess.Popen([sys.executable, "-c", _SERVE, address], cwd=folder)
    try:
        yield address, process
    finally:
        process.kill()
        process.wait()


def take_workers_for_pods():
    """From now on, `--tpu=ADDRESS` joins that worker, and its two CPUs are the chips."""
    resolvers = tf.distribute.cluster_resolver

    def resolver(address, zone, project):
        cluster = tf.train.ClusterSpec({"worker": [address]})
        return resolvers.SimpleClusterResolver(cluster, master=address, rpc_layer="grpc")

    resolvers.TPUClusterResolver = resolver
    tf.tpu.experimental.initialize_tpu_system = lambda resolver: None
    tf.distribute.TPUStrategy = lambda resolver: tf.distribute.MirroredStrategy(
        [f"/job:worker/replica:0/task:0/device:CPU:{index}" for index in range(2)],
        tf.distribute.ReductionToOneDevice(),
    )


def tracing_tpu_strategy(count=2):
    """Returns a real `TPUStrategy` whose variables are on CPUs. It traces steps, and runs none."""
    host = "/job:localhost/replica:0/task:0"
    chips = [types.SimpleNamespace(name=f"{host}/device:TPU:{index}") for index in range(count)]
    resolver = mock.Mock(["get_tpu_system_metadata"])
    resolver.get_tpu_system_metadata.return_value = tf.tpu.experimental.TPUSystemMetadata(
        count, 1, count, None, chips
    )
    strategy = tf.distribute.TPUStrategy(resolver)
    cpus = [[f"{host}/device:CPU:{index}"] for index in range(count)]
    strategy.extended._tpu_devices = np.array(cpus, object)
    return strategy
