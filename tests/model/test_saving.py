"""`xlnet_tf.save`: a classifier from Keras as a model folder."""

import keras
import numpy as np
import pytest

import xlnet_tf
from run_scripts.__main__ import command
from tests import support
from tests.job_support import write_table
from tests.parity.cases import assert_close
from xlnet_tf import XLNetBackbone, XLNetClassifier, XLNetError, XLNetTokenizer
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.locate import locate
from xlnet_tf.tasks.classification.long_text import LongTextClassifier

pytestmark = pytest.mark.slow

TEXTS = ["The Class defines a Method, and binds its name. " * 3, "a loop", ""]


@pytest.fixture(scope="module")
def tokenizer(tiny_release):
    return XLNetTokenizer.from_checkpoint(tiny_release, uncased=True)


@pytest.fixture(scope="module")
def new(tiny_release):
    def make(num_classes=2, **options):
        return XLNetClassifier.from_checkpoint(tiny_release, num_classes, init_std=0.3, **options)

    return make


@pytest.fixture(scope="module")
def classifier(new):
    return new(3, summary_type="mean", use_summ_proj=False, clamp_len=3)


@pytest.fixture(scope="module")
def saved(classifier, tokenizer, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved")
    labels, length = np.array([7, 8, 9]), np.int64(12)
    xlnet_tf.save(classifier, path, tokenizer, labels, max_seq_length=length, pair=np.True_)
    return path


def logits_of(path, inputs):
    return [answer["logits"] for answer in xlnet_tf.load(path).predict(inputs)]


def test_the_folder_predicts_the_same(classifier, tokenizer, saved):
    expected = classifier(tokenizer(TEXTS, TEXTS[::-1], max_seq_length=12))
    assert_close(expected, logits_of(saved, list(zip(TEXTS, TEXTS[::-1], strict=True))), 1e-5)


@pytest.mark.any_backend
def test_it_comes_back_with_its_head_and_saves_as_it_was(classifier, tokenizer, saved, tmp_path):
    loaded = XLNetClassifier.from_checkpoint(saved)
    assert (loaded.labels, loaded.max_seq_length) == (("7", "8", "9"), 12)
    inputs = tokenizer(TEXTS, max_seq_length=12)
    assert_close(loaded(inputs), keras.ops.convert_to_numpy(classifier(inputs)), 0)
    xlnet_tf.save(loaded, tmp_path, XLNetTokenizer.from_checkpoint(saved))
    assert support.read_json(tmp_path / "task.json") == support.read_json(saved / "task.json")


def test_a_new_head_inherits_what_shapes_the_outputs(saved):
    def shaping(**options):
        model = XLNetClassifier.from_checkpoint(saved, **options)
        config = model.get_config() | {"clamp_len": model.backbone.options.clamp_len}
        return [config[name] for name in (*given, "labels", "pair")]

    given = {"summary_type": "first", "use_summ_proj": True, "clamp_len": -1, "max_seq_length": 9}
    assert shaping(num_classes=3) == ["mean", False, 3, 12, (), None]
    assert shaping(num_classes=3, **given) == [*given.values(), (), None]
    with pytest.raises(XLNetError, match="add num_classes=3 for a new one"):
        shaping(labels=[9, 8, 7])


def test_fine_tuning_goes_on_with_its_head(saved, tmp_path):
    rows = [[text, text, label] for text, label in zip("abc", "789", strict=True)]
    write_table(data := tmp_path / "train.csv", ["text", "other", "label"], rows)
    paths = {"init_checkpoint": saved, "model_dir": tmp_path / "run", "train_file": data}
    training = {"do_train": True, "train_steps": 1, "learning_rate": 1e-9, "global_batch_size": 2}
    summary = {"summary_type": "mean", "use_summ_proj": False}
    support.run(command("run_classifier"), **paths, **training, **summary, text_pair_column="other")
    name = "model/classification_custom/logit/kernel"
    assert_close(locate(tmp_path / "run").read(name), locate(saved).read(name), 1e-6)


@pytest.mark.parametrize(
    ("outputs", "options", "label"),
    [
        (1, {"is_regression": True}, pytest.approx(5, abs=1e-5)),
        (1, {"labels": ["spam"], "multi_label": True}, ["spam"]),
        (2, {"multi_label": True}, ["0", "1"]),
        (2, {"labels": [False, True], "predict_threshold": -1}, True),
        (2, {"labels": np.array([3, 7]), "multi_label": True}, [3, 7]),
        (2, {"labels": ["3", "7"]}, "3"),
        (2, {"is_regression": True}, pytest.approx([5, 5], abs=1e-5)),
        (2, {"labels": ["no", "yes"], "predict_threshold": np.float32(-1)}, "yes"),
    ],
)
def test_the_options_say_what_the_outputs_mean(new, tokenizer, tmp_path, outputs, options, label):
    model = new(outputs)
    model.logit.set_weights([np.zeros(model.logit.kernel.shape), np.full(outputs, 5.0)])
    xlnet_tf.save(model, tmp_path, tokenizer, **options)
    assert xlnet_tf.load(tmp_path).predict(["a"])[0]["label"] == label


def test_labels_keep_their_type_through_a_keras_file(saved, tokenizer, tmp_path):
    XLNetClassifier.from_checkpoint(saved).save(path := tmp_path / "model.keras")
    assert xlnet_tf.describe(path)["labels"] == [7, 8, 9]
    xlnet_tf.save(model := keras.saving.load_model(path), tmp_path / "same", tokenizer)
    assert list(xlnet_tf.load(tmp_path / "same").labels) == [7, 8, 9]
    model.labels = ("a", "b", "c")
    xlnet_tf.save(model, tmp_path / "renamed", tokenizer)
    assert list(xlnet_tf.load(tmp_path / "renamed").labels) == ["a", "b", "c"]


def test_several_unscaled_numbers_stay_numbers(new, tokenizer, tmp_path):
    xlnet_tf.save(model := new(2), tmp_path / "first", tokenizer, is_regression=True)
    xlnet_tf.save(XLNetClassifier.from_checkpoint(tmp_path / "first"), tmp_path / "next", tokenizer)
    [answer] = xlnet_tf.load(tmp_path / "next").predict(["a"])
    assert_close(model(tokenizer(["a"]))[0], answer["label"], 1e-5)


def test_a_bare_backbone_becomes_a_model_folder(classifier, tokenizer, tmp_path):
    with pytest.raises(XLNetError, match="labels is for a classifier"):
        xlnet_tf.save(classifier.backbone, tmp_path, tokenizer, labels=["a"])
    xlnet_tf.save(classifier.backbone, tmp_path, tokenizer)
    inputs = XLNetTokenizer.from_checkpoint(tmp_path)(TEXTS, max_seq_length=12)
    expected = classifier.backbone(tokenizer(TEXTS, max_seq_length=12))["hidden"].numpy()
    assert_close(XLNetBackbone.from_checkpoint(tmp_path)(inputs)["hidden"], expected, 0)
    rows = [{"text": "a", "label": "x"}, {"text": "b", "label": "y"}]
    paths = {"init_checkpoint": tmp_path, "model_dir": tmp_path / "run"}
    run = xlnet_tf.fine_tune("classification", rows, train_steps=1, **paths)
    assert XLNetTokenizer.from_checkpoint(run).uncased


def test_weights_that_hold_nan_are_not_saved(new, tokenizer, tmp_path):
    model = new(2)
    model.logit.bias.assign([0, np.nan])
    with pytest.raises(XLNetError, match=r"NaN or infinity in its weight .*logit/bias"):
        xlnet_tf.save(model, tmp_path, tokenizer)


def test_a_reader_of_segments_stays_one(tiny_release, tokenizer, tmp_path):
    backbone = XLNetBackbone.from_checkpoint(tiny_release, mem_len=9, reuse_len=6, init_std=0.3)
    xlnet_tf.save(model := LongTextClassifier(backbone, 2), tmp_path, tokenizer)
    assert_close(model(tokenizer(TEXTS)), logits_of(tmp_path, TEXTS), 1e-5)


@pytest.mark.parametrize(
    ("message", "arguments"),
    [
        ("tokenizer must be the XLNetTokenizer", {"tokenizer": None}),
        ("must be the path of a folder", {"model_dir": ""}),
        ("takes an XLNetClassifier", {"classifier": "runs/sst-2"}),
        ("2 labels for 3 outputs", {"labels": ["a", "b"]}),
        ("each class once", {"labels": [1, "1", 2]}),
        ("in the order of the logits", {"labels": {"a", "b", "c"}}),
        ("string or an integer, not None", {"labels": ["a", None, "c"]}),
        ("is_regression=True contradicts", {"is_regression": True, "labels": ["a", "b", "c"]}),
        ("max_seq_length must be at least 5", {"max_seq_length": 2}),
    ],
)
def test_a_mistake_is_named(classifier, tokenizer, tmp_path, message, arguments):
    usual = {"classifier": classifier, "model_dir": tmp_path, "tokenizer": tokenizer}
    with pytest.raises(XLNetError, match=message):
        xlnet_tf.save(**usual | arguments)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("option", [{"attn_type": "uni"}, {"bi_data": True}, {"segments": False}])
def test_what_a_folder_cannot_express_is_refused(new, tokenizer, tmp_path, option):
    with pytest.raises(XLNetError, match=f"cannot express {next(iter(option))}="):
        xlnet_tf.save(new(**option), tmp_path, tokenizer)


def test_a_subclass_that_computes_something_else_is_refused(classifier, tokenizer, tmp_path):
    class Doubled(XLNetClassifier):
        def call(self, inputs):
            return 2 * super().call(inputs)

    with pytest.raises(XLNetError, match="Doubled has its own `call`"):
        xlnet_tf.save(Doubled(classifier.backbone, 2), tmp_path, tokenizer)


def test_a_model_is_never_overwritten(classifier, tokenizer, saved):
    with pytest.raises(XLNetError, match="Give a new or empty model_dir"):
        xlnet_tf.save(classifier, saved, tokenizer)
    assert XLNetClassifier.from_checkpoint(saved).labels == ("7", "8", "9")


def test_an_interrupted_save_leaves_nothing(classifier, tokenizer, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "write", interrupt)
    with pytest.raises(KeyboardInterrupt):
        xlnet_tf.save(classifier, tmp_path, tokenizer)
    assert not list(tmp_path.iterdir())
