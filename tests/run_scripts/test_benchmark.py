"""That the benchmark runs, and the comparison with the peers. Their times are never tested."""

import dataclasses
import functools
import importlib.util
import os

import pytest

from benchmarks import compare
from run_scripts import benchmark, timing, workloads
from tests import support
from tests.job_support import write_sst2
from xlnet_tf import XLNetError, XLNetTokenizer


class Lapped(BaseException):
    """Stops work that would go on for ever."""


def assert_laps(work):
    def lap():
        raise Lapped

    with pytest.raises(Lapped):
        work(lap)


def test_the_command_prints_a_row_for_a_workload(tiny_release, capsys):
    support.run(benchmark.main, model_dir=tiny_release, workloads="predict-one", runs=1)
    heading, *_, row = capsys.readouterr().out.splitlines()
    assert heading.startswith("2 layers of width 32")
    assert row.startswith("| predict, 1 x 32 | ")
    assert "--data_dir" in support.refusal(benchmark.main, capsys, workloads="sst2-predict")


def test_both_sides_do_each_kind_of_work(tiny_vocabulary, tmp_path):
    pytest.importorskip("transformers")
    config = dataclasses.replace(
        support.TINY, n_layer=1, d_head=16
    )  # transformers needs N x H = D.
    release = support.write_release(tmp_path / "release", tiny_vocabulary, config)
    setup = workloads.Setup(str(release), str(tmp_path), str(write_sst2(tmp_path)))
    setup.write()
    compare.convert_for_peers(setup)
    inputs = XLNetTokenizer.from_checkpoint(release)(setup.texts(2, 20), max_seq_length=21)
    assert inputs["padding_mask"].sum(1).tolist() == [20, 20]

    for name in ("export", "pretrain", "generate", "sst2-predict", "sst2-fine-tune"):
        ours = compare.WORKLOADS[name]
        assert_laps(ours.work(setup))
        assert_laps(ours._replace(function=compare.peer(compare.PEER_OF[name])).work(setup))
    for name in ("lora", "sst2-command", "generate-int8"):
        assert_laps(compare.WORKLOADS[name].work(setup))

    onnx_int8, _, _, tensorflow, _ = workloads.RUNTIMES
    for runtime in (onnx_int8, tensorflow, *compare.PEER_RUNTIMES[:-1]):
        if all(map(importlib.util.find_spec, runtime.needs)):
            if not os.path.exists(path := setup.path(runtime.model)):
                runtime.write(setup, path)
            assert_laps(runtime.work(setup, 3, 20))


def test_each_process_does_its_laps_in_turn(tmp_path):
    def note(letter):
        return functools.partial(os.system, f"printf {letter} >> {tmp_path}/turns")

    works = [functools.partial(timing.repeat, note(letter)) for letter in "ab"]
    found = timing.measure(works, runs=2, laps_a_run=3)
    assert (tmp_path / "turns").read_text() == "ab" + "aaabbb" * 2
    assert [len(measurement.laps) for measurement in found] == [2, 2]


def test_a_process_that_fails_is_a_plain_error():
    with pytest.raises(XLNetError, match="No module named absent"):
        timing.in_own_process(timing.run_module, "absent")
    with pytest.raises(XLNetError, match="killed"):
        timing.in_own_process(os._exit, 9)


def test_seeded_weights_come_with_a_vocabulary_that_fits(tmp_path):
    workloads.write_seeded_release(str(tmp_path), support.TINY)
    assert XLNetTokenizer.from_checkpoint(tmp_path).vocabulary_size == support.TINY.n_token


def test_operations_are_about_two_for_each_weight_and_token():
    weights = 12 * 12 * 768**2
    operations = compare.operations("predict", workloads.BASE)
    assert operations == pytest.approx(2 * weights * 1024, rel=0.05)
