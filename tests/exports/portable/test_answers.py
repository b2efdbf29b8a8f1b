"""Exports in ONNX and LiteRT answer as their models do."""

import functools
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import xlnet_tf
from run_scripts import extract_features, predict
from tests import support
from tests.exports.models import MODELS, dev_samples
from tests.job_support import sentences, write_table
from xlnet_tf.devices.replicas import Replicas

FORMATS = ["onnx", "litert"]
TEXTS = [" ".join(words * (1 + number % 5)) for number, words in enumerate(sentences(20))]
PAIRS = list(zip(TEXTS, TEXTS[::-1], strict=True))
SAMPLES = support.ROOT / "tests/samples"
FLAGS = {"ranking": {"task_name": "second"}, "squad": {"max_seq_length": 64, "doc_stride": 20}}
FLAGS["race"] = {"max_seq_length": 32}
FLAGS["backbone"] = {"max_seq_length": 32, "backbone_only": True}


def assert_same(actual, expected):
    if isinstance(expected, dict):
        assert list(actual) == list(expected)
        actual, expected = list(actual.values()), list(expected.values())
    if isinstance(expected, list):
        for ours, theirs in zip(actual, expected, strict=True):
            assert_same(ours, theirs)
    elif isinstance(expected, float | np.ndarray):
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4)
    else:
        assert actual == expected


@pytest.fixture(scope="module")
def float_model(model_folder):
    return functools.cache(lambda name: xlnet_tf.load(model_folder(name), **FLAGS.get(name, {})))


def logits(model, inputs):
    return np.array([answer["logits"] for answer in model.predict(inputs)])


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("name", ["wide", "multi_label", "squad", "race", "tagging", "ranking"])
def test_a_float_export_equals_predict_on_real_data(portable, float_model, shared, name, format):
    inputs = dev_samples(shared / "data", MODELS.get(name, MODELS["pairs"]).data, 12)
    export = xlnet_tf.load(portable(name, format, **FLAGS.get(name, {})))
    assert export.labels == float_model(name).labels
    assert_same(export.predict(inputs), float_model(name).predict(inputs))


@pytest.mark.parametrize("format", FORMATS)
def test_vectors_equal_the_vectorizers(portable, tiny_release, tmp_path, format):
    version = portable("backbone", format, **FLAGS["backbone"])
    export = xlnet_tf.load(version)
    model = xlnet_tf.XLNetVectorizer.from_checkpoint(tiny_release, max_seq_length=32)
    assert_same(export.pooled(["", *TEXTS]), model.pooled(["", *TEXTS]))
    assert_same(export.words(TEXTS), model.words(TEXTS))
    (tmp_path / "texts.txt").write_text("\n".join(TEXTS))
    paths = {"input_file": tmp_path / "texts.txt", "output_file": tmp_path / "vectors.npy"}
    support.run(extract_features.main, model_dir=version, level="pooled", **paths)
    assert_same(np.load(paths["output_file"]), model.pooled(TEXTS))


def test_onnx_takes_rows_longer_than_it_was_exported_for(portable, model_folder):
    long = [(" ".join(TEXTS), TEXTS[0]), (TEXTS[1], " ".join(TEXTS[:9]))]
    paths = portable("wide", "onnx"), model_folder("wide")
    export, model = (xlnet_tf.load(path, max_seq_length=300) for path in paths)
    assert_same(export.predict(long), model.predict(long))


@pytest.mark.parametrize("format", FORMATS)
def test_int8_is_close_small_and_the_same_in_any_batch(portable, float_model, format):
    version = portable("wide", format, quantize="int8")
    export, exact = xlnet_tf.load(version), logits(float_model("wide"), PAIRS)
    together = logits(export, PAIRS)
    assert 1e-4 < np.abs(together - exact).max() < 0.05 * np.abs(exact).max()
    alone = np.concatenate([logits(export, [pair]) for pair in PAIRS])
    assert np.abs(alone - together).max() < 0.2 * np.abs(together - exact).max()
    [small], [large] = (Path(v).glob("model.*") for v in (version, portable("wide", format)))
    assert small.stat().st_size < 0.5 * large.stat().st_size


def test_litert_has_built_in_ops_only_and_its_weights_once(portable, float_model):
    from ai_edge_litert.tools import flatbuffer_utils

    version = portable("wide", "litert")
    model = flatbuffer_utils.read_model(f"{version}/model.tflite")
    assert not any(code.customCode for code in model.operatorCodes)
    signatures = xlnet_tf.describe(version)["export"]["signatures"]
    assert list(signatures) == ["length_32", "length_64"]
    assert signatures["length_64"]["inputs"]["token_ids"] == {"dtype": "int32", "shape": [1, 64]}
    stored = sum(len(buffer.data) for buffer in model.buffers if buffer.data is not None)
    assert stored < 1.1 * 4 * float_model("wide").model.count_params()


