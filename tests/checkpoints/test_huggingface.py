"""Hugging Face's files without transformers; tests/parity/test_transformers.py has it."""

import dataclasses
import itertools
import json
import shutil
import sys
import uuid

import numpy as np
import pytest

import xlnet_tf
from tests import support
from tests.checkpoints.support import (
    LFS_POINTER,
    SQUARE,
    WEIGHTS,
    assert_same_weights,
    change_config,
    change_tensors,
    cut_off,
    entries,
    weights_of,
)
from xlnet_tf.checkpoints import folder, transformers_config
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.huggingface import names
from xlnet_tf.checkpoints.locate import locate
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.errors import XLNetError

BIAS = "transformer.layer.1.rel_attn.r_w_bias"


def test_the_folder_its_weights_file_and_its_zip_all_load(hf_folder, square_release, tmp_path):
    packed = shutil.make_archive(tmp_path / "hf", "zip", hf_folder)
    for path in (hf_folder, hf_folder / WEIGHTS, packed):
        assert_same_weights(path, square_release)
        assert ModelSource.open(path).config == SQUARE


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("added_tokens.json", {"[E1]": 500}),
        (
            "tokenizer.json",
            {"added_tokens": [{"id": 3, "content": "<cls>"}, {"id": 500, "content": "[E1]"}]},
        ),
        ("tokenizer_config.json", {"added_tokens_decoder": {"500": {"content": "[E1]"}}}),
    ],
)
def test_added_tokens_are_read_from_any_of_their_files(hf_folder, name, content):
    table = np.zeros((501, SQUARE.d_model), np.float32)
    resized = {"transformer.word_embedding.weight": table, "lm_loss.bias": table[:, 0].copy()}
    change_tensors(hf_folder, resized | {"lm_loss.weight": None})
    change_config(hf_folder, vocab_size=501)
    (hf_folder / name).write_text(json.dumps(content))
    assert xlnet_tf.XLNetBackbone.from_checkpoint(hf_folder).config.n_token == 501
    assert xlnet_tf.XLNetTokenizer.from_checkpoint(hf_folder).encode("[E1]") == [500]


def test_an_added_token_that_is_a_piece_already_is_refused_and_its_ids_still_work(hf_folder):
    (hf_folder / "added_tokens.json").write_text(json.dumps({"e": 20}))
    with pytest.raises(XLNetError, match=r"a piece already: e\. Use transformers' tokenizer"):
        xlnet_tf.XLNetTokenizer.from_checkpoint(hf_folder)
    backbone = xlnet_tf.XLNetBackbone.from_checkpoint(hf_folder)
    assert backbone({"token_ids": np.array([[20]])})["hidden"].shape[1] == 1


def test_a_config_of_transformers_is_read():
    found = folder.read_config(support.ROOT / "tests/cases/transformers-config.json")
    assert (found.n_token, found.d_inner, found.ff_activation) == (32000, 96, "gelu_exact")


def test_it_is_written_to_and_read_from_a_remote_path(square_release):
    remote = f"ram://{uuid.uuid4().hex}/hf"
    xlnet_tf.convert(square_release, remote, output_format="huggingface")
    assert_same_weights(remote, square_release)


def test_a_folder_is_converted_once_and_again_when_it_changes(hf_folder, cache):
    before = sorted(hf_folder.iterdir())
    assert locate(hf_folder).prefix == locate(hf_folder).prefix
    assert len(entries(cache)) == 1
    change_tensors(hf_folder, {"lm_loss.bias": np.full(500, 7, np.float32)})
    assert set(weights_of(hf_folder)["model/lm_loss/bias"]) == {7}
    assert sorted(hf_folder.iterdir()) == before


