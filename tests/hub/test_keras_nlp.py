import pickle
import shutil
import subprocess
import sys

import keras
import keras_nlp
import numpy as np
import pytest
import tensorflow as tf

import xlnet_tf
from tests.support import ROOT
from xlnet_tf import XLNetError, hub
from xlnet_tf.checkpoints import folder
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.weights import named_weights

TEXTS = ["The class defines a Method.", "a loop", "", "In 1994, ``names'' were <sep> bound. " * 9]
LABELS = ["class", "loop", "nothing", "names"]
IDS = {"token_ids": np.array([[20, 31, 42, 4, 3]]), "segment_ids": np.array([[0, 0, 1, 1, 2]])}


@pytest.fixture(scope="module")
def tokenizer(tiny_release):
    return hub.XLNetTokenizer.from_checkpoint(tiny_release, uncased=True)


@pytest.fixture(scope="module")
def trained(tiny_release, tokenizer):
    """A classifier that has learned TEXTS by heart."""
    keras.utils.set_random_seed(0)  # For the order of the rows.
    preprocessor = hub.XLNetTextClassifierPreprocessor(tokenizer, sequence_length=16)
    head = {"labels": LABELS, "activation": "softmax", "summary_type": "mean"}
    classifier = hub.XLNetTextClassifier.from_checkpoint(
        tiny_release, preprocessor=preprocessor, **head
    )
    classifier.optimizer.learning_rate = 5e-3
    classifier.fit(TEXTS * 100, LABELS * 100, batch_size=4, verbose=0)
    return classifier


def outputs(classifier):
    return classifier(classifier.preprocessor(TEXTS))


def test_the_tokenizer_gives_our_ids_eagerly_and_in_a_pipeline(tokenizer, tiny_release):
    ours = xlnet_tf.XLNetTokenizer.from_checkpoint(tiny_release, uncased=True)
    expected = list(map(ours.encode, TEXTS))
    assert tokenizer(TEXTS) == tokenizer.tokenize(TEXTS) == expected
    assert tokenizer(TEXTS[0]) == expected[0]
    strings = tf.data.Dataset.from_tensor_slices(TEXTS)
    assert [ids.numpy().tolist() for ids in strings.map(tokenizer)] == expected
    [batch] = strings.batch(4).map(tokenizer)
    assert batch.to_list() == expected
    assert tokenizer.detokenize(batch)[:3] == ["the class defines a method.", "a loop", ""]
    assert tokenizer.detokenize(expected[1]) == "a loop"


def test_the_tokenizer_describes_its_vocabulary(tokenizer):
    assert tokenizer.vocabulary_size() == len(tokenizer.get_vocabulary()) == 500
    assert tokenizer.token_to_id(tokenizer.id_to_token(77)) == 77
    assert (tokenizer.cls_token_id, tokenizer.sep_token) == (3, "<sep>")


@pytest.mark.parametrize("texts", [(TEXTS,), (TEXTS, TEXTS[::-1]), (TEXTS, TEXTS)])
def test_the_preprocessor_packs_as_training_does(tokenizer, texts):
    preprocessor = hub.XLNetTextClassifierPreprocessor(tokenizer, sequence_length=12)
    batch, labels = preprocessor(texts, y=[1, 2, 3, 4])
    assert labels == [1, 2, 3, 4]
    alone = [preprocessor(x=row) for row in zip(*texts, strict=True)]
    for name, values in tokenizer.plain(*texts, max_seq_length=12).items():
        np.testing.assert_array_equal(batch[name], values)
        np.testing.assert_array_equal([row[name] for row in alone], values)


def test_fit_learns_from_raw_strings(trained):
    assert trained.predict(TEXTS, verbose=0).argmax(1).tolist() == [0, 1, 2, 3]
    np.testing.assert_allclose(np.sum(outputs(trained), 1), 1, atol=1e-6)
    dataset = tf.data.Dataset.from_tensor_slices((TEXTS, [0, 1, 2, 0])).batch(2)
    assert trained.evaluate(dataset, verbose=0)[1] == 0.75


def test_labels_stand_for_their_positions(trained):
    names = ["class", "loop", "nothing", "class"]
    dataset = tf.data.Dataset.from_tensor_slices((TEXTS, names)).batch(2)
    assert trained.evaluate(dataset, verbose=0)[1] == 0.75
    assert trained.evaluate(np.array(TEXTS, object), np.array(names), verbose=0)[1] == 0.75
    assert trained.preprocess_samples(TEXTS, names)[1].numpy().tolist() == [0, 1, 2, 0]
    with pytest.raises(XLNetError, match=r"Unknown label 'lop'. Did you mean 'loop'"):
        trained.fit(TEXTS, LABELS, validation_data=(["a"], ["lop"]))
    with pytest.raises(XLNetError, match="mixes labels with None"):
        trained.evaluate(["a", "b"], ["loop", None])
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"Not among the labels.*lop"):
        trained.evaluate(tf.data.Dataset.from_tensors((["a"], ["lop"])), verbose=0)


