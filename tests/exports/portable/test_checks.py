"""What an export in ONNX or LiteRT measures, and what it refuses."""

import io
import os
import shutil
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

import xlnet_tf
from run_scripts import describe, export_model, predict
from tests import support
from tests.exports.models import MODELS, write_model
from tests.jobs.records import RECORDS, TEXTS
from xlnet_tf import XLNetError
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.locate import locate
from xlnet_tf.data.rows import bucket
from xlnet_tf.exports.portable import litert_graph, onnx_graph, onnx_nodes
from xlnet_tf.exports.portable.calibration import Calibration
from xlnet_tf.exports.portable.precision import Int8, Precision, quantized

INT8 = {"format": "onnx", "quantize": "int8"}


def test_both_scores_and_their_agreement_are_printed_and_stored(
    trained_classifier, jobs, tmp_path, capsys
):
    data = jobs["classification"].flags["data_dir"]
    flags = {"model_dir": trained_classifier, "export_dir": tmp_path, "check_file": data}
    support.run(export_model.main, **flags, **INT8, float_matrices="layer_0,ff/layer_2")
    check = xlnet_tf.describe(tmp_path)["export"]["check"]
    assert check["examples"] == 7
    assert check["float_score"] == xlnet_tf.evaluate(trained_classifier, data)["eval_accuracy"]
    assert (
        check["export_score"]
        == xlnet_tf.evaluate(tmp_path, data / "dev.tsv", text_column="sentence")["eval_accuracy"]
    )
    assert f"agreement on 7 examples is {check['agreement']:.4f}" in capsys.readouterr().err
    assert describe.main([str(tmp_path)]) == 0
    assert "metric=eval_accuracy" in capsys.readouterr().out


def test_an_export_that_loses_too_much_is_not_published(model_folder, tmp_path, monkeypatch):
    def ruined(*arguments, **options):
        values, scales = quantized(*arguments, **options)
        return Int8(-values, scales)

    monkeypatch.setattr(onnx_nodes, "quantized", ruined)
    check = {"check_file": [{"text": text} for text in TEXTS], "max_seq_length": 32}
    with pytest.raises(XLNetError, match=r"loses .* of cosine"):
        xlnet_tf.export(model_folder("backbone"), tmp_path, **INT8, **check, max_output_error=9)
    with pytest.raises(XLNetError, match=r"outputs are off by .* or raise max_output_error"):
        xlnet_tf.export(model_folder("backbone"), tmp_path, **INT8, max_seq_length=32)
    assert not list(tmp_path.iterdir())


def test_a_float_export_that_differs_is_not_published(model_folder, tmp_path, monkeypatch):
    product = onnx_graph.OnnxGraph.product
    monkeypatch.setattr(onnx_graph.OnnxGraph, "product", lambda *given: 1.1 * product(*given))
    with pytest.raises(XLNetError, match="failed its check"):
        xlnet_tf.export(model_folder("tagging"), tmp_path, format="onnx")
    assert not list(tmp_path.iterdir())


def test_without_data_int8_is_measured_on_our_own_texts(portable, capsys):
    version = portable("wide", "onnx", quantize="int8")
    export = xlnet_tf.describe(version)["export"]
    assert 0 < export["check"]["output_error"] < 0.05
    assert export["settings"]["float_matrices"] == []
    assert describe.main([version]) == 0
    assert "output_error=0.0" in capsys.readouterr().out


def outlier_channels(weights):
    """Nothing changes in float."""
    for layer, factor in ((0, 1000), (1, 1 / 1000)):
        weights[f"layer_{layer}/rel_attn/v/kernel"][:, 0, 0] *= factor
        weights[f"layer_{layer}/rel_attn/o/kernel"][:, 0, 0] /= factor


def shifted_embeddings(weights):
    """LayerNorm takes the shift away, and so do matrices whose columns add up to 0."""
    weights["word_embedding/lookup_table"] += 30
    for name in "qkv":
        kernel = weights[f"layer_0/rel_attn/{name}/kernel"]
        kernel -= kernel.mean(0)


@pytest.mark.parametrize(
    ("change", "format"),
    [(outlier_channels, "onnx"), (outlier_channels, "litert"), (shifted_embeddings, "onnx")],
)
def test_weights_that_plain_rounding_ruins_keep_their_answers(
    tiny_vocabulary, tmp_path, change, format
):
    model = MODELS["pairs"]._replace(settings={"labels": ["a", "b"], "max_seq_length": 32})
    checkpoint = locate(write_model(tmp_path, tiny_vocabulary, model, support.TINY))
    weights = {name: checkpoint.read(name).copy() for name in checkpoint.shapes}
    for name in (name for name in weights if name.endswith("/bias")):  # They start as zeros.
        weights[name] += np.random.default_rng(0).normal(0, 0.3, weights[name].shape)
    change({name.removeprefix("model/transformer/"): array for name, array in weights.items()})
    Checkpoint.write(checkpoint.prefix, weights)
    version = xlnet_tf.export(tmp_path, tmp_path / "export", format=format, quantize="int8")

    answers = (xlnet_tf.load(path).predict(TEXTS) for path in (tmp_path, version))
    exact, rounded = (np.array([answer["logits"] for answer in each]) for each in answers)
    assert np.abs(rounded - exact).max() < 0.1 * np.abs(exact).max()
    floats = xlnet_tf.describe(version)["export"]["settings"]["float_matrices"]
    assert ("word_embedding" in floats) if change is shifted_embeddings else not floats


