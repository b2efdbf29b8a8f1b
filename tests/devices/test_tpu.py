"""What can be checked of a TPU without one. No real resolver is ever made."""

import os
import re
import sys
from unittest import mock

import pytest
import tensorflow as tf

from tests.devices import pod
from tests.job_support import NAMES
from xlnet_tf.devices import environment, strategies
from xlnet_tf.devices.options import DeviceOptions
from xlnet_tf.devices.replicas import Replicas
from xlnet_tf.errors import XLNetError

WIDE_TYPES = {tf.int64, tf.float64, tf.string}


@pytest.fixture
def cloud(monkeypatch):
    """Stands in for each call that would reach a TPU, holds it to its signature, and records it."""
    calls = mock.Mock()
    monkeypatch.setattr(os, "environ", os.environ.copy())
    for owner, name in [
        (tf.distribute.cluster_resolver, "TPUClusterResolver"),
        (tf.config, "experimental_connect_to_cluster"),
        (tf.tpu.experimental, "initialize_tpu_system"),
        (tf.distribute, "TPUStrategy"),
    ]:
        stand_in = mock.create_autospec(getattr(owner, name))
        calls.attach_mock(stand_in, name)
        monkeypatch.setattr(owner, name, stand_in)
    calls.TPUStrategy.return_value = tf.distribute.get_strategy()
    strategies._tpu.cache_clear()
    yield calls
    strategies._tpu.cache_clear()


def test_a_tpu_vm_is_the_default(cloud):
    assert strategies.connect(DeviceOptions(use_tpu=True)).static_shapes
    resolver = cloud.TPUClusterResolver.return_value
    assert cloud.mock_calls == [
        mock.call.TPUClusterResolver("local", None, None),
        mock.call.initialize_tpu_system(resolver),
        mock.call.TPUStrategy(resolver),
    ]


def test_a_pod_is_connected_to_first(cloud):
    cloud.TPUStrategy.return_value = tf.distribute.OneDeviceStrategy("/CPU:0")
    strategies.connect(DeviceOptions(use_tpu=True, tpu="pod", tpu_zone="z", gcp_project="p"))
    assert cloud.mock_calls[:2] == [
        mock.call.TPUClusterResolver("pod", "z", "p"),
        mock.call.experimental_connect_to_cluster(
            cloud.TPUClusterResolver.return_value, make_master_device_default=False
        ),
    ]


def test_a_tpu_that_does_not_start_is_an_error(cloud):
    cloud.initialize_tpu_system.side_effect = tf.errors.InvalidArgumentError(
        None, None, "No kernel"
    )
    with pytest.raises(XLNetError, match="tensorflow-tpu"):
        strategies.connect(DeviceOptions(use_tpu=True))


def test_without_the_tpu_build_nothing_runs(cloud, jobs, tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "libtpu", None)
    assert "tensorflow-tpu" in jobs["classification"].refusal(capsys, tmp_path, use_tpu=True)
    assert not cloud.mock_calls
    assert not list(tmp_path.iterdir())


