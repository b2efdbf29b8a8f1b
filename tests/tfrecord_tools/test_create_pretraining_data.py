import gzip
import importlib.util
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import sentencepiece

from tests import support
from tests.pretraining_support import (
    create,
    creation_flags,
    features,
    prose,
    record_bytes,
    write_corpus,
)
from tfrecord_tools.create_pretraining_data import main
from xlnet_tf.errors import XLNetError
from xlnet_tf.pretraining.writing import record_maker, shard_writer, token_stream
from xlnet_tf.pretraining.writing.workers import ordered_map
from xlnet_tf.text.symbols import EOD_ID
from xlnet_tf.text.tokenizer import XLNetTokenizer

needs_beam = pytest.mark.skipif(
    not importlib.util.find_spec("apache_beam"), reason="needs the beam extra"
)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("text"), *(prose(n, 60) for n in (0, 60, 120)))


@pytest.fixture
def make(corpus, tiny_vocabulary, tmp_path):
    def make(name="out", text=corpus, **flags):
        return create(text, tiny_vocabulary, tmp_path / name, **flags)

    return make


@pytest.fixture
def refused(corpus, tiny_vocabulary, tmp_path, capsys):
    def refused(**flags):
        flags = creation_flags(corpus, tiny_vocabulary, tmp_path / "out") | flags
        return support.refusal(main, capsys, **flags)

    return refused


def stream_of(save_dir):
    return features(save_dir)["input"][:, 0, :12].ravel().tolist()


def test_the_originals_flags():
    support.assert_original_flags(main, "data_utils", ["uncased", "reuse_len", "num_predict"])


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({}, "seqlen-512.reuse-256.bi.alpha-6.beta-1.fnp-85"),
        ({"seq_len": 128}, "seqlen-128.reuse-64.bi.alpha-6.beta-1.fnp-21"),
        ({"seq_len": 128, "reuse_len": 32, "mask_alpha": 4}, "reuse-32.bi.alpha-4.beta-1.fnp-32"),
        ({"seq_len": 64, "num_predict": 3, "uncased": True}, "32.uncased.bi.alpha-6.beta-1.fnp-3"),
    ],
)
def test_lengths_follow_seq_len_and_a_cased_vocabulary_gives_cased_records(
    corpus, tiny_vocabulary, tmp_path, flags, expected
):
    flags = {"input_glob": corpus, "bsz_per_host": 2, "use_tpu": False, **flags}
    support.run(main, sp_path=tiny_vocabulary, save_dir=tmp_path, **flags)
    assert all(expected in name for name in record_bytes(tmp_path))


def test_a_vocabulary_that_states_no_casing_shows_it_by_its_pieces(shared, tmp_path):
    def casing(path):
        tokenizer = XLNetTokenizer.from_file(path)
        return tokenizer.uncased, tokenizer.keep_accents

    assert casing(shared / "data/official/spiece.model") == (False, False)
    text = write_corpus(tmp_path, prose().lower() + "déjà vu\n" * 20) / "0.txt"
    sentencepiece.SentencePieceTrainer.train(
        input=text,
        model_prefix=tmp_path / "old",
        vocab_size=100,
        control_symbols=["<cls>", "<sep>"],
        minloglevel=2,
    )
    assert casing(tmp_path / "old.model") == (True, True)


def test_the_originals_file_names(make):
    folder = make(uncased=True, split="dev", num_task=2, task=1, pass_id=3, bi_data=False)
    stem = "dev-1-3.bsz-8.seqlen-24.reuse-12.uncased.uni.alpha-6.beta-1.fnp-5"
    assert record_bytes(folder).keys() == {f"{stem}.tfrecords", f"record_info-{stem}.json"}


