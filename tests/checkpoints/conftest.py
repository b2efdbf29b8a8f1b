import shutil

import pytest

import xlnet_tf
from tests import support
from tests.checkpoints.support import SQUARE


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty cache for each test."""
    monkeypatch.setenv("XLNET_TF_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def release(tiny_release, tmp_path):
    """A copy of the tiny release, to change."""
    return shutil.copytree(tiny_release, tmp_path / "xlnet_tiny")


@pytest.fixture
def release_zip(release, tmp_path):
    """The release as the authors pack theirs: one folder in a zip."""
    shutil.make_archive(tmp_path / "tiny", "zip", tmp_path, release.name)
    return tmp_path / "tiny.zip"


@pytest.fixture(scope="session")
def square_release(tmp_path_factory, tiny_vocabulary):
    return support.write_release(tmp_path_factory.mktemp("square"), tiny_vocabulary, SQUARE)


@pytest.fixture
def hf_folder(square_release, tmp_path):
    """`square_release` in Hugging Face's format, to change."""
    xlnet_tf.convert(square_release, tmp_path / "hf", output_format="huggingface")
    return tmp_path / "hf"
