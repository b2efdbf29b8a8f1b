"""That the benchmark runs. Its times are never tested."""

import dataclasses
import importlib
import os

import pytest

from run_scripts import benchmark
from run_scripts.benchmarking import measuring, ours
from run_scripts.benchmarking.ways import WAYS
from run_scripts.benchmarking.workloads import BASE, WORKLOADS, Setup, run_process
from tests import support
from tests.jobs import write_sst2
from xlnet_tf import XLNetError, XLNetTokenizer


def test_the_command_prints_a_row_for_a_workload(tiny_release, capsys):
    flags = {"workloads": "predict-one", "runs": 1, "compare": False}
    support.run(benchmark.main, model_dir=tiny_release, **flags)
    assert capsys.readouterr().out.splitlines()[-1].startswith("| predict, 1 x 32 | ")
    assert "--data_dir" in support.refusal(benchmark.main, capsys, workloads="sst2-predict")


def test_both_sides_do_each_kind_of_work(tiny_vocabulary, tmp_path):
    pytest.importorskip("transformers")
    peer = importlib.import_module("run_scripts.benchmarking.peer")
    config = dataclasses.replace(support.TINY, d_head=16)  # transformers needs N x H = D.
    release = support.write_release(tmp_path / "release", tiny_vocabulary, config)
    setup = Setup(str(release), str(tmp_path), str(write_sst2(tmp_path)))
    ours.write_models(setup, for_peer=True)
    assert ours.score_sst2(setup)().returncode == 0
    for name in ("export", "pretrain", "generate", "sst2-predict", "sst2-fine-tune"):
        workload = WORKLOADS[name]
        for side in (ours, peer):
            assert len(getattr(side, workload.kind)(setup, **workload.sizes)()) > 0
    assert len(ours.lora(setup, 2, 8)()) == 1

    ways = [w for w in WAYS if w.is_installed and not w.bfloat16 and "litert" not in w.model]
    for way in (way for way in ways if way.model != "onnx"):
        if way.model.endswith(".onnx") and not os.path.exists(way.path(setup)):
            peer.write_onnx(setup, way.path(setup))
        elif way.model == "onnx-int8":
            ours.write_export(setup, way.path(setup), 32)
        answers = way.open(setup)(3, 20)()
        assert len(answers if way.opener == "pytorch" or not way.is_peer else answers[0]) == 3


def test_a_process_that_fails_is_a_plain_error():
    with pytest.raises(XLNetError, match="No module named absent"):
        run_process("absent")
    with pytest.raises(XLNetError, match="killed"), measuring.own_process() as process:
        process.submit(os._exit, 9).result()


def test_seeded_weights_come_with_a_vocabulary_that_fits(tmp_path):
    ours.write_seeded_release(str(tmp_path), support.TINY)
    assert XLNetTokenizer.from_checkpoint(tmp_path).vocabulary_size == support.TINY.n_token


def test_operations_are_about_two_for_each_weight_and_token():
    weights = 12 * 12 * 768**2
    assert WORKLOADS["predict"].operations(BASE) == pytest.approx(2 * weights * 1024, rel=0.05)
