import contextlib
import functools
from typing import Any, NamedTuple

import pytest

from tests.serving.models import MAX_WINDOWS, MODELS, write_model
from xlnet_tf.config.export import ExportOptions
from xlnet_tf.serving.export import export
from xlnet_tf.serving.loading import load_endpoint
from xlnet_tf.serving.session import load_export


class Exported(NamedTuple):
    endpoint: Any
    version: str
    ids_only: bool
    ask: Any


@pytest.fixture(scope="session")
def exported(tmp_path_factory, tiny_vocabulary, tiny_release):
    """Returns the loaded export of one of `MODELS`, which is made once."""

    @functools.cache
    def make(name):
        model, folder = MODELS[name], tmp_path_factory.mktemp(name)
        is_bare = model.kind == "backbone"
        model_dir = tiny_release if is_bare else write_model(folder, tiny_vocabulary, model)
        given = dict(model.flags or {})
        ids_only = given.pop("ids_only", False)
        endpoint = load_endpoint(ExportOptions(str(model_dir), max_windows=MAX_WINDOWS), given)
        version = export(endpoint, folder / "export", ids_only)
        return Exported(endpoint, version, ids_only, sessions.enter_context(load_export(version)))

    with contextlib.ExitStack() as sessions:
        yield make
