"""Every writer ends in a plain error, keeps what was saved, and leaves nothing half written."""

import contextlib
import os
import resource
import shutil
import sys
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

from run_scripts import convert_checkpoint
from tests import pretraining_support, support
from tfrecord_tools import create_pretraining_data
from xlnet_tf import XLNetTokenizer, files
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.locate import locate
from xlnet_tf.data import vector_files
from xlnet_tf.data.writing import write_records
from xlnet_tf.errors import XLNetError
from xlnet_tf.exports import versions
from xlnet_tf.jobs.features import training_rows
from xlnet_tf.tasks.classification.options import ClassificationOptions
from xlnet_tf.tasks.classification.reading import TextExample
from xlnet_tf.tasks.classification.task import ClassificationTask


@contextlib.contextmanager
def room_for(num_bytes):
    """Makes a write fail, as on a full disk, where it takes a file beyond this size."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    with mock.patch.object(sys, "dont_write_bytecode", True):  # Python would save half a module.
        resource.setrlimit(resource.RLIMIT_FSIZE, (num_bytes, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def write_export(folder, size):
    module = tf.Module()
    module.weights = tf.Variable(np.ones(size * 10))
    versions.publish(folder, lambda draft: tf.saved_model.save(module, draft))


WRITERS = {
    "JSON": lambda folder, size: files.write_json(folder / "a.json", "x" * size),
    "predictions": lambda folder, size: write_records(folder / "a.csv", [{"text": "x" * size}]),
    "vectors": lambda folder, size: vector_files.write_as_array(
        folder / "a.npy", folder / "a.jsonl", [({"size": size}, np.ones(size // 4))], (1, size // 4)
    ),
    "checkpoint": lambda folder, size: Checkpoint.write(folder / "a.ckpt", {"x": np.ones(size)}),
    "export": write_export,
}


# The smaller size fails only when a buffer is flushed.
@pytest.mark.parametrize("size", [2_000, 2_000_000])
@pytest.mark.parametrize("name", WRITERS)
def test_a_writer(tmp_path, name, size):
    WRITERS[name](tmp_path, 4)
    saved = contents(tmp_path)
    message = rf"^Cannot write (to )?{tmp_path}\S*: File too large\.$"
    with pytest.raises(XLNetError, match=message), room_for(1_000):
        WRITERS[name](tmp_path, size)
    assert contents(tmp_path) == saved


def test_no_weights_are_left_without_their_index(tmp_path):
    with pytest.raises(XLNetError, match="File too large"), room_for(100):
        Checkpoint.write(tmp_path / "a.ckpt", {"long name " * 20: 1.0})
    assert not contents(tmp_path)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_the_message_of_a_really_full_device(tmp_path):
    (tmp_path / "a.json").symlink_to("/dev/full")
    with pytest.raises(XLNetError, match=r"^Cannot write \S*a.json: No space left on device\.$"):
        files.write_json(tmp_path / "a.json", {})


def test_features_that_do_not_fit_name_the_cache_and_leave_nothing(tiny_vocabulary, tmp_path):
    tokenizer = XLNetTokenizer.from_file(tiny_vocabulary)
    task = ClassificationTask(ClassificationOptions(labels=("a", "b")), tokenizer)
    with pytest.raises(XLNetError, match=r"File too large\. Set XLNET_TF_CACHE"), room_for(1_000):
        training_rows(task, [TextExample("a key " * 50, label="a")] * 100, str(tmp_path))
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_training_keeps_its_checkpoints(jobs, trained_classifier, tmp_path, capsys):
    folder = shutil.copytree(trained_classifier, tmp_path / "run")
    saved = {p: content for p, content in contents(folder).items() if "model.ckpt" in p.name}
    with room_for(300_000):
        error = jobs["classification"].refusal(capsys, folder, train_steps=11, max_save=1)
    assert error.endswith("model.ckpt-11: File too large.")
    assert {
        p: content for p, content in contents(folder).items() if "model.ckpt" in p.name
    } == saved


def test_a_conversion_can_be_run_again(tiny_release, tmp_path, capsys):
    flags = {"model_dir": tiny_release, "output_dir": tmp_path}
    with room_for(1_000):
        assert "File too large" in support.refusal(convert_checkpoint.main, capsys, **flags)
    support.run(convert_checkpoint.main, **flags)


def test_a_zip_is_unpacked_again(tiny_release, tmp_path, monkeypatch):
    monkeypatch.setenv("XLNET_TF_CACHE", str(tmp_path / "cache"))
    packed = shutil.make_archive(tmp_path / "model", "zip", tiny_release)
    with pytest.raises(XLNetError, match=r"File too large\. Set XLNET_TF_CACHE"), room_for(1_000):
        locate(packed)
    assert locate(packed).shapes == locate(tiny_release).shapes


def test_earlier_records_are_kept(tiny_vocabulary, tmp_path, capsys):
    corpus = pretraining_support.write_corpus(tmp_path / "text")
    pretraining_support.create(corpus, tiny_vocabulary, tmp_path)
    flags = pretraining_support.creation_flags(corpus, tiny_vocabulary, tmp_path, seed=1)
    saved = contents(tmp_path)

    def refusal(obstacle):
        with obstacle:
            error = support.refusal(create_pretraining_data.main, capsys, **flags, num_workers=1)
        assert contents(tmp_path) == saved
        return error

    assert "Set TMPDIR" in refusal(room_for(1_000))
    assert ".tfrecords: File too large" in refusal(room_for(50_000))
    assert "Full" in refusal(mock.patch.object(files, "write_json", side_effect=XLNetError("Full")))
