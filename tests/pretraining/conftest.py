import numpy as np
import pytest

from tests.pretraining_support import create, write_corpus


@pytest.fixture(scope="session")
def id_records(tmp_path_factory, tiny_vocabulary):
    """Two files of 8 rows, of unequal length, from random ids: no two reused parts are alike."""
    folder = tmp_path_factory.mktemp("id_records")
    lines = [" ".join(map(str, ids)) for ids in np.random.default_rng(0).integers(9, 500, (200, 7))]
    corpus = write_corpus(folder / "text", "\n".join(lines[:120]), "\n".join(lines[120:]))
    for task in range(2):
        create(corpus, tiny_vocabulary, folder, from_raw_text=False, num_task=2, task=task)
    return folder
