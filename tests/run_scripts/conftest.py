import pytest

from tests.long_text_support import write_one_layer_release


@pytest.fixture(scope="session")
def one_layer_release(tmp_path_factory, tiny_vocabulary):
    """Most of a short job's time goes into tracing its layers."""
    return write_one_layer_release(tmp_path_factory.mktemp("release"), tiny_vocabulary)
