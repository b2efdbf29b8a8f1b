"""Runs that train a part of a model, or go on with other labels."""

import dataclasses
import json
import shutil

import numpy as np
import pytest

import xlnet_tf
from run_scripts.convert_checkpoint import main as convert_checkpoint
from tests import support
from tests.job_support import NO_DROPOUT, largest_difference, stored_arrays, without_overlap
from tests.jobs.records import RECORDS, TEXTS, TOPICS
from xlnet_tf import XLNetError
from xlnet_tf.checkpoints.bundle import Checkpoint, is_weight
from xlnet_tf.checkpoints.weights import is_adapter
from xlnet_tf.jobs.start import relabelled
from xlnet_tf.tasks import TASKS

pytestmark = pytest.mark.slow

ADAPTING = {"lora_rank": 2, "lora_feed_forward": True, "freeze_layers": 1, "keep_layers": 2}
SAMPLE = support.ROOT / "tests/samples/partial_v1"


@pytest.fixture(scope="module")
def base(tmp_path_factory, tiny_vocabulary):
    config = dataclasses.replace(support.TINY, n_layer=3)
    return support.write_release(tmp_path_factory.mktemp("base"), tiny_vocabulary, config)


@pytest.fixture(scope="module")
def run(base, quick, tmp_path_factory):
    options = quick | ADAPTING | NO_DROPOUT
    options |= {"init_checkpoint": base, "save_steps": 2, "eval_steps": 3}
    path = tmp_path_factory.mktemp("run")
    return xlnet_tf.fine_tune("classification", TOPICS, TOPICS, model_dir=path, **options)


def set_base(folder, path):
    file = folder / "base.json"
    file.write_text(json.dumps(support.read_json(file) | {"path": str(path)}))


def test_a_checkpoint_holds_only_what_was_trained(run):
    stored = Checkpoint(f"{run.model_dir}/model.ckpt-3").shapes
    weights = set(filter(is_weight, stored))
    of_backbone = {name for name in weights if name.startswith("model/transformer")}
    assert len(of_backbone) == 14
    assert all(is_adapter(name) and "/layer_1/" in name for name in of_backbone)
    assert {name.removesuffix("/Adam") for name in stored if name.endswith("/Adam")} == weights


def test_the_merged_model_scores_as_the_trained_one_did(run):
    assert run.checkpoint.endswith("best/model.ckpt-3")
    assert xlnet_tf.evaluate(run, TOPICS) == pytest.approx(without_overlap(run.scores), abs=1e-5)


def test_a_converted_copy_is_an_ordinary_folder(run, base, tmp_path):
    support.run(convert_checkpoint, model_dir=run.model_dir, output_dir=tmp_path, average_last=2)
    copy, original = stored_arrays(tmp_path, True), stored_arrays(base)
    assert not (tmp_path / "base.json").exists()
    assert not any(is_adapter(name) or "mask_emb" in name or "lm_loss" in name for name in copy)
    lowest = {name: value for name, value in copy.items() if "/layer_0/" in name}
    assert largest_difference(lowest, original) == 0
    layer = "model/transformer/layer_{}/rel_attn/o/kernel"
    change = (copy[layer.format(1)] - original[layer.format(2)]).reshape(32, -1)
    assert 2 <= np.linalg.matrix_rank(change, 1e-6) <= 4  # The mean of two changes of rank 2.


def test_it_resumes_on_two_devices_after_its_base_has_moved(run, base, tmp_path):
    path, moved = shutil.copytree(run.model_dir, tmp_path / "run"), tmp_path / "moved"
    Checkpoint(path / "model.ckpt-3").remove()
    shutil.rmtree(path / "best")
    shutil.copytree(base, moved)
    set_base(path, tmp_path / "gone")
    options = {"model_dir": path, "init_checkpoint": moved}
    with pytest.raises(XLNetError, match=r"lora_rank=4 contradicts .* made with lora_rank=2"):
        xlnet_tf.fine_tune("classification", TOPICS, lora_rank=4, **options)
    options |= {"model_config_path": moved / "xlnet_config.json", "cpu_devices": 2}
    xlnet_tf.fine_tune("classification", TOPICS, **options)
    assert largest_difference(stored_arrays(path, True), stored_arrays(run.model_dir)) < 1e-5