@pytest.mark.parametrize("use_eod", [True, False])
def test_each_line_is_a_sentence_and_each_blank_one_an_eod(
    make, tiny_vocabulary, tmp_path, use_eod
):
    lines = ["", *prose().replace("\n\n", "\n\n\n").splitlines()]
    tokenizer = XLNetTokenizer.from_file(tiny_vocabulary)
    ids = [tokenizer.encode(line) if line else [EOD_ID] * use_eod for line in lines]
    as_ids = [" ".join(map(str, tokenizer.encode(line))) for line in lines]
    flags = {"use_eod": use_eod, "bsz_per_host": 2}
    from_text = make("a", write_corpus(tmp_path / "text", "\n".join(lines)), **flags)
    from_ids = make(
        "b", write_corpus(tmp_path / "ids", "\n".join(as_ids)), from_raw_text=False, **flags
    )
    stream, expected = stream_of(from_text), np.concatenate(ids).tolist()
    assert stream == expected[: len(stream)]
    assert len(expected) - len(stream) < 24
    assert record_bytes(from_ids) == record_bytes(from_text)


def test_records_depend_on_the_seed_and_not_on_the_processes(make, monkeypatch):
    monkeypatch.setattr(record_maker, "_BLOCK_TOKENS", 500)
    alone = record_bytes(make("one", num_workers=1))
    for module in (token_stream, shard_writer):
        monkeypatch.setattr(module, "CHUNK_CHARACTERS", 300)
    assert record_bytes(make("three", num_workers=3)) == alone
    assert record_bytes(make("other", seed=1)) != alone


def test_gzipped_text_gives_the_same_records(make, corpus, tmp_path):
    (tmp_path / "0.txt.gz").write_bytes(gzip.compress((corpus / "0.txt").read_bytes()))
    plain = make("plain", corpus / "0.txt")
    assert record_bytes(make("packed", tmp_path / "*.gz")) == record_bytes(plain)


def test_a_task_takes_every_nth_file_and_a_pass_reorders_them(make, corpus):
    second = make("task", num_task=2, task=1)
    assert stream_of(second) == stream_of(make("file", corpus / "1.txt"))
    assert stream_of(make("pass 0")) != stream_of(make("pass 1", pass_id=1))


def test_a_run_that_stops_leaves_nothing_that_looks_finished(make, tmp_path, monkeypatch):
    earlier = record_bytes(make("old"))
    encode_block = record_maker.RecordMaker.encode_block
    visible = []

    def stop_at_second_block(maker, first_batch):
        if first_batch:  # What is on the disk now is what a kill would leave.
            visible.append({k for k in record_bytes(maker.options.save_dir) if k[0] != "."})
            raise XLNetError("Stopped.")
        return encode_block(maker, first_batch)

    monkeypatch.setattr(record_maker, "_BLOCK_TOKENS", 500)
    monkeypatch.setattr(record_maker.RecordMaker, "encode_block", stop_at_second_block)
    for name in ("new", "old"):
        with pytest.raises(XLNetError, match="Stopped"):
            make(name, seed=1, num_workers=1)
    assert visible == [set(), set(earlier)]
    assert record_bytes(tmp_path / "new") == {}
    assert record_bytes(tmp_path / "old") == earlier


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (
            {"seq_len": 64, "reuse_len": 32, "num_predict": 85},
            "num_predict=85 does not fit seq_len=64",
        ),
        ({"reuse_len": 22}, "reuse_len=22 leaves no room"),
        ({"perm_size": 13}, "perm_size=13 exceeds 12"),
        ({"bsz_per_host": 3}, "even --bsz_per_host"),
        ({"num_core_per_host": 8}, "--use_tpu=false"),
        ({"bsz_per_host": 4000}, "too small for one batch"),
        ({"num_task": 4}, "more than the number of files, 3"),
        ({"task": 1}, "below --num_task=1"),
        ({"from_raw_text": False}, ".txt, line 1: "),
        ({"input_glob": "missing/*.txt"}, "No files match"),
        ({"sp_path": ""}, "Missing --sp_path"),
        ({"runner": "FnApiRunner", "task": 0}, "--task does not go with --runner"),
    ],
)
def test_refusals(refused, tmp_path, flags, message):
    assert message in refused(**flags)
    assert not record_bytes(tmp_path / "out")


