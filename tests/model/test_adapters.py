"""LoRA, frozen layers and fewer layers, on Keras models."""

import dataclasses

import keras
import numpy as np
import pytest
import tensorflow as tf

import xlnet_tf
from tests import support
from tests.support import TINY
from xlnet_tf import XLNetBackbone, XLNetClassifier, XLNetError
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.views import evenly_spaced
from xlnet_tf.checkpoints.weights import is_adapter, merged_arrays, named_weights, restore
from xlnet_tf.model.adapting import LORA_ATTENTION, LORA_FEED_FORWARD
from xlnet_tf.model.fast.cpu_fusion import fused_on_a_cpu

INPUTS = {"token_ids": np.random.default_rng(0).integers(9, 500, (2, 7))}
ALL = [*LORA_ATTENTION, *LORA_FEED_FORWARD]


def assert_close(first, second):
    np.testing.assert_allclose(first.numpy(), second.numpy(), rtol=0, atol=1e-5)


def move_adapters(model):
    """Stands in for training."""
    random = np.random.default_rng(0)
    for name, weight in named_weights(model).items():
        if is_adapter(name):
            weight.assign_add(random.normal(0, 0.02, weight.shape))


def trained_names(model):
    return {name for name, weight in named_weights(model).items() if weight.trainable}


def test_adapters_start_as_no_change_and_merge_into_the_same_logits(tmp_path):
    config = dataclasses.replace(TINY, d_model=256)  # Wide enough for fusion.
    options = {"init_std": 0.05, "skip_padding": True, "fuse": fused_on_a_cpu}
    model, plain = (XLNetClassifier(XLNetBackbone(config, **options), 3) for _ in range(2))
    model.backbone.enable_lora(4, ALL)
    assert_close(model(INPUTS), plain(INPUTS))

    move_adapters(model)
    assert np.abs(model(INPUTS) - plain(INPUTS)).max() > 1e-2
    restore(named_weights(plain), Checkpoint.write(tmp_path / "merged", merged_arrays(model)))
    assert_close(model(INPUTS), plain(INPUTS))
    both_ways = INPUTS | {"backward": np.array([False, True])}
    assert_close(model.backbone(both_ways)["hidden"], plain.backbone(both_ways)["hidden"])


def test_only_the_adapters_of_unfrozen_layers_are_trained_and_each_has_a_gradient():
    backbone = XLNetBackbone(TINY, remat=True)
    backbone.freeze_layers(1)
    assert {name.split("/")[2] for name in trained_names(backbone)} == {"layer_1"}
    backbone.enable_lora(2)
    assert trained_names(backbone) == {
        f"model/transformer/layer_1/rel_attn/{matrix}/lora_{factor}"
        for matrix in "qkvro"
        for factor in "ab"
    }
    move_adapters(backbone)
    with tf.GradientTape() as tape:
        value = backbone(INPUTS)["hidden"][0, 0, 0]
    assert all(np.any(gradient) for gradient in tape.gradient(value, backbone.trainable_weights))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda backbone: backbone.enable_lora(33), "from 1 to the model's width, 32"),
        (lambda backbone: backbone.enable_lora(2, ["querry"]), "Did you mean 'query'"),
        (lambda backbone: [backbone.enable_lora(2) for _ in range(2)], "adapters already"),
        (lambda backbone: (backbone.freeze_layers(2), backbone.enable_lora(2)), "no matrix"),
        (lambda backbone: backbone.freeze_layers(3), "from 0 to the model's 2"),
        (lambda backbone: backbone.quantize("int8"), "when it is exported"),
    ],
)
def test_mistakes_are_refused(mistake, message):
    with pytest.raises(XLNetError, match=message):
        mistake(XLNetBackbone(TINY))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Skipping variable loading for optimizer")
def test_keras_nlp_trains_adapters_and_every_way_of_saving_merges_them(tiny_release, tmp_path):
    from xlnet_tf import hub

    def new():
        return hub.XLNetTextClassifier.from_checkpoint(tiny_release, 2, preprocessor=None)

    model = new()
    with pytest.raises(XLNetError, match="when it is exported"):
        model.quantize("int8")
    model.backbone.enable_lora(2)
    before = {name: weight.numpy() for name, weight in named_weights(model).items()}
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(0.02), loss, run_eagerly=True)
    model.fit(INPUTS, np.array([0, 1]), epochs=2, verbose=0)
    moved = {name for name, w in named_weights(model).items() if np.any(w.numpy() != before[name])}
    assert moved == trained_names(model)
    assert sum(map(is_adapter, moved)) == 20 == len(model.backbone.trainable_weights)

    model.save(tmp_path / "model.keras")
    model.save_to_preset(tmp_path / "preset")
    xlnet_tf.save(model, tmp_path / "folder", xlnet_tf.XLNetTokenizer.from_checkpoint(tiny_release))
    logits = model(INPUTS)
    assert_close(keras.saving.load_model(tmp_path / "model.keras")(INPUTS), logits)
    for name in ("model.keras", "preset", "folder"):
        assert_close(XLNetClassifier.from_checkpoint(tmp_path / name)(INPUTS), logits)

    model.backbone.save_lora_weights(tmp_path / "own.lora.h5")
    other = new().backbone
    other.load_lora_weights(tmp_path / "own.lora.h5")
    assert_close(other(INPUTS)["hidden"], model.backbone(INPUTS)["hidden"])
    model.load_weights(tmp_path / "model.keras")  # The adapters must not then count twice.
    assert_close(model(INPUTS), logits)


def test_fewer_layers_are_evenly_spaced_and_keep_their_own_biases(tiny_vocabulary, tmp_path):
    assert [evenly_spaced(n, 12) for n in (1, 2, 6)] == [[0], [0, 11], [0, 2, 4, 7, 9, 11]]
    support.write_release(tmp_path, tiny_vocabulary, dataclasses.replace(TINY, n_layer=3))
    whole = XLNetBackbone.from_checkpoint(tmp_path)
    fewer = XLNetClassifier.from_checkpoint(tmp_path, 2, keep_layers=2).backbone
    assert fewer.config.n_layer == 2
    for new, old in enumerate([0, 2]):
        np.testing.assert_equal(fewer.blocks[new].get_weights(), whole.blocks[old].get_weights())
        np.testing.assert_array_equal(
            fewer.biases.of_layer(new)[:3], whole.biases.of_layer(old)[:3]
        )
        np.testing.assert_array_equal(fewer.biases.of_layer(new)[3], whole.biases.of_layer(old)[3])
    with pytest.raises(XLNetError, match="from 1 to the model's 3"):
        XLNetBackbone.from_checkpoint(tmp_path, keep_layers=4)
