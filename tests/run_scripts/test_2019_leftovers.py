"""What the 2019 code leaves: tables and records that say 32,000, and slots in a checkpoint."""

import dataclasses
import json
import shutil

import pytest

import xlnet_tf
from run_scripts import run_pretraining
from tests import support
from tests.job_support import stored_arrays
from tests.pretraining_support import write_corpus
from tfrecord_tools import train_vocabulary
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.locate import locate
from xlnet_tf.exports.client import Request, load_export, text_inputs
from xlnet_tf.inference.generator import XLNetGenerator
from xlnet_tf.pretraining.records.record_set import find_records

ROOMY = dataclasses.replace(support.TINY, n_layer=1, n_token=32_000)


@pytest.fixture(scope="module")
def roomy_release(tmp_path_factory, tiny_vocabulary):
    """A model with 500 pieces, whose likeliest ids by far are those that have none."""
    folder = support.write_release(tmp_path_factory.mktemp("roomy"), tiny_vocabulary, ROOMY)
    weights = stored_arrays(folder)
    weights["model/lm_loss/bias"][500:] = 20
    Checkpoint.write(folder / "xlnet_model.ckpt", weights)
    return folder


@pytest.fixture(scope="module")
def their_records(tmp_path_factory, jobs):
    """Ours, described as the 2019 code describes its own."""
    ours = jobs["pretraining"].flags["record_info_dir"]
    folder = shutil.copytree(ours, tmp_path_factory.mktemp("theirs") / "records")
    [info] = folder.glob("tfrecords/record_info*")
    stored, corpus = support.read_json(info), support.read_json(folder / "corpus_info.json")
    info.write_text(json.dumps({key: stored[key] for key in ("filenames", "num_batch")}))
    (folder / "corpus_info.json").write_text(json.dumps(corpus | {"vocab_size": 32_000}))
    return folder


def test_no_id_without_a_piece_is_generated(roomy_release, caplog):
    generator = XLNetGenerator.from_checkpoint(roomy_release)
    assert "has 500 pieces, and the model has room for 32000" in caplog.text
    [continued] = generator.generate(["the name"], sampler="top_p", max_new_tokens=4, seed=0)
    assert continued["ids"]
    assert max(continued["ids"]) < 500
    [filled] = generator.fill_in(["the <mask>"], num_candidates=600)
    assert sum(c["probability"] for c in filled["candidates"][0]) == pytest.approx(1, abs=1e-4)


def test_an_export_fills_in_no_id_without_a_piece(roomy_release, tmp_path):
    with load_export(xlnet_tf.export(roomy_release, tmp_path)) as ask:
        outputs = ask(Request("fill_mask", text_inputs([{"text": "the <mask>"}])))
    assert 0 < outputs["ids"].max() < 500


def test_another_small_vocabulary_is_still_refused(roomy_release, jobs, tmp_path, capsys):
    other = tmp_path / "other.model"
    corpus = write_corpus(tmp_path / "text")
    support.run(train_vocabulary.main, input_glob=corpus, sp_path=other, vocab_size=200)
    flags = {"init_checkpoint": roomy_release, "spiece_model_file": other}
    for name in ("classification", "pretraining"):
        error = jobs[name].refusal(capsys, tmp_path / name, **flags)
        assert "has 200 pieces, and is not the model's vocabulary" in error


def test_their_records_go_with_ours_of_the_same_vocabulary(their_records, jobs):
    both = find_records([str(their_records), str(jobs["pretraining"].flags["record_info_dir"])])
    assert both.provenance.vocab_size == both.tokenizer().vocabulary_size == 500


def test_their_run_is_started_from_or_resumed(roomy_release, their_records, tmp_path, capsys):
    def log_of(model_dir, **flags):
        flags |= {"record_info_dir": their_records, "train_batch_size": 4}
        support.run(run_pretraining.main, model_dir=tmp_path / model_dir, **flags)
        return capsys.readouterr().err

    described = {"corpus_info_path": their_records / "corpus_info.json"}
    log = log_of("first", init_checkpoint=roomy_release, train_steps=2, **described)
    assert "has 500 pieces, and the records say 32000" in log
    assert "optimizer's state" not in log
    log = log_of("second", init_checkpoint=tmp_path / "first", train_steps=1)
    assert "has the optimizer's state at step 2" in log
    assert locate(tmp_path / "second").step == 1

    for name in ("run.json", "task.json", "about.json"):  # Theirs has none of these.
        (tmp_path / "first" / name).unlink()
    assert "Training from step 2 to 3" in log_of("first", train_steps=3)  # As it advises.
