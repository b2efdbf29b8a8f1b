"""What can be checked of a TPU without one. No real resolver is ever made."""

import re
import sys
from unittest import mock

import pytest
import tensorflow as tf

from tests.jobs import NAMES
from xlnet_tf.config.devices import DeviceOptions
from xlnet_tf.devices import environment, strategies
from xlnet_tf.devices.replicas import Replicas
from xlnet_tf.errors import XLNetError

WIDE_TYPES = {tf.int64, tf.float64, tf.string}


@pytest.fixture
def cloud(monkeypatch):
    """Stands in for each call that would reach a TPU, holds it to its signature, and records it."""
    calls = mock.Mock()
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
    strategies.connect(DeviceOptions(use_tpu=True, tpu="pod", tpu_zone="z", gcp_project="p"))
    assert cloud.mock_calls[:2] == [
        mock.call.TPUClusterResolver("pod", "z", "p"),
        mock.call.experimental_connect_to_cluster(cloud.TPUClusterResolver.return_value),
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


@pytest.mark.parametrize("name", NAMES)
def test_steps_are_static_and_compile(cloud, jobs, quick_jobs, tmp_path, monkeypatch, name):
    monkeypatch.setattr(environment, "tpu_variables", lambda is_pod: {})
    compile_step, programs = Replicas.compile, {}

    def compile_and_record(replicas, step, gather=False):
        run = compile_step(replicas, step, gather)

        def recording(arguments):
            shapes = str(tf.nest.map_structure(lambda array: tuple(array.shape), arguments))
            programs[step, shapes] = step, tf.nest.map_structure(tf.convert_to_tensor, arguments[0])
            return run(arguments)

        return recording

    monkeypatch.setattr(Replicas, "compile", compile_and_record)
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