def test_a_folder_holds_one_vocabulary(refused, tmp_path):
    (tmp_path / "spiece.model").write_bytes(b"another")
    assert "is another vocabulary" in refused(save_dir=tmp_path)


def test_text_that_the_vocabulary_cannot_spell_is_refused(make, refused, tmp_path, capsys):
    text = write_corpus(tmp_path / "text", "房间干净，服务周到。\n" * 100)
    assert "lacks 100% of the words" in refused(input_glob=text)
    make(text=write_corpus(tmp_path / "mixed", prose() + "房间干净，服务周到。\n" * 100))
    assert "read as <unk>" in capsys.readouterr().err


def test_only_records_of_the_same_text_are_replaced(make, refused, corpus, tmp_path):
    make(seed=1)
    before = record_bytes(make())
    assert "pass --overwrite" in refused(input_glob=corpus / "0.txt")
    assert record_bytes(tmp_path / "out") == before
    replaced = make(text=corpus / "0.txt", overwrite=True)
    assert record_bytes(replaced) == record_bytes(make("new", corpus / "0.txt"))


def test_a_models_vocabulary_is_never_replaced(refused, tmp_path):
    model = shutil.copytree(support.ROOT / "tests/cases/same-size-vocabulary/model", tmp_path / "m")
    assert "would damage the model" in refused(save_dir=model, overwrite=True)


def test_workers_are_forked_with_tensorflow_already_imported(corpus, tiny_vocabulary, tmp_path):
    program = """
import sys
from tfrecord_tools.create_pretraining_data import main
from xlnet_tf.pretraining.writing import shard_writer

def ordered_map(function, items, processes):
    print("tensorflow" in sys.modules)
    sys.exit()

shard_writer.ordered_map = ordered_map
main(sys.argv[1:])
"""
    flags = [f"--{k}={v}" for k, v in creation_flags(corpus, tiny_vocabulary, tmp_path).items()]
    command = [sys.executable, "-c", program, *flags]
    ran = subprocess.run(command, cwd=support.ROOT, capture_output=True, text=True)
    assert ran.stdout == "True\n", ran.stderr


def test_workers_take_few_items_ahead_and_a_dead_one_is_an_error():
    items = iter(range(-1000, 0))
    results = ordered_map(abs, items, processes=2)
    assert [next(results), next(results)] == [1000, 999]
    assert next(items) < -990
    results.close()
    with pytest.raises(XLNetError, match="A worker was killed"):
        list(ordered_map(os._exit, [1], processes=2))


def test_without_beam_the_extra_is_named(refused, monkeypatch):
    monkeypatch.setitem(sys.modules, "apache_beam", None)
    assert "xlnet-tf[beam]" in refused(runner="FnApiRunner")


def test_the_2019_readmes_flags_write_that_many_passes_and_need_no_tpu(make, monkeypatch):
    monkeypatch.setitem(sys.modules, "libtpu", None)
    for pass_id in (1, 2):
        one_by_one = make(pass_id=pass_id)
    together = record_bytes(make("together", pass_id=1, num_passes=2, use_tpu=True))
    assert len(together) == 4
    assert together == record_bytes(one_by_one)


@needs_beam
def test_beam_writes_the_records_that_the_tasks_write(make, corpus, tiny_vocabulary, tmp_path):
    for task in range(3):
        by_tasks = make(num_task=3, task=task, num_passes=2)
    flags = creation_flags(corpus, tiny_vocabulary, tmp_path / "beam", num_task=3, num_passes=2)
    arguments = support.arguments(**flags, runner="FnApiRunner")
    command = [sys.executable, "-m", "tfrecord_tools.create_pretraining_data", *arguments]
    subprocess.run(command, cwd=support.ROOT, check=True)  # gRPC's threads must not be forked.
    assert record_bytes(tmp_path / "beam") == record_bytes(by_tasks)


@needs_beam
def test_beams_errors_are_plain(refused):
    assert refused(runner="FnApiRunner", bsz_per_host=4000).endswith("or --seq_len.")
    assert "Beam refuses" in refused(runner="NoSuchThing")
