import contextlib
import dataclasses
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import support
from tests.data.damage import ANY_JSON, damaged
from xlnet_tf import files
from xlnet_tf.checkpoints import folder
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.huggingface import tokenizer
from xlnet_tf.checkpoints.locate import locate
from xlnet_tf.errors import XLNetError

SAMPLE = support.ROOT / "tests/samples/model_v1"
FOLDER = "ram://described"


@pytest.mark.parametrize("key", ["n_layer", "d_model", "n_head", "d_head", "d_inner", "n_token"])
def test_a_config_of_another_size_is_refused_before_a_model_is_built(tiny_release, key):
    size = 1000 if key == "n_layer" else 10**9  # More layers than that are no config at all.
    config = dataclasses.replace(support.TINY, **{key: size})
    message = f"another shape: it has {key}={getattr(support.TINY, key)}, .* says {size}[.]"
    with pytest.raises(XLNetError, match=message):
        folder.check_config(config, locate(tiny_release))


def test_another_architecture_is_named(tmp_path):
    checkpoint = Checkpoint.write(tmp_path / "bert_model.ckpt", {"bert/pooler/dense/bias": [0.0]})
    with pytest.raises(XLNetError, match="not an XLNet checkpoint"):
        folder.check_config(support.TINY, checkpoint)


@given(st.sampled_from(["xlnet_config.json", "task.json"]), st.data())
def test_a_damaged_description_is_read_or_refused_plainly(name, data):
    stored = support.read_json(SAMPLE / name)
    changes = st.dictionaries(st.sampled_from(sorted(stored)), ANY_JSON, max_size=2)
    changed = changes.map(lambda change: json.dumps(stored | change).encode())
    files.write_bytes(f"{FOLDER}/{name}", data.draw(changed | damaged(json.dumps(stored))))
    with contextlib.suppress(XLNetError):
        if name == "task.json":
            assert isinstance(folder.read_task(FOLDER).settings, dict)
        else:
            assert folder.read_config(f"{FOLDER}/{name}").n_layer >= 1


@given(st.lists(st.tuples(st.just("a,") | ANY_JSON, ANY_JSON), max_size=3) | ANY_JSON, ANY_JSON)
def test_any_tokenizer_json_is_read_or_refused_plainly(pieces, charsmap):
    steps = [{"type": "Precompiled", "precompiled_charsmap": charsmap}]
    stored = {"model": {"vocab": pieces, "unk_id": 0}, "normalizer": {"normalizers": steps}}
    files.write_json(f"{FOLDER}/tokenizer.json", stored)
    with contextlib.suppress(XLNetError):
        assert isinstance(tokenizer.read(FOLDER, 9, False).vocabulary, bytes)
