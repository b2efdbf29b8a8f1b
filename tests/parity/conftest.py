import dataclasses

import keras
import pytest
import tensorflow as tf

from xlnet_tf.model import backbone
from xlnet_tf.model.fast.cpu_fusion import fused_on_a_cpu


@dataclasses.dataclass(frozen=True)
class Way:
    """One of the ways in which a job runs a model."""

    options: dict
    """The backbone's."""
    is_compiled_whole: bool = False

    def backbone(self, prefix, **options):
        return backbone.XLNetBackbone.from_checkpoint(prefix, **self.options, **options)

    def run(self, function, *arguments):
        if self.is_compiled_whole:
            function = tf.function(function, jit_compile=True, autograph=False)
        return function(*arguments)


_ON_ANY_BACKEND = {"op by op": Way({}), "without padding": Way({"skip_padding": True})}
_ON_TENSORFLOW = {
    "fused": Way({"skip_padding": True, "fuse": fused_on_a_cpu}),
    "compiled whole": Way({}, is_compiled_whole=True),
}
_WAYS = _ON_ANY_BACKEND | (_ON_TENSORFLOW if keras.backend.backend() == "tensorflow" else {})


@pytest.fixture(
    params=[
        pytest.param(name, marks=pytest.mark.slow if name in _ON_TENSORFLOW else ())
        for name in _WAYS
    ]
)
def way(request, monkeypatch):
    monkeypatch.setattr(backbone, "_NARROWEST_FUSED", 0)  # The cases are narrower than real models.
    return _WAYS[request.param]
