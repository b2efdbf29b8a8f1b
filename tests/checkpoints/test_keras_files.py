"""`.keras` files and presets as models. The samples, from version 0.1.0, are never made again."""

import json
import shutil
import zipfile

import h5py
import keras
import keras_nlp
import numpy as np
import pytest

import xlnet_tf
from run_scripts.__main__ import command
from tests import support
from tests.parity.cases import assert_close
from xlnet_tf import XLNetBackbone, XLNetClassifier, XLNetError, XLNetTokenizer, files, hub
from xlnet_tf.checkpoints.locate import locate
from xlnet_tf.checkpoints.weights import named_weights
from xlnet_tf.model.language_model import XLNetLanguageModel

SAMPLES = support.ROOT / "tests/samples/keras_v1"
PLAIN, ZIPPED, PRESET = (
    SAMPLES / n for n in ("classifier.keras", "text_classifier.keras", "preset")
)
STORED = support.read_json(SAMPLES / "logits.json")
TEXTS = STORED["texts"]


@pytest.fixture(scope="module")
def tokenizer():
    return XLNetTokenizer.from_checkpoint(PRESET)


@pytest.fixture
def preset(tmp_path):
    """A copy of the sample, to change."""
    return shutil.copytree(PRESET, tmp_path / "preset")


def logits_of(path):
    return np.array([answer["logits"] for answer in xlnet_tf.load(path).predict(TEXTS)])


def assert_same_weights(path, model):
    checkpoint, weights = locate(path), named_weights(model)
    assert checkpoint.shapes.keys() - {"global_step"} == weights.keys()
    for name, weight in weights.items():
        np.testing.assert_array_equal(checkpoint.read(name), np.float32(weight.numpy()), name)


@pytest.mark.slow
@pytest.mark.parametrize("path", [ZIPPED, PRESET], ids=["file", "preset"])
def test_a_stored_text_classifier_predicts_what_it_did(path):
    opened = keras.saving.load_model if path.suffix else keras_nlp.models.TextClassifier.from_preset
    for model in (opened(str(path)), hub.XLNetTextClassifier.from_checkpoint(path)):
        assert_close(model(model.preprocessor(TEXTS)), STORED["text_classifier"], 1e-5)
    assert_close(logits_of(path), STORED["text_classifier"], 1e-5)


@pytest.mark.parametrize("opened", [keras.saving.load_model, XLNetClassifier.from_checkpoint])
def test_a_stored_classifier_predicts_what_it_did(tokenizer, opened):
    assert_close(opened(PLAIN)(tokenizer(TEXTS, max_seq_length=12)), STORED["classifier"], 1e-5)


def test_a_classifier_without_a_vocabulary_is_told_how_to_get_one(tokenizer, tmp_path):
    with pytest.raises(XLNetError, match=r"classifier.keras holds no vocabulary") as refusal:
        xlnet_tf.load(PLAIN)
    advice = str(refusal.value).partition("has one: ")[2]
    eval(advice, {"xlnet_tf": xlnet_tf, "FOLDER": tmp_path / "model", "TOKENIZER": tokenizer})
    assert_close(logits_of(tmp_path / "model")[-1], STORED["classifier"][-1], 1e-5)


def test_so_is_a_backbone(tiny_release, tiny_vocabulary, tmp_path):
    XLNetBackbone.from_checkpoint(tiny_release, clamp_len=5).save(path := tmp_path / "base.keras")
    with pytest.raises(XLNetError, match=r"xlnet-tf convert_checkpoint --model_dir=.*base.keras"):
        XLNetTokenizer.from_checkpoint(path)
    output = tmp_path / "model"
    paths = {"model_dir": path, "output_dir": output, "spiece_model_file": tiny_vocabulary}
    support.run(command("convert_checkpoint"), **paths)
    assert XLNetTokenizer.from_checkpoint(output).vocabulary_size == 500
    assert XLNetBackbone.from_checkpoint(output).options.clamp_len == 5


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_every_weight_gets_its_name(tiny_release, tmp_path, dtype):
    model = XLNetLanguageModel.from_checkpoint(tiny_release, dtype=dtype)
    model.save(tmp_path / "model.keras")
    assert_same_weights(tmp_path / "model.keras", model)


def test_a_backbone_s_preset_in_shards_keeps_its_tokenizer(tiny_release, tmp_path):
    backbone = hub.XLNetBackbone.from_checkpoint(tiny_release)
    backbone.save_to_preset(path := str(tmp_path / "base"), max_shard_size=6.1e-5)
    hub.XLNetTokenizer.from_checkpoint(tiny_release, uncased=True).save_to_preset(path)
    assert files.glob(f"{path}/model_00001.*")
    assert_same_weights(path, backbone)
    assert XLNetTokenizer.from_checkpoint(path).uncased


def test_it_is_converted_once_and_again_when_it_changes(preset, tmp_path):
    first = locate(preset).prefix
    (preset / "eval_results.json").write_text("{}")
    assert locate(preset).prefix == first
    path = shutil.copy(PLAIN, tmp_path / "model.keras")
    assert XLNetClassifier.from_checkpoint(path).num_classes == 2
    shutil.copy(ZIPPED, path)
    assert XLNetClassifier.from_checkpoint(path).num_classes == 3


def test_a_bucket_s_file_loads():
    files.write_bytes(path := "ram://keras_files/model.keras", ZIPPED.read_bytes())
    assert XLNetClassifier.from_checkpoint(path).num_classes == 3


def test_nothing_that_a_file_names_is_imported_or_called(preset, monkeypatch):
    task = support.read_json(preset / "task.json")
    task["config"]["backbone"] |= {"module": "this", "class_name": "s", "registered_name": None}
    (preset / "task.json").write_text(json.dumps(task))
    monkeypatch.setattr(keras.saving, "deserialize_keras_object", None)
    assert_close(logits_of(preset), STORED["text_classifier"], 1e-5)


def test_weights_that_lie_in_another_file_are_not_read(preset):
    (other := preset / "other").write_bytes(bytes(12))
    with h5py.File(preset / "task.weights.h5", "r+") as stored:
        del stored["layers/dense/vars/1"]
        stored.create_dataset("layers/dense/vars/1", (3,), "f4", external=[(other, 0, 12)])
    with pytest.raises(XLNetError, match="does not hold its own values"):
        locate(preset)


def test_a_foreign_model_is_refused(tmp_path):
    keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)]).save(tmp_path / "dense.keras")
    with pytest.raises(XLNetError, match="class 'Sequential', which is not from xlnet-tf"):
        locate(tmp_path / "dense.keras")


def test_a_causal_model_is_refused(tiny_release, tmp_path):
    XLNetBackbone.from_checkpoint(tiny_release, attn_type="uni").save(tmp_path / "uni.keras")
    with pytest.raises(XLNetError, match=r"uni.keras: .* cannot express attn_type='uni'"):
        locate(tmp_path / "uni.keras")


def test_damage_is_named(preset, tmp_path):
    (cut := tmp_path / "cut.keras").write_bytes(ZIPPED.read_bytes()[:9000])
    (preset / "model.weights.h5").write_bytes(b"not HDF5")
    for path in (cut, preset):
        with pytest.raises(XLNetError, match=f"{path.name} is cut off or damaged"):
            locate(path)
    with zipfile.ZipFile(empty := tmp_path / "empty.keras", "w") as archive:
        archive.writestr("other.txt", "")
    with pytest.raises(XLNetError, match=r"empty.keras: It has no config.json"):
        locate(empty)
