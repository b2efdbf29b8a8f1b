import csv
import tempfile

import keras
import numpy as np
import pandas as pd
import pytest

import xlnet_tf
from tests.job_support import stored_arrays
from tests.pretraining_support import prose
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.checkpoints.weights import EMBEDDINGS
from xlnet_tf.errors import XLNetError

TRAIN, DEV = (list(filter(None, prose(*part).splitlines())) for part in ((0, 120), (120, 30)))


def adapt(folder, quick, train=TRAIN, dev=DEV, **options):
    options = {"init_checkpoint": quick["init_checkpoint"], "seq_len": 32, **options}
    return xlnet_tf.pretrain(train, dev, model_dir=folder, learning_rate=0.01, **options)


@pytest.fixture(scope="module")
def adapted(quick, tmp_path_factory):
    log = keras.callbacks.CSVLogger(tmp_path_factory.mktemp("log") / "log.csv")
    folder = tmp_path_factory.mktemp("adapted")
    return adapt(folder, quick, num_epochs=3, save_steps=10, callbacks=[log]), log.filename


def test_the_loss_falls_from_that_of_the_first_model(adapted, quick):
    run, _ = adapted
    first = xlnet_tf.evaluate(quick["init_checkpoint"], DEV, seq_len=32)
    assert run.scores["eval_loss_before"] == pytest.approx(first["eval_loss"], rel=1e-5)
    assert run.scores["eval_loss"] < run.scores["eval_loss_before"] - 0.5
    again = xlnet_tf.evaluate(run.model_dir, pd.Series(DEV))
    assert again["eval_loss"] == pytest.approx(run.scores["eval_loss"], rel=1e-5)


def test_three_epochs_give_three_rows_and_three_passes_and_keep_the_best(adapted):
    run, log = adapted
    with open(log) as file:
        losses = [float(row["val_loss"]) for row in csv.DictReader(file)]
    assert len(losses) == 3
    assert run.scores["eval_loss"] == pytest.approx(min(losses), rel=1e-5)
    assert Checkpoint(run.checkpoint).folder.endswith("best")
    stored = ModelSource.open(run).settings["pretraining"]
    assert (stored["reuse_len"], stored["num_predict"], stored["uncased"]) == (16, 5, False)
    assert stored["num_passes"] in (3, 4)  # The last step may reach into a fourth.


def test_the_same_texts_in_any_form_resume_and_others_are_refused(adapted, quick, tmp_path):
    run, _ = adapted
    expected = stored_arrays(latest := f"{run.model_dir}/latest")
    Checkpoint(ModelSource.open(latest).checkpoint.prefix).remove()
    pd.DataFrame({"id": 1, "text": TRAIN}).to_csv(table := tmp_path / "texts.csv", index=False)
    resumed = adapt(run.model_dir, quick, table, [{"text": text} for text in DEV], num_epochs=3)
    assert resumed.history[0]["step"] > 10
    assert resumed.scores == pytest.approx(run.scores, rel=1e-6)
    np.testing.assert_equal(stored_arrays(latest), expected)
    with pytest.raises(XLNetError, match=r"its train data was .*overwrite=True"):
        adapt(run.model_dir, quick, TRAIN[1:], num_epochs=4)


def test_added_tokens_learn_and_no_text_is_left_behind(quick, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    texts = [f"[E1] {text}" for text in TRAIN[:8]]  # Fewer records than a batch has rows.
    options = {"add_tokens": ["[E1]"], "train_steps": 2, "train_batch_size": 32}
    run = adapt(tmp_path / "run", quick, texts, None, **options)
    assert run.scores == {}
    assert xlnet_tf.XLNetTokenizer.from_checkpoint(run).encode("[E1]") == [500]
    assert stored_arrays(run.model_dir)[EMBEDDINGS].shape == (501, 32)
    assert not list(scratch.glob("xlnet-tf-*"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"train": None}, r"Missing train\b"),
        ({"train": ["Too short."]}, "Give more text"),
        ({"dev": None, "eval_steps": 5}, r"Missing dev\b"),
        ({"record_info_dir": "records"}, "record_info_dir is for records"),
        ({"init_checkpoint": None}, "Missing spiece_model_file"),
    ],
)
def test_refusals(quick, tmp_path, options, message):
    with pytest.raises(XLNetError, match=message):
        adapt(tmp_path, quick, **options)
    assert not list(tmp_path.iterdir())