def test_shared_biases_and_absent_weights_survive_a_round_trip(square_release, tmp_path):
    weights = {
        name: weight[0] if name.endswith(("r_w_bias", "r_r_bias")) else weight
        for name, weight in weights_of(square_release).items()
        if not name.endswith(("mask_emb", "seg_embed", "r_s_bias"))
    }
    tied, hf_folder = dataclasses.replace(SQUARE, untie_r=False), tmp_path / "hf"
    Checkpoint.write(tmp_path / "tied/model.ckpt", weights)
    vocabulary = (square_release / "spiece.model").read_bytes()
    folder.write_description(tmp_path / "tied", tied, vocabulary, None)
    xlnet_tf.convert(tmp_path / "tied", hf_folder, output_format="huggingface")
    assert_same_weights(hf_folder, tmp_path / "tied")
    assert ModelSource.open(hf_folder).config == tied

    change_tensors(hf_folder, {BIAS: np.ones((4, 8), np.float32)})  # As training there would.
    assert ModelSource.open(hf_folder).config.untie_r
    first, second = weights_of(hf_folder)["model/transformer/r_w_bias"]
    np.testing.assert_array_equal(first, weights["model/transformer/r_w_bias"])
    np.testing.assert_array_equal(second, 1)


def test_the_published_config_and_index_agree_with_the_table(shared, tmp_path):
    official = shared / "data/official"
    shutil.copyfile(official / "hf_base_config.json", tmp_path / "config.json")
    base = folder.read_config(official / "base_config.json")
    ours = transformers_config.to_ours(transformers_config.read(str(tmp_path), "base"), "base")
    assert ours == dataclasses.replace(base, ff_activation="gelu_exact")
    assert transformers_config.to_theirs(base)["ff_activation"] == "gelu_new"
    shapes = Checkpoint(official / "base.ckpt").shapes
    backbone = {name: shape for name, shape in shapes.items() if "/transformer/" in name}
    assert {link.ours: link.shape for link in names.backbone_links(base)} == backbone


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "bert"}, "model_type 'bert'"),
        ({"attn_type": "uni"}, "attn_type 'uni'"),
        ({"layer_norm_eps": 1e-5}, "layer_norm_eps 1e-05"),
        ({"ff_activation": "silu"}, "ff_activation 'silu'"),
        ({"n_layer": 1}, "weights for 2 layers, and its config says 1"),
        ({"n_layer": 1000}, "weights for 2 layers"),
        ({"n_head": 0}, "config.json: n_head must be at least 1"),
        ({"d_model": "32"}, "config.json: d_model must be of type int"),
        ({"vocab_size": 32000}, r"word_embedding.weight is \[500, 32\], and should be \[32000"),
    ],
)
def test_a_config_that_would_give_other_numbers_is_refused(hf_folder, cache, changes, message):
    change_config(hf_folder, **changes)
    with pytest.raises(XLNetError, match=message):
        locate(hf_folder)
    assert not entries(cache)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({BIAS: None}, f"lacks the weight {BIAS}"),
        ({BIAS: np.zeros((4, 8), np.int8)}, "only float weights"),
        ({"lm_loss.weight": np.zeros((500, 32), np.float32)}, "not its embedding table"),
    ],
)
def test_weights_that_do_not_fit_are_refused(hf_folder, changes, message):
    change_tensors(hf_folder, changes)
    with pytest.raises(XLNetError, match=message):
        locate(hf_folder)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"id2label": {"0": "a"}}, "id2label must name the head's 2 outputs"),
        ({"summary_activation": "tanh"}, "both a projection and tanh, or neither"),
    ],
)
def test_a_head_that_we_cannot_run_is_reported_and_left_out(hf_folder, caplog, changes, message):
    head = {"logits_proj.weight": np.ones((2, 32), "f"), "logits_proj.bias": np.ones(2, "f")}
    change_tensors(hf_folder, head)
    change_config(hf_folder, **{"summary_use_proj": False, "summary_activation": None} | changes)
    assert ModelSource.open(hf_folder).task is None
    assert message in caplog.text
    with pytest.raises(XLNetError, match=message):
        xlnet_tf.load(hf_folder)


def test_a_tagger_that_names_a_tag_twice_is_refused(hf_folder):
    head = {"classifier.weight": np.ones((3, 32), "f"), "classifier.bias": np.ones(3, "f")}
    change_tensors(hf_folder, head)
    change_config(hf_folder, id2label=dict(enumerate(["O", "B-PER", "B-PER"])))
    with pytest.raises(XLNetError, match="names a tag twice"):
        xlnet_tf.load(hf_folder)