def test_the_runtime_is_found_without_loading_it(tmp_path, monkeypatch):
    (tmp_path / "libtpu").mkdir()
    (tmp_path / "libtpu/__init__.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(tmp_path)
    assert environment.tpu_variables(is_pod=True) == {"TPU_LOAD_LIBRARY": "0"}
    assert environment.tpu_variables(is_pod=False) == {
        "PJRT_DEVICE": "TPU",
        "NEXT_PLUGGABLE_DEVICE_USE_C_API": "true",
        "TF_PLUGGABLE_DEVICE_LIBRARY_PATH": str(tmp_path / "libtpu/libtpu.so"),
    }


def test_the_bucket_cache_is_bounded_unless_the_user_has_chosen(monkeypatch):
    chosen = {"TPU_LOAD_LIBRARY": "0", "GCS_READ_CACHE_BLOCK_SIZE_MB": "4"}
    monkeypatch.setattr(os, "environ", dict(chosen))
    environment.prepare(DeviceOptions(use_tpu=True, tpu="pod"))
    assert os.environ == chosen | {"GCS_READ_CACHE_MAX_SIZE_MB": "2048"}


@pytest.mark.parametrize("name", NAMES)
def test_steps_trace_under_the_real_strategy(quick_jobs, tmp_path, monkeypatch, name):
    strategy, as_graph, graphs = pod.tracing_tpu_strategy(), Replicas.as_graph, []
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setattr(environment, "tpu_variables", lambda is_pod: {})
    monkeypatch.setattr(strategies, "_tpu", lambda *names: strategy)

    def trace_only(replicas, function, any_length=False):
        def ones_for_its_results(argument):
            specs = tf.nest.map_structure(tf.TensorSpec.from_tensor, argument)
            traced = tf.function(function, autograph=False).get_concrete_function(specs)
            graphs.append(traced.graph)
            if any_length:  # A report for each step of the block.
                return tf.ones_like(argument[1][:, :1], tf.float32) * [1, 1, 0, 0, 0]
            return tf.nest.map_structure(
                lambda result: tf.ones(result.shape, result.dtype), traced.structured_outputs
            )

        return as_graph(replicas, ones_for_its_results, any_length)

    monkeypatch.setattr(Replicas, "as_graph", trace_only)
    flags = {"use_tpu": True, "use_bfloat16": True, "do_eval": True, "train_steps": 2}
    parts = 2 if name == "pretraining" else 1
    quick_jobs[name].run(tmp_path, **flags, gradient_accumulation_steps=parts, dropout=0.1)

    training, *_, predicting = ([op.type for op in operations(graph)] for graph in graphs)
    assert training.count("TPUReplicateMetadata") == parts
    assert {"While", "CrossReplicaSum", "ResourceApplyAdam"} <= set(training)
    assert predicting.count("TPUReplicateMetadata") == 1
    for op in (op for graph in graphs for op in operations(graph)):
        if op.type == "TPUReplicatedInput":
            assert op.outputs[0].shape.is_fully_defined(), op.name


@pytest.mark.parametrize("name", NAMES)
def test_steps_are_static_and_compile(cloud, jobs, quick_jobs, tmp_path, monkeypatch, name):
    monkeypatch.setattr(environment, "tpu_variables", lambda is_pod: {})
    run, programs = Replicas.run, {}

    def record_and_run(replicas, step, arguments, gather=False):
        with tf.init_scope():
            zeros = tf.nest.map_structure(lambda x: tf.zeros(x.shape, x.dtype), arguments[0])
        programs[step, str(tf.nest.map_structure(lambda x: tuple(x.shape), zeros))] = step, zeros
        return run(replicas, step, arguments, gather)

    monkeypatch.setattr(Replicas, "run", record_and_run)
    flags = {"use_tpu": True, "use_bfloat16": True, "do_eval": True, "eval_batch_size": 4}
    # Between them, these have every kind of layer that is not the last.
    job = (jobs if name in ("long documents", "pretraining") else quick_jobs)[name]
    job.run(tmp_path, **flags, train_steps=3, dropout=0.1)

    # Each task has one shape to train and one to predict, last batches included.
    assert len(programs) == (4 if name == "multi-task" else 2)
    for step, argument in programs.values():
        # A TPU compiles all that `strategy.run` is given, the update included.
        whole = tf.function(step, jit_compile=True, autograph=False)
        hlo = whole.experimental_get_compiler_ir(argument)(stage="hlo")
        assert not re.search(r"[\[,]<=\d", hlo)
        for op in operations(whole.get_concrete_function(argument).graph):
            assert "PyFunc" not in op.type
            assert not {tensor.dtype for tensor in op.outputs} & WIDE_TYPES, op.name


def operations(graph):
    yield from graph.get_operations()
    for function in graph._functions.values():
        yield from function.graph.get_operations()
