import pytest

from tests.long_text_support import write_one_layer_release


@pytest.fixture(scope="session")
def quick_jobs(jobs, tmp_path_factory, tiny_vocabulary):
    """The jobs on a model of one layer. Most of a short job's time goes into tracing."""
    release = write_one_layer_release(tmp_path_factory.mktemp("release"), tiny_vocabulary)
    return {
        name: job._replace(flags=job.flags | {"init_checkpoint": release})
        for name, job in jobs.items()
    }