@pytest.mark.parametrize("mean_input", [None, np.zeros(64), np.linspace(-1, 30, 64) ** 3])
def test_no_two_neighbours_overflow_16_bits_and_a_weight_may_use_all_8(mean_input):
    matrix = np.random.default_rng(0).standard_t(3, (2000, 64)).astype(np.float32)
    values, scales = quantized(matrix, mean_input, in_pairs=True)
    assert np.abs(values - matrix / scales[:, None]).max() < 1
    assert 255 * np.abs(values[:, 1:].astype(int) + values[:, :-1]).max() < 2**15
    assert np.abs(values).max() == 127


def test_rounding_errors_cancel_for_the_mean_input_and_hardly_grow_for_others():
    random = np.random.default_rng(0)
    matrix, mean = random.normal(size=(200, 256)).astype(np.float32), random.normal(size=256)
    plain, balanced = (
        values * scales[:, None] - matrix
        for values, scales in (quantized(matrix), quantized(matrix, mean))
    )
    assert (balanced @ mean).std() < 0.1 * (plain @ mean).std()
    assert balanced.std() < 1.1 * plain.std()


@pytest.mark.parametrize("outlier", [1, 100])
def test_a_calibration_smooths_the_wide_input_only_for_outliers(outlier):
    random, calibration = np.random.default_rng(0), Calibration()
    matrix, x = random.normal(size=(32, 128)), np.maximum(random.normal(size=(300, 128)), -0.2)
    x[:, 0], matrix[:, 0] = x[:, 0] * outlier, matrix[:, 0] / outlier
    calibration.product("layer_0/ff/layer_2", matrix, tf.constant(x))
    [(factors, mean, negative_share)] = calibration.inputs().values()
    assert (factors is None) == (outlier == 1)
    np.testing.assert_allclose(mean * (1 if factors is None else factors), x.mean(0))
    assert 0.05 < negative_share < 0.15


@pytest.mark.parametrize("name", ["squad", "race", "ranking"])
def test_every_kind_of_task_can_be_checked(model_folder, tmp_path, name):
    chosen = {"task_name": "second"} if name == "ranking" else {}
    columns = {"text_column": "query", "text_pair_column": "candidate"} if chosen else {}
    options = {"format": "onnx", "check_file": RECORDS[name], **chosen, **columns}
    check = xlnet_tf.describe(xlnet_tf.export(model_folder(name), tmp_path, **options))
    assert (check["export"]["check"]["drop"], check["export"]["check"]["agreement"]) == (0, 1)


@pytest.mark.parametrize(
    ("pattern", "floats"),
    [
        ("word_embedding", [0]),
        ("layer_1", [2, 3]),
        ("ff/layer_1", [1, 4]),
        ("rel_attn/q", [2]),
        ("layer_1?", [4]),
    ],
)
def test_float_matrices_are_named_by_whole_parts(pattern, floats):
    names = ["word_embedding", "layer_0/ff/layer_1", "layer_1/rel_attn/q", "layer_1/ff/layer_2"]
    names.append("layer_11/ff/layer_1")
    precision = Precision("int8", (pattern,))
    assert [number for number, name in enumerate(names) if not precision.is_int8(name)] == floats


def test_an_outlier_coarsens_its_own_row_only():
    matrix = np.array([[0.01, -0.02, 0.003], [500.0, 1.0, 0.0], [0, 0, 0]], np.float32)
    values, scales = quantized(matrix)
    errors = np.abs(values * scales[:, None] - matrix).max(1)
    assert (errors <= np.abs(matrix).max(1) / 254).all()


@pytest.mark.parametrize(
    ("name", "flags", "said"),
    [
        ("tagging", {"quantize": "int8"}, "--quantize is only for an export with --format=onnx"),
        ("tagging", {**INT8, "ids_only": True}, "--ids_only is only for"),
        ("tagging", {"format": "onnx", "float_matrices": "ff"}, "with --quantize=int8"),
        ("tagging", {**INT8, "max_score_drop": 0.1}, "with --check_file"),
        ("tagging", {**INT8, "check_file": "none.conll"}, "none.conll does not exist"),
        ("tagging", {**INT8, "float_matrices": "attn"}, "names no matrix"),
        ("long_text", INT8, "Give --mem_len=0"),
    ],
)
def test_mistaken_flags(model_folder, tmp_path, capsys, name, flags, said):
    paths = {"model_dir": model_folder(name), "export_dir": tmp_path}
    assert said in support.refusal(export_model.main, capsys, **paths, **flags)
    assert not list(tmp_path.iterdir())


