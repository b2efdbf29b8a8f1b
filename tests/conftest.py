import gc
import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["TF_NUM_INTEROP_THREADS"] = "1"  # As a typed --seed does, for runs that repeat exactly.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_OFFLINE"] = "1"  # A missing path such as a/b is tried as a hub name.

import hypothesis
import pytest

from tests import support
from xlnet_tf import onednn

onednn.turn_on()  # As the commands do.
gc.set_threshold(100_000)  # Tracing makes so many objects that collecting them takes minutes.

hypothesis.settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=60, database=None
)
hypothesis.settings.load_profile("quick")


_TOGETHER = ("exports", "portable")
_SLOW_FOLDERS = ("devices", "exports", "hub", "portable", "run_scripts")


def pytest_configure():
    import tensorflow as tf

    # Two CPUs stand in for two GPUs. A command uses the second only with --cpu_devices=2.
    [cpu] = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keeps tests that share costly fixtures in one process: a file's, or a folder's.

    Also marks the folders in which nearly every test is slow.
    """
    for item in items:
        shared = item.path.parent if item.path.parent.name in _TOGETHER else item.path
        item.add_marker(pytest.mark.xdist_group(f"{shared.parent.name}-{shared.stem}"))
        if item.path.parent.name in _SLOW_FOLDERS:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["XLNET_TF_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data and of the original's larger results. It is read-only."""
    if not support.SHARED.is_dir():
        pytest.skip("needs the outside data in ../shared")
    return support.SHARED


@pytest.fixture(scope="session")
def tiny_vocabulary(tmp_path_factory):
    """The path of a 500-piece spiece.model, learned from the manual that comes with Python."""
    return support.write_vocabulary(tmp_path_factory.mktemp("vocabulary"))


@pytest.fixture(scope="session")
def tiny_release(tmp_path_factory, tiny_vocabulary):
    """A release folder of `support.TINY` with seeded weights. Copy it before changing it."""
    return support.write_release(tmp_path_factory.mktemp("release"), tiny_vocabulary)


@pytest.fixture(scope="session")
def jobs(tmp_path_factory, tiny_release):
    """A small job for every task, by name: see `tests/job_support.py`."""
    from tests.job_support import write_jobs

    return write_jobs(tmp_path_factory.mktemp("jobs"), tiny_release)


@pytest.fixture(scope="session")
def trained_classifier(tmp_path_factory, jobs):
    """The folder of an SST-2 model with checkpoints 5 and 10. Copy it before changing it."""
    return jobs["classification"].run(tmp_path_factory.mktemp("classifier"), save_steps=5)