def test_a_head_with_further_layers_is_not_run_without_them(hf_folder):
    head = {"classifier.weight": np.ones((2, 32), "f"), "classifier.bias": np.ones(2, "f")}
    change_tensors(hf_folder, head | {"crf.transitions": np.eye(2, dtype="f")})
    with pytest.raises(XLNetError, match=r"no head here uses: crf\.transitions"):
        xlnet_tf.load(hf_folder)


def test_weights_that_hold_nan_are_refused(hf_folder, tmp_path):
    change_tensors(hf_folder, {BIAS: np.full((4, 8), np.nan, np.float32)})
    with pytest.raises(XLNetError, match="NaN or infinity in its weight"):
        xlnet_tf.XLNetBackbone.from_checkpoint(hf_folder)
    with pytest.raises(XLNetError, match="NaN or infinity in its weight"):
        xlnet_tf.convert(hf_folder, tmp_path / "copy")


def test_any_value_in_the_config_loads_or_gets_a_plain_error(hf_folder):
    head = {"logits_proj.weight": np.ones((2, 32), "f"), "logits_proj.bias": np.ones(2, "f")}
    change_tensors(hf_folder, head)
    change_config(hf_folder, summary_use_proj=False, summary_activation=None, summary_type="last")
    change_config(hf_folder, id2label=None, problem_type=None)
    good, refused = support.read_json(hf_folder / "config.json"), 0
    for key, value in itertools.product(good, [None, -1, 0.5, "x", ["x"], {"0": []}]):
        change_config(hf_folder, **good | {key: value})
        try:
            assert ModelSource.open(hf_folder).config == SQUARE
        except XLNetError:
            refused += 1
    assert refused > 50


def test_weights_that_are_left_out_are_reported(hf_folder, caplog):
    change_tensors(hf_folder, {"qa_outputs.bias": np.zeros(2, np.float32)})
    assert ModelSource.open(hf_folder).task is None
    assert "no head here uses: qa_outputs.bias" in caplog.text


@pytest.mark.parametrize("name", [WEIGHTS, "config.json", "tokenizer_config.json"])
def test_a_pointer_or_a_cut_off_file_is_named(hf_folder, name):
    cut_off(hf_folder / name)
    with pytest.raises(XLNetError, match=f"{name} is (cut off|not valid JSON)"):
        locate(hf_folder)
    (hf_folder / name).write_bytes(LFS_POINTER)
    with pytest.raises(XLNetError, match=f"{name} is a Git LFS pointer"):
        locate(hf_folder)


@pytest.mark.parametrize("content", [[], {"weight_map": {}}, {"weight_map": {"a": "../other"}}])
def test_a_list_of_shards_must_name_files_beside_it(hf_folder, content):
    (hf_folder / WEIGHTS).unlink()
    (hf_folder / f"{WEIGHTS}.index.json").write_text(json.dumps(content))
    with pytest.raises(XLNetError, match="must name files beside it"):
        locate(hf_folder)


def test_a_tokenizer_of_another_kind_is_refused(hf_folder):
    (hf_folder / "spiece.model").unlink()
    (hf_folder / "tokenizer.json").write_text(json.dumps({"model": {"vocab": {"the": 0}}}))
    with pytest.raises(XLNetError, match="not an XLNet tokenizer"):
        locate(hf_folder)


def test_a_pickle_of_tensors_without_plain_values_is_refused(hf_folder):
    torch = pytest.importorskip("torch")
    (hf_folder / WEIGHTS).unlink()
    for tensor in (torch.eye(2).to_sparse(), torch.empty(2, device="meta")):
        torch.save({BIAS: tensor}, hf_folder / "pytorch_model.bin")
        with pytest.raises(XLNetError, match="sparse, or was saved without its values"):
            locate(hf_folder)


def test_a_pickle_without_pytorch_names_the_extra(hf_folder, monkeypatch):
    (hf_folder / WEIGHTS).rename(hf_folder / "pytorch_model.bin")
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(XLNetError, match=r"xlnet-tf\[torch\]"):
        locate(hf_folder)