def test_a_servers_folder_takes_no_other_format(model_folder, tmp_path):
    (tmp_path / "1").mkdir()
    (tmp_path / "1/saved_model.pb").touch()
    with pytest.raises(XLNetError, match="holds versions in saved_model"):
        xlnet_tf.export(model_folder("tagging"), tmp_path, format="onnx")
    with pytest.raises(XLNetError, match="is a SavedModel"):
        xlnet_tf.load(tmp_path)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ({"use_bfloat16": True}, "--use_bfloat16 does not apply"),
        ({"mem_len": 8}, "exported with mem_len=0"),
        ({"max_seq_length": 65}, "takes at most 64 tokens"),
    ],
)
def test_what_a_graph_cannot_follow_is_refused(portable, capsys, flags, said):
    texts = {"model_dir": portable("wide", "litert"), "text": "a", "text_pair": "key"}
    assert said in support.refusal(predict.main, capsys, **texts, **flags)


@pytest.mark.parametrize("format", ["onnx", "litert"])
def test_a_cut_off_file_is_named(portable, tmp_path, format):
    [path] = shutil.copytree(portable("wide", format), tmp_path / "1").glob("model.*")
    path.write_bytes(path.read_bytes()[:-100_000])
    with pytest.raises(XLNetError, match="cut off or damaged"):
        xlnet_tf.load(tmp_path)


def test_a_missing_runtime_names_its_extra(portable, monkeypatch):
    version = portable("wide", "onnx")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(XLNetError, match=r"pip install '\.\[onnx\]'"):
        xlnet_tf.load(version)


def test_a_bucket_holds_an_export(model_folder, portable):
    version = xlnet_tf.export(model_folder("tagging"), "ram://exports/tags", format="onnx")
    here, there = xlnet_tf.load(portable("tagging", "onnx")), xlnet_tf.load("ram://exports/tags")
    assert (version, there.predict(TEXTS)) == ("ram://exports/tags/1", here.predict(TEXTS))


def test_a_model_beyond_2_gb_is_refused_unless_int8_makes_it_fit():
    Precision("int8", ()).check({"word_embedding": 10**9})
    with pytest.raises(XLNetError, match="file of 2 GB"):
        Precision(None, ()).check({"word_embedding": 10**9})


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")
def test_a_lack_of_memory_is_one_line_and_the_model_lives_on(model_folder, portable):
    program = """
import resource, sys
from run_scripts import predict
import xlnet_tf
resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
for path in sys.argv[1:]:
    flags = [f"--model_dir={path}", "--max_seq_length=16384", "--text=" + "a " * 16000]
    assert predict.main(flags) == 1
    model = xlnet_tf.load(path, max_seq_length=16384)
    for text in ["a " * 16000] * 2 + ["a key"]:
        try:
            print(len(model.predict([text])))
        except xlnet_tf.XLNetError as error:
            print(error)
"""
    with (  # With fewer signatures, and without running the longest.
        mock.patch.object(litert_graph, "bucket", lambda n: bucket(n if n <= 32 else 16384)),
        mock.patch("xlnet_tf.exports.portable.export.check_float_outputs"),
    ):
        litert = portable("tagging", "litert", max_seq_length=16384)
    command = [sys.executable, "-c", program, portable("tagging", "onnx"), litert]
    ran = subprocess.run(command, capture_output=True, text=True, cwd=support.ROOT)
    assert ran.returncode == 0, ran.stderr
    said = "The device ran out of memory. Lower {}max_seq_length, or use a machine with more."
    assert ran.stdout.splitlines() == [said.format(""), said.format(""), "1"] * 2
    lines = [line for line in ran.stderr.splitlines() if not line.startswith("INFO")]
    assert lines == [f"Error: {said.format('--')}"] * 2


@pytest.mark.skipif(sys.platform != "linux", reason="needs affinity and control groups")
@pytest.mark.parametrize(("cores", "quota", "threads"), [(3, "max", 3), (8, "200000", 2)])
def test_onnx_runtime_gets_the_threads_that_the_process_may_use(portable, cores, quota, threads):
    import onnxruntime

    version, limit = portable("wide", "onnx"), "/sys/fs/cgroup/cpu.max"
    exists, real_open = os.path.exists, open

    def opened(path, *args, **kwargs):
        return io.StringIO(f"{quota} 100000") if path == limit else real_open(path, *args, **kwargs)

    with (
        mock.patch("os.cpu_count", return_value=64),
        mock.patch("os.sched_getaffinity", return_value=set(range(cores))),
        mock.patch("os.path.exists", lambda path: path == limit or exists(path)),
        mock.patch("builtins.open", opened),
        mock.patch.object(onnxruntime, "InferenceSession") as session,
    ):
        xlnet_tf.load(version)
    assert session.call_args.args[1].intra_op_num_threads == threads
