"""Embeddings in place of ids, attention weights, and models that are built to be restored."""

import numpy as np
import pytest
import tensorflow as tf

from tests.parity.cases import assert_close
from tests.support import TINY
from xlnet_tf import XLNetBackbone, XLNetClassifier, XLNetError
from xlnet_tf.model.fast.cpu_fusion import fused_on_a_cpu
from xlnet_tf.tasks.race.model import XLNetMultipleChoice
from xlnet_tf.tasks.tagging.model import XLNetTagger

IDS = np.random.default_rng(0).integers(9, 500, (4, 6)).astype(np.int32)
REAL = np.arange(6) < np.array([[6], [4], [5], [2]])


@pytest.fixture(scope="module")
def backbone():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("xlnet_tf.model.backbone._NARROWEST_FUSED", 0)
        return XLNetBackbone(TINY, init_std=0.3, skip_padding=True, fuse=fused_on_a_cpu)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("add_head", "shape", "read"),
    [
        (lambda backbone: XLNetClassifier(backbone, 3), (4, 6), ...),
        (lambda backbone: XLNetTagger(backbone, 3), (4, 6), REAL),
        (XLNetMultipleChoice, (2, 2, 6), ...),
    ],
    ids=["classifier", "tagger", "multiple choice"],
)
def test_embeddings_give_the_logits_and_the_gradient_of_their_ids(backbone, add_head, shape, read):
    model, ids, real = add_head(backbone), IDS.reshape(shape), REAL.reshape(shape)
    embeddings = tf.where(real[..., None], backbone.embeddings(ids), np.nan)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(embeddings)
        of_ids = model({"token_ids": ids, "padding_mask": real})[read]
        of_embeddings = model({"inputs_embeds": embeddings, "attention_mask": real})[read]
    assert_close(of_embeddings, of_ids)

    gradient = tape.gradient(of_embeddings, embeddings).numpy()
    by_id = np.zeros((TINY.n_token, TINY.d_model))
    np.add.at(by_id, ids, gradient)
    assert_close(by_id, tf.convert_to_tensor(tape.gradient(of_ids, backbone.embeddings.table)))
    assert np.abs(gradient[real]).max(-1).all()


def test_wrong_embeddings_are_refused(backbone):
    with pytest.raises(XLNetError, match="give only one"):
        backbone({"token_ids": IDS, "embeddings": backbone.embeddings(IDS)})
    with pytest.raises(XLNetError, match=r"embeddings must be \[B = 4, T = 6, D = 32\]"):
        backbone({"embeddings": np.zeros((4, 6, 31))})


def test_a_cut_last_layer_still_gives_every_token_s_attention_weights(backbone):
    inputs = {"token_ids": IDS, "padding_mask": REAL}
    whole = backbone(inputs, attention_weights=True)["attention_weights"]
    cut = backbone(inputs | {"output_positions": IDS[:, :1] * 0}, attention_weights=True)
    assert_close(cut["attention_weights"], whole)
    assert_close(np.sum(whole * REAL[:, None, None, None], -1), np.ones((4, 2, 2, 6)))


def test_a_model_with_stored_values_draws_nothing_and_does_not_store_that():
    model = XLNetClassifier(
        XLNetBackbone(TINY, stored=lambda name, shape: np.zeros(shape, np.float32)), 2
    )
    assert not any(np.any(w) for w in model.weights if not w.name.endswith("gamma"))
    assert np.any(XLNetBackbone.from_config(model.backbone.get_config()).embeddings.table)


@pytest.mark.slow
def test_a_head_on_a_loaded_backbone_is_drawn_anew(trained_classifier):
    trained = XLNetClassifier.from_checkpoint(trained_classifier)
    new = XLNetClassifier(trained.backbone, 2, "classification_sst-2")
    drawn = XLNetClassifier(XLNetBackbone(TINY), 2, "classification_sst-2")
    assert_close(new.logit.kernel, drawn.logit.kernel.numpy())
    assert np.any(new.logit.kernel.numpy() != trained.logit.kernel.numpy())