def nodes_in(graph):
    """Those of its branches and loops too."""
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_in(attribute.g)


def test_onnx_is_valid_and_has_standard_ops_only(portable):
    import onnx

    model = onnx.load(portable("wide", "onnx", quantize="int8") + "/model.onnx")
    onnx.checker.check_model(model, full_check=True)
    nodes = list(nodes_in(model.graph))
    assert {node.domain for node in nodes} == {""}
    ops = {node.op_type for node in nodes}
    assert {"Gelu", "LayerNormalization", "MatMulInteger", "Loop", "If"} < ops
    # Only rows beyond the positions' keys in the file need it, in a branch.
    assert "Sin" not in {node.op_type for node in model.graph.node}
    assert "Einsum" not in ops  # ONNX Runtime's takes several times as long as a MatMul.


def test_stored_exports_answer_as_they_did_with_nothing_but_their_runtime(tmp_path):
    """The samples are of a toy model, and `answers.json` is what it said when they were made."""
    program = """
import sys
for name in (
    "tensorflow keras sklearn scipy pyarrow pandas h5py huggingface_hub safetensors requests "
    "matplotlib python_calamine conllu google_crc32c"
).split():
    sys.modules[name] = None
from run_scripts import __main__, predict
import xlnet_tf
for folder in sys.argv[1:]:
    assert predict.main([f"--model_dir={folder}", "--text=a key and a name"]) == 0
    for name in ("in.txt", "in.csv", "in.jsonl"):
        paths = [f"--input_file={name}", f"--output_file={name}.json"]
        assert predict.main([f"--model_dir={folder}", *paths]) == 0
    assert xlnet_tf.load(folder).explain(["a key"])
"""
    text, folders = "a key and a name", [SAMPLES / f"portable_v1/{name}" for name in FORMATS]
    inputs = {
        "in.txt": text,
        "in.csv": f"id,text\n1,{text}",
        "in.jsonl": json.dumps({"text": text}),
    }
    for name, content in inputs.items():
        (tmp_path / name).write_text(content)
    ran = subprocess.run(
        [sys.executable, "-c", program, *folders],
        capture_output=True,
        text=True,
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(support.ROOT)},
    )
    assert ran.returncode == 0, ran.stderr
    expected = support.read_json(SAMPLES / "portable_v1/answers.json")
    for name, line in zip(FORMATS, ran.stdout.splitlines(), strict=True):
        assert json.loads(line)["logits"] == pytest.approx(expected[name], abs=1e-4)
    for name in inputs:
        [answer] = support.read_json(tmp_path / f"{name}.json")
        assert answer["logits"] == pytest.approx(expected[FORMATS[-1]], abs=1e-4)


@pytest.mark.parametrize(
    "name", ["wide", "multi_label", "squad", "race", "tagging", "ranking", "backbone"]
)
def test_openvino_runs_an_onnx_file_at_changing_shapes(portable, name, monkeypatch):
    monkeypatch.setitem(sys.modules, "openvino_telemetry", None)
    openvino = pytest.importorskip("openvino")
    import onnxruntime

    path = portable(name, "onnx", **FLAGS.get(name, {})) + "/model.onnx"
    session = onnxruntime.InferenceSession(path)
    model = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    for rows, length in ((1, 20), (3, 12), (3, 60), (2, 150), (3, 300), (1, 20)):
        shape = (rows, rows + 1, length) if name == "race" else (rows, length)
        batch = {
            "token_ids": np.random.default_rng(length).integers(9, 500, shape, np.int32),
            "segment_ids": np.broadcast_to(
                np.arange(length, dtype=np.int32) // 9 % 2, shape
            ).copy(),
            "padding_mask": np.ones(shape, bool),
        }
        batch["padding_mask"][0, ..., -2:] = False
        found = model({x.any_name: batch[x.any_name] for x in model.inputs})
        expected = session.run(None, {x.name: batch[x.name] for x in session.get_inputs()})
        for output, values in zip(session.get_outputs(), expected, strict=True):
            np.testing.assert_allclose(found[output.name], values, atol=1e-4, err_msg=output.name)


def test_predict_compiles_nothing_for_a_few_rows(model_folder, float_model, tmp_path, monkeypatch):
    expected = logits(float_model("wide"), PAIRS)
    monkeypatch.setattr(Replicas, "run", None)
    write_table(tmp_path / "in.csv", ["text", "text_pair"], PAIRS)
    paths = {"input_file": tmp_path / "in.csv", "output_file": tmp_path / "out.json"}
    support.run(predict.main, model_dir=model_folder("wide"), **paths)
    assert_same(
        np.array([row["logits"] for row in support.read_json(paths["output_file"])]), expected
    )