def test_a_missing_or_different_base_is_named_and_the_advice_works(run, base, quick, tmp_path):
    path = shutil.copytree(f"{run.model_dir}/best", tmp_path / "best")
    for other, message in (
        (tmp_path / "gone", "no checkpoint at"),
        (run.model_dir, "another model"),
    ):
        set_base(path, other)
        with pytest.raises(XLNetError, match=f'needs its base .*{message}.* set "path" in'):
            xlnet_tf.load(path)
    set_base(path, shutil.make_archive(tmp_path / "base", "zip", base))
    assert largest_difference(stored_arrays(path, True), stored_arrays(run)) == 0
    (path / "base.json").unlink()
    with pytest.raises(XLNetError, match=r"base\.json that names the rest is missing"):
        xlnet_tf.load(path)


def test_the_first_version_of_the_format_predicts_what_it_did(tmp_path):
    path = shutil.copytree(SAMPLE, tmp_path / "run")
    set_base(path, support.ROOT / "tests/samples/model_v1")
    classifier = xlnet_tf.XLNetClassifier.from_checkpoint(path)
    logits = classifier({"token_ids": np.array([[20, 30, 4, 3]])})
    np.testing.assert_allclose(logits, [[0.16747677, -0.09702938]], rtol=0, atol=1e-5)


def test_going_on_with_more_labels_keeps_what_the_model_knew(run, tmp_path, caplog):
    more = [*TOPICS, {"text": "a list", "label": "list"}]
    options = {"init_checkpoint": run, "learning_rate": 0, "train_steps": 1, "freeze_layers": 2}
    second = xlnet_tf.fine_tune("classification", more, model_dir=tmp_path, **options)
    inputs = xlnet_tf.XLNetTokenizer.from_checkpoint(run)(TEXTS)
    before, after = (xlnet_tf.XLNetClassifier.from_checkpoint(path) for path in (run, second))
    assert after.labels == ("key", "list", "other")
    np.testing.assert_allclose(after(inputs).numpy()[:, [0, 2]], before(inputs), rtol=0, atol=1e-6)
    assert 1 not in np.argmax(after(inputs), 1)


@pytest.mark.parametrize(
    ("kind", "before", "after", "biases"),
    [
        ("tagging", ["PER"], ["LOC", "PER"], [0, 1, 1, 1, 2]),
        ("tagging", ["PER"], ["LOC"], None),
        ("classification", ["a", "b", "c"], ["c", "a"], [2, 0]),
        ("classification", ["a", "b", "c"], ["x", "y", "z"], None),
        ("classification", ["LABEL_0", "LABEL_1", "LABEL_2"], ["x", "y", "z"], [0, 1, 2]),
    ],
)
def test_a_head_s_rows_follow_their_labels(tmp_path, kind, before, after, biases):
    arrays = {"model/own/logit/kernel": np.tile([0.0, 1, 2], (4, 1))}
    checkpoint = Checkpoint.write(tmp_path / "a", arrays | {"model/own/logit/bias": np.arange(3.0)})
    old, new = (TASKS[kind].options_type(labels=labels).logit_names for labels in (before, after))
    start = relabelled(checkpoint, "model/own/logit", old, new)
    if biases is None:
        assert not start.shapes
    else:
        assert start.read("model/own/logit/bias").tolist() == biases
        assert start.read("model/own/logit/kernel").tolist() == [biases] * 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lora_feed_forward": True}, "needs a lora_rank"),
        ({"keep_layers": 2}, "from 1 to the model's 1"),
        ({"freeze_layers": 1, "init_checkpoint": None}, "Missing init_checkpoint, the model"),
    ],
)
def test_mistakes_are_refused(quick, tmp_path, options, message):
    with pytest.raises(XLNetError, match=message):
        xlnet_tf.fine_tune("classification", TOPICS, model_dir=tmp_path, **quick | options)


@pytest.mark.parametrize(("kind", "devices"), [("squad", 0), ("race", 0), ("tagging", 2)])
def test_other_tasks_train_adapters_too(quick, tmp_path, kind, devices):
    options = quick | {"lora_rank": 2, "cpu_devices": devices, "eval_all_ckpt": True}
    run = xlnet_tf.fine_tune(kind, RECORDS[kind], RECORDS[kind], model_dir=tmp_path, **options)
    stored = Checkpoint(run.checkpoint)
    of_backbone = [n for n in stored.shapes if n.startswith("model/transformer") and is_weight(n)]
    assert len(of_backbone) == 10
    assert all(map(is_adapter, of_backbone))
    assert all(np.any(stored.read(name)) for name in of_backbone)
    assert xlnet_tf.evaluate(run, RECORDS[kind]) == pytest.approx(
        without_overlap(run.scores), abs=1e-4
    )
