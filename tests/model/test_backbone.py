import ast
import doctest
import re

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.parity.cases import Case, assert_close
from tests.support import TINY
from xlnet_tf import XLNetBackbone, XLNetError
from xlnet_tf.model.backbone import BackboneOutputs
from xlnet_tf.model.options import BackboneOptions
from xlnet_tf.model.transformer import encode_distances

THREE_LAYERS = Case("two_stream").prefix
IDS = np.random.default_rng(0).integers(9, 61, (2, 8)).astype(np.int32)


@pytest.fixture(scope="module")
def backbone():
    return XLNetBackbone.from_checkpoint(THREE_LAYERS, mem_len=8)


def changed_at(position):
    ids = IDS.copy()
    ids[:, position] = 7
    return ids


def test_a_target_ignores_its_own_token_and_later_targets(backbone):
    targets, ranks = [5, 1, 6], np.zeros(8, int)
    ranks[targets] = [1, 2, 3]
    allowed = (ranks[None] == 0) | (ranks[None] < ranks[:, None])
    fixed = {"attention_mask": np.stack([allowed] * 2), "target_positions": np.array([targets] * 2)}
    before = backbone({"token_ids": IDS, **fixed})["query"].numpy()
    for rank, position in enumerate(targets):
        after = backbone({"token_ids": changed_at(position), **fixed})["query"].numpy()
        moved = np.abs(after - before).max((0, 2)) > 0
        assert moved.tolist() == [later > rank for later in range(3)]


@pytest.mark.parametrize("mask", [None, np.zeros((2, 8, 8), bool)], ids=["default", "sees nothing"])
def test_nothing_leaks_into_a_lone_target(backbone, mask):
    fixed = {"attention_mask": mask, "target_positions": np.array([[3], [3]])}
    queries = [backbone({"token_ids": ids, **fixed})["query"] for ids in (IDS, changed_at(3))]
    assert_close(*queries, tolerance=0)


def test_padding_stays_hidden_in_memory(backbone):
    real = np.arange(8) >= np.array([[3], [3]])
    padded = backbone({"token_ids": IDS, "padding_mask": real})
    bare = backbone({"token_ids": IDS[:, 3:]})
    memory = {name: padded[name] for name in ("memory", "memory_mask")}
    assert_close(
        backbone({"token_ids": IDS, **memory})["hidden"],
        backbone({"token_ids": IDS, "memory": bare["memory"]})["hidden"],
    )


def test_the_last_layer_can_be_cut_to_some_positions(backbone):
    whole = backbone({"token_ids": IDS}, layer_inputs=True)
    cut = backbone({"token_ids": IDS, "output_positions": np.array([[7, 0], [2, 2]])})
    assert_close(cut["hidden"], whole["hidden"].numpy()[[[0], [1]], [[7, 0], [2, 2]]])
    assert_close(whole["layer_inputs"], cut["memory"])


def test_one_token_is_enough(backbone):
    assert np.isfinite(backbone({"token_ids": IDS[:, :1]})["hidden"]).all()


def test_dropout_follows_the_seed(backbone):
    first, again, other = (
        backbone({"token_ids": IDS}, seed=tf.constant(seed))["hidden"].numpy()
        for seed in ([1, 2], [1, 2], [1, 3])
    )
    assert (first == again).all()
    assert np.abs(first - other).max() > 0.1
    assert 0.03 < (first == 0).mean() < 0.2


def test_dropout_draws_the_masks_of_earlier_releases(backbone):
    """Or a run that one of them began would resume to other weights."""
    inputs = {"token_ids": IDS, "target_positions": np.array([[3], [5]])}
    outputs = backbone(inputs, seed=tf.constant([1, 2]))
    assert_close(outputs["hidden"][1, -1, :4], [0.46938, -0.06706, 1.8777, 0.74359])
    assert_close(outputs["query"][1, -1, :4], [1.16406, 0.46166, 1.29035, 0.0])


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["mixed_bfloat16", "mixed_float16"])
def test_half_precision_stays_finite_at_length_512(dtype):
    backbone = XLNetBackbone.from_checkpoint(THREE_LAYERS, mem_len=64, dtype=dtype)
    random = np.random.default_rng(0)
    inputs = {
        "token_ids": random.integers(0, 61, (2, 512)),
        "segment_ids": random.integers(0, 2, (2, 512)),
        "padding_mask": np.arange(512) < np.array([[512], [0]]),
        "memory": random.normal(size=(2, 3, 64, 20)).astype(np.float32),
        "target_positions": np.array([[4], [500]]),
    }
    with tf.GradientTape() as tape:
        outputs = backbone(inputs, training=True)
        loss = sum(tf.reduce_mean(tf.cast(outputs[k], tf.float32)) for k in ("hidden", "query"))
    gradients = tape.gradient(loss, backbone.trainable_variables)
    assert np.isfinite([loss, tf.linalg.global_norm(gradients)]).all()
    assert outputs["hidden"].dtype == dtype.removeprefix("mixed_")


def test_positions_are_float32_under_any_policy(monkeypatch):
    monkeypatch.setattr(keras.config, "floatx", lambda: "bfloat16")
    encoding = encode_distances(1000, 1, 4, clamp_len=-1)
    assert_close(encoding[:2, 0], np.sin([999, 998]))


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (IDS, "takes a dict"),
        ({"token_ids": IDS, "input_mask": IDS}, "Unknown input 'input_mask'"),
        ({"token_ids": IDS[0]}, r"token_ids must be \[B, T\]"),
        ({"token_ids": IDS, "segment_ids": IDS[:, 1:]}, "T = 8"),
        (
            {"token_ids": IDS, "memory": np.zeros((3, 2, 4, 20))},
            r"memory must be \[B = 2, L = 3, M, D = 20\]",
        ),
    ],
)
def test_wrong_inputs_are_named(backbone, inputs, message):
    with pytest.raises(XLNetError, match=message):
        backbone(inputs)


def test_a_misspelt_option_is_named():
    with pytest.raises(XLNetError, match="Did you mean 'mem_len'"):
        XLNetBackbone(TINY, memlen=3)


def test_the_outputs_are_a_plain_dict_of_the_declared_names(backbone):
    inputs = {"token_ids": IDS, "padding_mask": IDS > 0, "target_positions": np.array([[3], [5]])}
    outputs = backbone(inputs, layer_inputs=True, attention_weights=True)
    assert type(outputs) is dict
    assert outputs.keys() == BackboneOutputs.__annotations__.keys()
    assert all(f" {name}: [" in XLNetBackbone.__doc__ for name in outputs)


def test_help_gives_every_option_with_its_default():
    shown = dict(re.findall(r"(\w+)=(\S+)[,:] ", XLNetBackbone.__doc__.split("Args:")[1]))
    for name, rule in BackboneOptions.rules().items():
        assert ast.literal_eval(shown[name]) == rule.default


def test_the_examples_in_help_run(tiny_release, monkeypatch):
    monkeypatch.setattr(
        "xlnet_tf.checkpoints.locate.release_folder", lambda name: str(tiny_release)
    )
    names = {"XLNetBackbone": XLNetBackbone, "np": np}
    methods = [name for name in vars(XLNetBackbone) if not name.startswith("_")]
    for documented in (XLNetBackbone, *(getattr(XLNetBackbone, name) for name in methods)):
        examples = doctest.DocTestParser().get_examples(documented.__doc__)
        assert examples, documented
        for example in examples:
            exec(example.source, names)
