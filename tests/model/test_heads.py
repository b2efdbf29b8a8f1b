"""What every head makes of its inputs' names, and the language model's own weight."""

import keras
import numpy as np
import pytest

from tests.parity.cases import assert_close
from tests.support import ROOT
from xlnet_tf import XLNetBackbone, XLNetClassifier, XLNetError, XLNetTokenizer
from xlnet_tf.checkpoints.locate import locate
from xlnet_tf.model.language_model import XLNetLanguageModel
from xlnet_tf.tasks.classification.long_text import LongTextClassifier
from xlnet_tf.tasks.race.model import XLNetMultipleChoice
from xlnet_tf.tasks.squad.model import XLNetSpanFinder
from xlnet_tf.tasks.tagging.model import XLNetTagger

pytestmark = pytest.mark.filterwarnings("error:The model ignores")

HEADS = {
    "classifier": lambda backbone: XLNetClassifier(backbone, 2),
    "long_text": lambda backbone: LongTextClassifier(backbone, 2),
    "tagger": lambda backbone: XLNetTagger(backbone, 3),
    "choice": XLNetMultipleChoice,
    "span": XLNetSpanFinder,
}


@pytest.fixture(scope="module")
def backbone(tiny_release):
    return XLNetBackbone.from_checkpoint(tiny_release, init_std=0.3, mem_len=4, reuse_len=16)


@pytest.fixture(scope="module")
def inputs(tiny_release):
    return XLNetTokenizer.from_checkpoint(tiny_release)(["a loop", "a name"], ["it", "if"], 16)


def assert_same(first, second):
    keras.tree.map_structure(np.testing.assert_array_equal, first, second)


@pytest.mark.parametrize("name", HEADS)
def test_transformers_names_are_read_and_others_are_refused_if_they_could_matter(
    backbone, inputs, name
):
    model = HEADS[name](backbone)
    ours = {key: values[None] if name == "choice" else values for key, values in inputs.items()}
    theirs = {
        "input_ids": ours["token_ids"],
        "token_type_ids": ours["segment_ids"],
        "attention_mask": ours["padding_mask"].astype(np.int64),
    }
    assert_same(model(theirs), expected := model(ours))
    rows = np.zeros(len(ours["token_ids"]), np.int32)
    for key, value in {"pad_mask": ours["padding_mask"], "backward": rows}.items():
        with pytest.raises(XLNetError, match=f"cannot use the input {key}, .* reads token_ids"):
            model(ours | {key: value})
    for key, value in {"labels": ours["token_ids"], "id": rows}.items():
        with pytest.warns(UserWarning, match=f"ignores the input {key}"):
            assert_same(model(ours | {key: value}), expected)
    with pytest.raises(XLNetError, match='a dict that has "token_ids"'):
        model(ours["token_ids"])


@pytest.mark.any_backend
def test_of_two_masks_both_must_show_a_token(backbone, inputs):
    model, real = XLNetClassifier(backbone, 2), inputs["padding_mask"]
    other = np.broadcast_to(np.arange(16) != 1, real.shape)
    both = inputs | {"padding_mask": real.astype(np.int32), "attention_mask": other}
    assert_same(model(both), model(inputs | {"padding_mask": real & other}))


def test_a_mask_of_queries_by_keys_is_no_padding_mask(backbone, inputs):
    model = XLNetClassifier(backbone, 2)
    with pytest.raises(XLNetError, match=r"the input attention_mask, of shape \[2, 16, 16\]"):
        model(inputs | {"attention_mask": np.zeros((2, 16, 16))})


def test_the_span_head_takes_its_targets_and_padding_on_the_left(backbone, inputs):
    model = XLNetSpanFinder(backbone)
    targets = dict.fromkeys(["start", "end", "no_answer"], np.int32([0, 1]))
    right = model(inputs | targets)
    left = model({k: np.roll(x, 3, 1) for k, x in inputs.items()} | {"start": targets["start"] + 3})
    assert_close(left["no_answer_logit"], right["no_answer_logit"], 1e-5)
    for name in ("start_log_probs", "end_log_probs"):
        assert_close(np.exp(np.roll(left[name], -3, 1)), np.exp(right[name]), 1e-5)


@pytest.mark.parametrize("name", ["classifier", "long_text"])
def test_the_logits_are_made_of_the_pooled_vector(backbone, tiny_release, name):
    model = HEADS[name](backbone)
    inputs = XLNetTokenizer.from_checkpoint(tiny_release)(["a loop", "a name " * 20], None, 48)
    assert_close(model.logit(model.pooled(inputs)), model(inputs), 1e-5)


def test_a_language_model_loads_its_output_bias(tiny_release):
    stored = locate(tiny_release).read("model/lm_loss/bias")
    assert stored.any()
    assert_close(XLNetLanguageModel.from_checkpoint(tiny_release).output_layer.bias, stored, 0)
    with pytest.raises(XLNetError, match="is not a language model"):
        XLNetLanguageModel.from_checkpoint(ROOT / "tests/samples/model_v1")
