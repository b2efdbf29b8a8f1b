import dataclasses
import functools

import pytest

import xlnet_tf
from tests import support
from tests.exports.models import MODELS, write_model

WIDE = dataclasses.replace(support.TINY, d_model=256, n_head=4, d_head=64, d_inner=320)
"""Wide enough for the ops that real models get."""


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory, tiny_vocabulary, tiny_release):
    """Returns the folder of one of `MODELS`, or of the "wide" classifier of pairs."""

    @functools.cache
    def make(name):
        if name == "backbone":
            return tiny_release
        model, config = (MODELS["pairs"], WIDE) if name == "wide" else (MODELS[name], None)
        folder = tmp_path_factory.mktemp(name)
        return write_model(folder, tiny_vocabulary, model, config, 0.04 if config else 0.2)

    return make


@pytest.fixture(scope="session")
def portable(tmp_path_factory, model_folder):
    """Returns the version that a model is exported to, which is made once."""

    @functools.cache
    def make(name, format, **options):
        folder = tmp_path_factory.mktemp("export")
        return xlnet_tf.export(model_folder(name), folder, format=format, **options)

    return make