def test_fit_names_the_classes_if_nothing_has(tiny_release):
    classifier = new_classifier(tiny_release, 2)
    with pytest.raises(XLNetError, match="4 different labels, and the head has 2"):
        classifier.fit(TEXTS, LABELS)
    with pytest.raises(XLNetError, match="The classes have no names"):
        classifier.fit(tf.data.Dataset.from_tensors((TEXTS, LABELS)))
    classifier.fit(TEXTS, ["yes", "no"] * 2, verbose=0)
    assert (classifier.labels, classifier.preprocessor.sequence_length) == (("no", "yes"), 8)


def new_classifier(release, *arguments, **options):
    classifier = hub.XLNetTextClassifier.from_checkpoint(
        release, *arguments, keep_layers=1, max_seq_length=8, summary_type="mean", **options
    )
    classifier.optimizer.learning_rate = 1e-2
    return classifier


def test_fit_learns_every_class_of_a_table_that_is_sorted_by_label(tiny_release):
    keras.utils.set_random_seed(0)
    classifier = new_classifier(tiny_release, 4)
    texts, labels = np.repeat(TEXTS, 100).tolist(), np.repeat(LABELS, 100).tolist()
    history = classifier.fit(texts, labels, 4, validation_split=0.25, verbose=0).history
    assert history["val_sparse_categorical_accuracy"] == [1.0]
    assert int(classifier.optimizer.iterations) == 75
    assert [classifier.labels[n] for n in classifier.predict(TEXTS, verbose=0).argmax(1)] == LABELS


def test_each_epoch_has_its_own_order_of_whole_rows(trained, monkeypatch):
    def datasets(**options):
        """Returns what keras-nlp is given to train on and to validate on."""
        monkeypatch.setattr(keras_nlp.models.Task, "fit", lambda _, x, **given: (x, given))
        keras.utils.set_random_seed(0)
        texts, labels = list(map(str, range(20))), ["class"] * 12 + ["loop"] * 8
        train, given = trained.fit((texts, texts), labels, 3, np.arange(20), **options)
        return train, given["validation_data"]

    def order(batches):
        pairs, _, weights = zip(*batches.unbatch().as_numpy_iterator(), strict=True)
        assert [tuple(map(int, pair)) for pair in pairs] == [(n, n) for n in weights]
        return list(weights)

    train, _ = datasets()
    first, second = order(train), order(train)
    assert sorted(first) == sorted(second) == list(range(20)) != first != second
    assert order(datasets()[0]) == first
    train, validation = datasets(shuffle=False, validation_split=0.25)
    assert order(train) == [*range(9), *range(12, 18)]
    assert order(validation) == [9, 10, 11, 18, 19]
    with pytest.raises(XLNetError, match="of 20 rows leaves none"):
        datasets(validation_split=0.99)
    with pytest.raises(XLNetError, match=r"same number of rows, not \[4, 3\]"):
        trained.fit(TEXTS, LABELS[:3])


@pytest.mark.parametrize(
    ("head", "targets"),
    [
        ({"num_classes": 1}, [[0.1], [0.9]]),
        ({"num_classes": 2, "multi_label": True}, [[1, 1], [0, 1]]),
        ({"num_classes": 2, "activation": "sigmoid"}, [[1, 1], [0, 0]]),
    ],
    ids=["a number", "several labels", "sigmoid"],
)
def test_the_default_loss_suits_the_head(tiny_release, head, targets):
    keras.utils.set_random_seed(0)
    classifier = new_classifier(tiny_release, dropout=0, dropatt=0, **head)
    classifier.fit(TEXTS[:2] * 200, targets * 200, batch_size=4, verbose=0)
    found = np.asarray(outputs(classifier))[:2]
    np.testing.assert_allclose(found > 0 if "multi_label" in head else found, targets, atol=0.15)


def test_a_number_that_is_no_plain_position_is_refused(trained):
    for target in (0.7, 4, -1):
        with pytest.raises(XLNetError, match=f"target {target} is not a class from 0 to 3"):
            trained.fit(TEXTS, [0, 1, 2, target])
    for labels in ([1, 2, 3], [True, False]):
        names = list(map(str, labels))
        model = hub.XLNetTextClassifier(
            trained.backbone, len(labels), trained.preprocessor, labels=names
        )
        for data in ((["a"], labels[:1]), (tf.data.Dataset.from_tensors((["a"], labels[:1])),)):
            with pytest.raises(XLNetError, match="Give the targets as strings"):
                model.fit(*data)
        assert model.preprocess_samples(["a"], names[:1])[1].numpy().tolist() == [0]


