"""What an export must not give away, and weights that no call may take."""

import json
import logging
import shutil
from pathlib import Path

import numpy as np
import pytest
from sentencepiece import sentencepiece_model_pb2

import xlnet_tf
from run_scripts import convert_checkpoint
from tests import support
from tests.jobs.records import TEXTS, TOPICS
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.locate import locate
from xlnet_tf.data.writing import write_records

SAMPLES = support.ROOT / "tests/samples"
CLIENT = "acme_corp"


@pytest.fixture(scope="module")
def clients_model(tmp_path_factory):
    """A folder as release 0.2.0 left it, with every path as it was typed."""
    home = tmp_path_factory.mktemp("home") / CLIENT
    folder = shutil.copytree(SAMPLES / "model_v1", home / "run")
    write_records(home / "dev.csv", [row | {"label": "1"} for row in TOPICS])
    names = {
        "train": f"{home}/train.csv",
        "dev": f"held out of {home}/train.csv",
        "a/unlabelled": f"C:\\{CLIENT}\\more.txt",
        "teacher": f"gs://{CLIENT}/large/",
        "init_checkpoint": f"../{CLIENT}/base",
    }
    about = support.read_json(SAMPLES / "about_v1/about.json")
    about["data"] = {key: {"name": name, "sha256": "0" * 64} for key, name in names.items()}
    about["options"] |= {"teacher": names["teacher"], "tasks/a/teacher": names["teacher"]}
    (folder / "about.json").write_text(json.dumps(about))
    vocabulary = sentencepiece_model_pb2.ModelProto()
    vocabulary.ParseFromString((folder / "spiece.model").read_bytes())
    vocabulary.trainer_spec.input.append(f"{home}/corpus.txt")  # As `spm_train` records it.
    vocabulary.trainer_spec.model_prefix = f"{home}/spiece"
    (folder / "spiece.model").write_bytes(vocabulary.SerializeToString())
    return folder


@pytest.mark.parametrize("format", ["saved_model", "onnx", "litert"])
def test_no_file_of_an_export_holds_a_path(clients_model, format):
    home = clients_model.parent
    check = {} if format == "saved_model" else {"check_file": home / "dev.csv"}
    version = xlnet_tf.export(clients_model, home / format, format=format, **check)
    for path in filter(Path.is_file, Path(version).rglob("*")):
        for part in (CLIENT, str(home.parent.parent), str(support.ROOT), "site-packages"):
            assert part.encode() not in path.read_bytes(), (path, part)
    described = xlnet_tf.describe(version)
    names = [entry["name"] for entry in described["data"].values()]
    assert names == ["train.csv", "train.csv", "more.txt", "large", "base"]
    assert described["export"]["source"]["name"] == "model.ckpt-2"


def damaged(model, folder, value):
    """Returns a copy of a model with `value` in the embedding of a piece that no text here has."""
    checkpoint = locate(shutil.copytree(model, folder))
    arrays = {name: checkpoint.read(name) for name in checkpoint.shapes}
    arrays["model/transformer/word_embedding/lookup_table"][-1, 0] = value
    Checkpoint.write(checkpoint.prefix, arrays)
    return folder


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_weights_that_are_not_finite_are_refused(tiny_release, tmp_path, capsys, value):
    model = damaged(SAMPLES / "model_v1", tmp_path / "model", value)
    release, out = damaged(tiny_release, tmp_path / "release", value), tmp_path / "out"
    said = "NaN or infinity in its weight model/transformer/word_embedding/lookup_table"
    for call in (
        lambda: xlnet_tf.load(model),
        lambda: xlnet_tf.XLNetClassifier.from_checkpoint(model),
        lambda: xlnet_tf.XLNetVectorizer.from_checkpoint(release),
        lambda: xlnet_tf.XLNetGenerator.from_checkpoint(release),
        lambda: xlnet_tf.export(model, out),
        lambda: xlnet_tf.export(model, out, format="onnx", quantize="int8"),
        lambda: xlnet_tf.export(release, out, format="litert"),
    ):
        with pytest.raises(xlnet_tf.XLNetError, match=said):
            call()
    for format in ("checkpoint", "huggingface"):
        flags = {"model_dir": model, "output_dir": out, "output_format": format}
        assert said in support.refusal(convert_checkpoint.main, capsys, **flags)
    assert not list(out.glob("*"))


def test_a_keras_model_with_nan_is_not_saved(tmp_path):
    classifier = xlnet_tf.XLNetClassifier.from_checkpoint(SAMPLES / "model_v1")
    classifier.weights[-1].assign(classifier.weights[-1] * np.nan)
    tokenizer = xlnet_tf.XLNetTokenizer.from_checkpoint(SAMPLES / "model_v1")
    with pytest.raises(xlnet_tf.XLNetError, match="NaN or infinity"):
        xlnet_tf.save(classifier, tmp_path, tokenizer)


def test_an_earlier_export_with_nan_gives_no_label(portable, tmp_path):
    import onnx

    path = shutil.copytree(portable("multi_label", "onnx"), tmp_path / "1") / "model.onnx"
    model = onnx.load(path)
    [table] = [weight for weight in model.graph.initializer if weight.name == "word_embedding"]
    table.raw_data = np.full(table.dims, np.nan, np.float32).tobytes()
    onnx.save(model, path)
    with pytest.raises(xlnet_tf.XLNetError, match="gives NaN or infinity"):
        xlnet_tf.load(tmp_path).predict(TEXTS)


@pytest.mark.parametrize("format", ["saved_model", "onnx", "litert"])
def test_an_export_leaves_the_callers_logging_alone(tmp_path, monkeypatch, capsys, format):
    def levels():
        loggers = logging.root.manager.loggerDict.values()
        return {x.name: x.level for x in loggers if getattr(x, "level", logging.NOTSET)}

    monkeypatch.setattr(logging.root, "handlers", [])  # As in a script that has set nothing up.
    monkeypatch.setattr(logging, "disable", None)
    before, ids_only = levels(), {"ids_only": True} if format == "saved_model" else {}
    xlnet_tf.export(SAMPLES / "model_v1", tmp_path, format=format, **ids_only)
    assert (logging.root.handlers, levels()) == ([], before)
    assert not capsys.readouterr().err
