"""What can be checked of several GPU workers without a GPU. No cluster is ever joined."""

import json
from unittest import mock

import pytest
import tensorflow as tf

from xlnet_tf.devices import strategies
from xlnet_tf.devices.options import DeviceOptions

CLUSTER = {"worker": ["localhost:1", "localhost:2"]}


@pytest.mark.parametrize(("gpus", "library"), [(["GPU:0", "GPU:1"], "NCCL"), ([], "AUTO")])
def test_only_workers_with_gpus_use_nccl(monkeypatch, gpus, library):
    task = {"type": "worker", "index": 0}
    monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": CLUSTER, "task": task}))
    join = mock.create_autospec(tf.distribute.MultiWorkerMirroredStrategy)
    join.return_value = tf.distribute.get_strategy()
    monkeypatch.setattr(tf.distribute, "MultiWorkerMirroredStrategy", join)
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind=None: gpus)
    monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda device: {})
    monkeypatch.setattr(strategies, "_workers", strategies._workers.__wrapped__)  # Not cached.
    strategies.connect(DeviceOptions())
    assert join.call_args.kwargs["communication_options"].implementation.name == library
