"""Careless calls of the public classes."""

import types

import numpy as np
import pytest

from xlnet_tf import XLNetBackbone, XLNetClassifier, XLNetError, XLNetTokenizer, load

MISTAKES = {
    "from_checkpoint": lambda m: XLNetBackbone(str(m.path)),
    "mem_len must be at least 0": lambda m: XLNetBackbone.from_checkpoint(m.path, mem_len=-1),
    r"must be \[B, T\], not \[2\]": lambda m: m.backbone({"token_ids": np.array([7, 8])}),
    "num_classes must be at least 1": lambda m: XLNetClassifier(m.backbone, 0),
    "needs an XLNetBackbone": lambda m: XLNetClassifier(str(m.path), 2),
    "Give num_classes": lambda m: XLNetClassifier.from_checkpoint(m.path),
    "Did you mean 'dropout'": lambda m: XLNetClassifier.from_checkpoint(m.path, 2, drop_out=0),
    "3 labels for 2 outputs": lambda m: XLNetClassifier(m.backbone, 2, labels=[1, 2, 3]),
    "path of a model": lambda m: load(None),
    "ids of one text, not '12'": lambda m: m.tokenizer.decode("12"),
    r"ids of one text, not \[\[": lambda m: m.tokenizer.decode([[1, 2]]),
}


@pytest.fixture(scope="module")
def model(tiny_release):
    return types.SimpleNamespace(
        path=tiny_release,
        backbone=XLNetBackbone.from_checkpoint(tiny_release),
        tokenizer=XLNetTokenizer.from_checkpoint(tiny_release),
    )


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(model, message):
    with pytest.raises(XLNetError, match=message):
        MISTAKES[message](model)
