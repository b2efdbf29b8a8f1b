import pytest

from tests.long_text_support import write_one_layer_release


@pytest.fixture(scope="session")
def quick(tmp_path_factory, tiny_vocabulary):
    """The options of a short run from a release of one layer."""
    release = write_one_layer_release(tmp_path_factory.mktemp("release"), tiny_vocabulary)
    sizes = {"train_steps": 3, "global_batch_size": 4, "max_seq_length": 32}
    return {"init_checkpoint": release, "learning_rate": 1e-2, **sizes}
