import contextlib
import functools
from typing import Any, NamedTuple

import pytest

from tests.exports.models import FIXED, MAX_WINDOWS, MODELS, write_model
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.exports.client import load_export
from xlnet_tf.exports.loading import load_endpoint
from xlnet_tf.exports.options import ExportOptions
from xlnet_tf.exports.saved_model import export
from xlnet_tf.jobs.exporting import task_to_export


class Exported(NamedTuple):
    endpoint: Any
    version: str
    ids_only: bool
    ask: Any


@pytest.fixture(scope="session")
def exported(tmp_path_factory, tiny_vocabulary, tiny_release):
    """Returns the loaded export of one of `MODELS` or of `FIXED`, which is made once."""

    @functools.cache
    def make(name):
        model, folder = (MODELS | FIXED)[name], tmp_path_factory.mktemp(name)
        is_bare = model.kind == "backbone"
        model_dir = tiny_release if is_bare else write_model(folder, tiny_vocabulary, model)
        flags = {"model_dir": str(model_dir), "export_dir": str(folder / "export")}
        flags |= {"max_windows": MAX_WINDOWS, **(model.flags or {})}
        options = ExportOptions.from_dict(flags)
        given = {name: value for name, value in flags.items() if name not in options.rules()}
        source = ModelSource.open(model_dir)
        endpoint = load_endpoint(
            source, None if options.backbone_only else task_to_export(source, given), options, given
        )
        version = export(endpoint)
        loaded = sessions.enter_context(load_export(version))
        return Exported(endpoint, version, options.ids_only, loaded)

    with contextlib.ExitStack() as sessions:
        yield make