@pytest.mark.parametrize("name", ["folder", "preset", "model.keras"])
def test_however_it_is_saved_it_loads_with_its_labels(trained, tmp_path, name):
    savers = {"folder": lambda path: xlnet_tf.save(trained, path), "preset": trained.save_to_preset}
    savers.get(name, trained.save)(str(tmp_path / name))
    answers = xlnet_tf.load(tmp_path / name).predict(TEXTS)
    assert [answer["label"] for answer in answers] == LABELS
    np.testing.assert_allclose([a["probabilities"] for a in answers], outputs(trained), atol=1e-6)


def test_an_activation_is_saved_or_refused(trained, tmp_path):
    def save(activation):
        model = hub.XLNetTextClassifier(trained.backbone, 2, trained.preprocessor, activation)
        xlnet_tf.save(model, tmp_path)

    with pytest.raises(XLNetError, match="cannot express this head's activation, 'tanh'"):
        save("tanh")
    save("sigmoid")
    assert folder.read_task(tmp_path).settings["multi_label"]


def test_an_export_answers_in_python_and_in_a_fresh_session(trained, tmp_path):
    trained.export(export := str(tmp_path / "export"), verbose=False)
    inputs, expected = trained.preprocessor.tokenizer.plain(TEXTS, None, 16), outputs(trained)
    loaded = tf.saved_model.load(export)
    np.testing.assert_allclose(loaded.serve(inputs), expected, atol=1e-6)
    requests, answers = tmp_path / "requests", tmp_path / "answers"
    requests.write_bytes(pickle.dumps([(export, False, [("serving_default", inputs)])]))
    loader = ROOT / "tests/exports/session_loader.py"
    subprocess.run([sys.executable, loader, requests, answers], check=True)
    _, [[answer]] = pickle.loads(answers.read_bytes())
    np.testing.assert_allclose(answer["output_0"], expected, atol=1e-6)


def test_a_classifier_s_preset_loads_through_keras_nlp(trained, tmp_path):
    trained.save_to_preset(preset := str(tmp_path))
    loaded = keras_nlp.models.TextClassifier.from_preset(preset)
    assert isinstance(loaded, hub.XLNetTextClassifier)
    np.testing.assert_array_equal(outputs(loaded), outputs(trained))
    assert keras_nlp.tokenizers.Tokenizer.from_preset(preset)(
        TEXTS
    ) == trained.preprocessor.tokenizer(TEXTS)
    assert keras_nlp.models.TextClassifierPreprocessor.from_preset(preset).sequence_length == 16
    renewed = hub.XLNetTextClassifier.from_preset(preset, num_classes=2, preprocessor=None)
    assert renewed(IDS).shape == (1, 2)
    np.testing.assert_array_equal(renewed.backbone(IDS)["hidden"], trained.backbone(IDS)["hidden"])


def test_a_keras_file_holds_the_vocabulary_too(trained, tmp_path):
    trained.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(outputs(loaded), outputs(trained))


def test_a_backbone_s_preset_takes_options_and_a_new_head(tiny_release, tokenizer, tmp_path):
    hub.XLNetBackbone.from_checkpoint(tiny_release).save_to_preset(preset := str(tmp_path))
    tokenizer.save_to_preset(preset)
    expected = xlnet_tf.XLNetBackbone.from_checkpoint(tiny_release, mem_len=3)(IDS)
    found = keras_nlp.models.Backbone.from_preset(preset, mem_len=3)(IDS)
    np.testing.assert_equal(*({k: v.numpy() for k, v in x.items()} for x in (found, expected)))
    halved = keras_nlp.models.Backbone.from_preset(preset, dtype="mixed_bfloat16")
    assert halved(IDS)["hidden"].dtype == tf.bfloat16
    classifier = keras_nlp.models.TextClassifier.from_preset(preset, num_classes=3)
    before = classifier.backbone(IDS)["hidden"]
    np.testing.assert_array_equal(before, expected["hidden"])
    classifier.fit((TEXTS, TEXTS[::-1]), [0, 1, 2, 0], verbose=0)
    assert not np.array_equal(classifier.backbone(IDS)["hidden"], before)


def test_a_trained_model_folder_predicts_as_load_does(tiny_release, tmp_path):
    run = shutil.copytree(tiny_release, tmp_path / "run")
    head = {"head_scope": "classification_x", "summary_type": "first"}
    model = xlnet_tf.XLNetClassifier(xlnet_tf.XLNetBackbone.from_checkpoint(run), 3, **head)
    Checkpoint.write(folder.step_prefix(run, 1), named_weights(model))
    settings = {"labels": list("abc"), "uncased": True, "max_seq_length": 20, "clamp_len": 4}
    folder.write_task(run, folder.StoredTask("classification", settings | head))
    expected = [answer["logits"] for answer in xlnet_tf.load(run).predict(TEXTS)]
    found = outputs(hub.XLNetTextClassifier.from_checkpoint(run))
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_from_preset_opens_a_model_folder(trained, tmp_path):
    xlnet_tf.save(trained, tmp_path)
    models, expected = keras_nlp.models, trained.backbone(IDS)["hidden"]
    for path in (str(tmp_path), tmp_path / "latest", tmp_path / "model.ckpt-0"):
        np.testing.assert_array_equal(models.Backbone.from_preset(path)(IDS)["hidden"], expected)
    for cls in (models.TextClassifier, hub.XLNetTextClassifier):
        loaded = cls.from_preset(preset=str(tmp_path), activation="softmax")
        assert (type(loaded), list(loaded.labels)) == (hub.XLNetTextClassifier, LABELS)
        np.testing.assert_array_equal(outputs(loaded), outputs(trained))
    preprocessor = models.TextClassifierPreprocessor.from_preset(tmp_path)
    np.testing.assert_array_equal(
        *(p(TEXTS)["token_ids"] for p in (preprocessor, trained.preprocessor))
    )
    assert keras_nlp.tokenizers.Tokenizer.from_preset(tmp_path)(TEXTS) == preprocessor.tokenizer(
        TEXTS
    )

    untrained = models.TextClassifier.from_preset(tmp_path, False, num_classes=2)
    assert outputs(untrained).shape == (4, 2)
    assert not np.allclose(untrained.backbone(IDS)["hidden"], expected)
    with pytest.raises(ValueError, match=r"has no config\.json"):  # keras-nlp's own error.
        models.BertBackbone.from_preset(str(tmp_path))


def test_from_preset_opens_a_hugging_face_folder():
    folder = ROOT / "tests/samples/huggingface_v1"
    model = keras_nlp.models.TextClassifier.from_preset(folder)
    [answer] = xlnet_tf.load(folder).predict([("key", "a name")])
    np.testing.assert_allclose(model.predict((["key"], ["a name"]))[0], answer["logits"], atol=1e-5)


def test_a_regression_keeps_the_user_s_units_however_it_is_saved(tiny_release, tmp_path):
    rows = [{"text": text, "a": 1e5 * n, "b": -n} for n, text in enumerate(LABELS)]
    options = {"is_regression": True, "label_column": "a,b", "train_steps": 1, "max_seq_length": 8}
    paths = {"init_checkpoint": tiny_release, "model_dir": tmp_path / "run"}
    run = xlnet_tf.fine_tune("classification", rows, **options, **paths)
    expected = [answer["label"] for answer in run.load().predict(TEXTS)]
    np.testing.assert_allclose(expected, [[1.5e5, -1.5]] * 4, rtol=0.2)

    model = keras_nlp.models.TextClassifier.from_preset(run)
    np.testing.assert_allclose(outputs(model), expected, rtol=1e-5)
    loss, _ = model.evaluate(TEXTS, np.add(expected, [300, 0]), verbose=0)
    assert loss == pytest.approx(300**2 / 2, rel=1e-2)
    model.save(tmp_path / "model.keras")
    xlnet_tf.save(model, tmp_path / "saved")
    model.save_to_preset(tmp_path / "preset")
    new_head = keras_nlp.models.TextClassifier.from_preset(f"{tmp_path}/preset", num_classes=3)
    assert np.abs(outputs(new_head)).max() < 10
    reopened = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_allclose(outputs(reopened), expected, rtol=1e-5)
    for name in ("model.keras", "saved"):
        found = [answer["label"] for answer in xlnet_tf.load(tmp_path / name).predict(TEXTS)]
        np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_mistakes_are_named(tiny_release, tokenizer):
    with pytest.raises(XLNetError, match="Give num_classes"):
        hub.XLNetTextClassifier.from_checkpoint(tiny_release)
    with pytest.raises(XLNetError, match="round_robin only"):
        hub.XLNetTextClassifierPreprocessor(tokenizer, truncate="waterfall")
    preprocessor = hub.XLNetTextClassifierPreprocessor(tokenizer)
    with pytest.raises(XLNetError, match="one text or two, not 3"):
        preprocessor(x=("a", "b", "c"))
    with pytest.raises(XLNetError, match="a string or a list of strings"):
        preprocessor([["a", "b"], ["c", "d"]])
    with pytest.raises(XLNetError, match="a string or a list of strings"):
        tokenizer([1, 2])
    with pytest.raises(XLNetError, match="as many second texts as first"):
        preprocessor(x=(["a"], ["b", "c"]))
    with pytest.raises(XLNetError, match="which is a Keras layer"):
        hub.XLNetTextClassifierPreprocessor(tokenizer.plain)
